"""A critical path as the Why tab draws it: a row for each task, with a bar for each phase."""

from dagship.client.api import Json
from dagship.runtime.why_tab import cards
from dagship.why import Stretch, Subject, Timeline
from dagship.wording import format_span

MOST_ROWS = 40


def chart(timeline: Timeline) -> Json | None:
    by_task: dict[Subject, list[Stretch]] = {}
    for stretch in timeline.stretches:
        by_task.setdefault(stretch.subject, []).append(stretch)
    moments = [at for it in timeline.stretches for span in it.spans for at in span]
    if not moments:
        return None
    first = min(moments)
    whole = max(timeline.end, *moments) - first
    took = {subject: sum(it.seconds for it in own) for subject, own in by_task.items()}
    longest = sorted(took, key=lambda subject: -took[subject])[:MOST_ROWS]

    def row(subject: Subject, own: list[Stretch]) -> Json:
        usual = timeline.usual_of(subject)
        name = f"{subject.dag_id}.{subject.name}" if subject.task_id else f"{subject.dag_id} starts"
        excess = took[subject] - (usual or 0)
        return {
            "name": cards.link(subject, name),
            "took": format_span(took[subject]),
            "usual": "" if usual is None else format_span(usual),
            "is_late": timeline.is_late and excess >= timeline.late_by / 10,
            "bars": [
                {
                    "phase": it.phase.value,
                    "title": f"{it.waited_for or it.phase.value}: {format_span(it.seconds)}",
                    "left": (start - first) / whole,
                    "width": (end - start) / whole,
                }
                for it in own
                for start, end in it.spans
            ],
        }

    rows = [row(subject, own) for subject, own in by_task.items() if subject in longest]
    return {"rows": rows, "left_out": len(by_task) - len(rows), "from": first.isoformat()}
