"""Repairs across DAGs: a backfill with all that depends on it, and retries after an outage."""
