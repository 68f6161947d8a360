"""What `nightbench import` read, so that the user can see that it was read rightly."""

from collections.abc import Sequence
from typing import Any

from nightbench.records import Run, series_key
from nightbench.report import wording
from nightbench.report.terminal import table

_SHOWN = 40  # series


def document(read: Sequence[Run], fresh: Sequence[Run]) -> dict[str, Any]:
    return {"runs": [run.id for run in fresh], "nights": len(read), "series": _series(read)}


def render(read: Sequence[Run], fresh: Sequence[Run], *, dry_run: bool) -> str:
    series = _series(read)
    rows = [
        (
            *(s["case"], s["metric"], s["better"], s["backend"], s["device"] or "unknown"),
            len(s["nights"]),
            f"{s['nights'][0]['started'][:10]} to {s['nights'][-1]['started'][:10]}",
            wording.quantity(s["nights"][-1]["value"], s["nights"][-1]["unit"]),
        )
        for s in series[:_SHOWN]
    ]
    columns = ("Case", "Metric", "Better", "Backend", "Device", "Nights", "Dates", "Latest")
    lines = [table(columns, rows)] if rows else []
    if len(series) > _SHOWN:
        lines.append(f"... and {len(series) - _SHOWN:,} more series")
    verb = "Would import" if dry_run else "Imported"
    known = len(read) - len(fresh)
    rest = f"; {wording.count(known, 'night')} had nothing new" if known else ""
    return "\n".join(
        [*lines, f"{verb} {wording.count(len(fresh), 'night')} of {len(series):,} series{rest}."]
    )


def warnings(read: Sequence[Run]) -> list[str]:
    adrift = {
        case.id
        for run in read
        for case in run.cases
        if case.measurements
        and (case.suite == "imported" or not case.device or case.backend == "unknown")
    }
    if not adrift:
        return []
    return [
        f"no run will continue the series of {wording.count(len(adrift), 'case')}, such as "
        f"{min(adrift)}, since a series is bound to a case's id, backend and device. To bind them, "
        "run your config once and import with --like latest"
    ]


def _series(read: Sequence[Run]) -> list[dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for run in read:
        for case in run.cases:
            for m in case.measurements:
                subject = {"case": case.id, "metric": m.metric, "better": m.better}
                ran_on = {"backend": case.backend, "device": case.device}
                entry = found.setdefault(
                    series_key(case, m.metric), {**subject, **ran_on, "nights": []}
                )
                night = {"started": run.started.isoformat(), "value": m.median, "unit": m.unit}
                entry["nights"].append(night)
    return list(found.values())
