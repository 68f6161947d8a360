"""The report as a table and a one-line summary."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

from prettytable import PrettyTable

from nightbench.inputs import printable
from nightbench.records import Case, Measurement, Run


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    pretty = PrettyTable(columns, align="l")
    pretty.add_rows([[printable(str(cell)) for cell in row] for row in rows])
    return pretty.get_string()


def render(run: Run) -> str:
    return "\n".join([render_cases(run.cases), summary(run)])


def render_cases(cases: Sequence[Case]) -> str:
    rows = [(c.id, c.backend, c.device or "", _status(c), _result(c)) for c in cases]
    return table(("Case", "Backend", "Device", "Status", "Result"), rows)


def summary(run: Run) -> str:
    counts = Counter(case.status for case in run.cases)
    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    reason = f" ({run.reason})" if run.reason else ""
    return printable(f"{run.status.upper()}{reason}: {len(run.cases)} cases, {tally}; run {run.id}")


def _status(case: Case) -> str:
    return f"{case.status} (flaky)" if case.flaky else case.status


def _result(case: Case) -> str:
    if case.reason:
        return textwrap.fill(case.reason, 60)
    return "\n".join(map(_measurement, case.measurements))


def _measurement(measurement: Measurement) -> str:
    spread, median = measurement.spread, measurement.median
    noise = f" ±{spread / abs(median):.1%}" if spread is not None and median else ""
    return f"{measurement.metric} {median:.5g} {measurement.unit}{noise}"
