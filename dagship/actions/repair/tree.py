"""The DAGs that depend on one, in the order in which they are repaired."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from dagship import links
from dagship.client.airflow import AirflowClient
from dagship.links import Link
from dagship.wording import abbreviate_list

_HOW = {"asset": "by the asset {}", "trigger": "triggered by {}", "sensor": "its sensor {} waits"}


@dataclass(frozen=True)
class Tree:
    order: list[str]  # the root first, and each other DAG after all that it depends on
    links: list[Link]

    @classmethod
    def of(cls, roots: Iterable[str], among: list[Link]) -> "Tree":
        order = upstream_first(roots, among)
        return cls(order, [link for link in among if link.upstream in order])

    @classmethod
    def below(cls, client: AirflowClient, root: str) -> "Tree":
        return cls.of([root], links.between_dags(client))

    def into(self, dag_id: str) -> list[Link]:
        return [link for link in self.links if link.downstream == dag_id]

    def closes_a_cycle(self, link: Link) -> bool:
        return self.order.index(link.upstream) >= self.order.index(link.downstream)

    def feeds_assets(self, dag_id: str) -> bool:
        """Return whether an asset links this DAG, or one below it, to another."""
        below = upstream_first([dag_id], self.links)
        return any(link.kind == "asset" and link.upstream in below for link in self.links)

    def backed_up(self, client: AirflowClient) -> list[str]:
        """Return the DAGs that have an update queued, and a run for it still to come.

        Airflow gives that run no later update of the asset, and starts no other run for one.
        """
        found = []
        for name in {link.downstream for link in self.links if link.kind == "asset"}:
            if queued := client.queued_assets(name):
                dag = client.dag(name)
                if not (dag.is_paused or links.lacking(client, dag, queued)):
                    found.append(name)
        return found

    def drawing(self, counts: Mapping[str, str]) -> Iterator[str]:
        drawn = set(self.order[:1])

        def below(dag_id: str, margin: str) -> Iterator[str]:
            own = [link for link in self.links if link.upstream == dag_id]
            for name in (names := list(dict.fromkeys(link.downstream for link in own))):
                branch, trunk = ("└─", "   ") if name == names[-1] else ("├─", "│  ")
                ways = (_HOW[it.kind].format(it.via) for it in own if it.downstream == name)
                count = "see above" if name in drawn else counts[name]
                yield f"{margin}{branch} {name}: {count} ({abbreviate_list(ways)})"
                if name not in drawn:
                    drawn.add(name)
                    yield from below(name, margin + trunk)

        yield f"{self.order[0]}: {counts[self.order[0]]}"
        yield from below(self.order[0], "")

    def obstacles(self, client: AirflowClient) -> dict[str, str]:
        """Return each DAG that an upstream redo can't bring up to date, with the reason."""
        found = {}
        for name in self.order[1:]:
            dag, updated = client.dag(name), {it.asset_id for it in self.into(name)} - {None}
            if dag.is_paused:
                found[name] = "it is paused"
            elif updated and (others := links.lacking(client, dag, updated)):
                found[name] = f"it also waits for an update of {abbreviate_list(others)}"
            elif above := [it.upstream for it in self.into(name) if it.upstream in found]:
                found[name] = f"it depends on {above[0]}"
        for link in filter(self.closes_a_cycle, self.links):
            found.setdefault(link.downstream, f"its link to {link.upstream} is a cycle")
        return found

    def races(self) -> Iterator[Link]:
        """Yield each sensor that Airflow may start before the DAG that it waits for is redone."""
        for link in (it for it in self.links if it.kind == "sensor"):
            starters = {it.upstream for it in self.into(link.downstream) if it.kind != "sensor"}
            if not starters <= {*upstream_first([link.upstream], self.links)}:
                yield link

    def after_a_lone_redo(self, client: AirflowClient) -> tuple[list[str], list[str]]:
        """Return the DAGs that a redo of the root sets off, and those that it leaves stale."""
        stale = set(self.obstacles(client))
        for name in self.order[1:]:
            if any(it.kind == "sensor" or it.upstream in stale for it in self.into(name)):
                stale.add(name)
        others = self.order[1:]
        return [it for it in others if it not in stale], [it for it in others if it in stale]


def upstream_first(starts: Iterable[str], among: list[Link]) -> list[str]:
    """Return these DAGs and all below them, each after those above it unless there is a cycle."""
    seen, finished = set(), []

    def visit(dag_id: str) -> None:
        if dag_id not in seen:
            seen.add(dag_id)
            for link in among:
                if link.upstream == dag_id:
                    visit(link.downstream)
            finished.append(dag_id)

    for start in starts:
        visit(start)
    return finished[::-1]
