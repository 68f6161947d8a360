"""Checks of the log and exit code. Healthy logs hold `failed` and `error`, so neither counts."""

import re
from collections import Counter

from nightbench.records import Check, Outcome
from nightbench.suites.output import Output
from nightbench.suites.ucx.job import MpiJob

_SHUTDOWN = "Shutting down UCX tracing"
# Also matches after a fall-back to ob1; `selection` is the proof.
_MENTIONS_UCX = "pml.*ucx"
_SIGNS_OF_FAILURE = {
    "builtin": ["nightbench tracer: "],
    "rocprof-sys": [
        "### ERROR ###",
        "unknown-hash=",
        "address of faulting memory reference",
        "exiting with non-zero exit code",
        "terminate called after throwing an instance",
        "Exit code: [1-9]",
    ],
}
_SELECTED = re.compile(r"\[([^\s\[\]]+:\d+)\] select: component (\w+) selected")
_CORRECT = re.compile(r"rank (\d+): result correct")
WRONG_RESULT = r"rank \d+: result wrong"
_WRONG = re.compile(f"{WRONG_RESULT}.*")
_SIGNALLED = re.compile(
    r"process rank (\d+) with PID \d+ on node \S+ exited on\s+signal (\d+ \(.*?\))"
)
_RULER = re.compile(r"^-{50,}$", re.MULTILINE)
_NO_PML = re.compile(r"PML ucx cannot be selected|No components were able to be opened in the pml")
_LOST_CONNECTION = re.compile(r"Connection reset by (remote )?peer|Endpoint timeout")
_CHATTER = re.compile(rf"\[\S+:\d+\] | UCX +(INFO|DIAG) |{_SHUTDOWN}")
_VERSION = re.compile(r"UCX\s+INFO\s+Version (\S+)")


def of_clean_exit(job: MpiJob, text: str) -> list[Check]:
    """The checks of a job that exited with 0, the most telling first: it gives the reason."""
    results = [_result(job, text)] if job.ours else []
    return [_selection(job, text), *results, Check.of("exit code", None), _fail_patterns(job, text)]


def of_bad_exit(job: MpiJob, output: Output) -> Outcome:
    text = output.text
    pmls = set(_selected(text).values())
    # A wrong answer or the wrong transport will recur, whatever else then went wrong.
    if job.ours and _WRONG.search(text):
        return Outcome(checks=[_result(job, text)])
    if pmls - {"ucx"} or _NO_PML.search(text):
        return Outcome(checks=[_selection(job, text)])

    general = output.crash()  # its verdict holds here, but it would quote Open MPI's notice
    if killed := _SIGNALLED.search(text):
        ending = f"rank {killed[1]} was killed by signal {killed[2]}"
    elif output.exit_code is None or output.exit_code < 0:
        return general
    else:
        ending = f"exited with code {output.exit_code}"

    if general.fault == "out_of_memory":
        return Outcome(error=f"ran out of memory, and {ending}", fault=general.fault)
    if output.signs.lost_driver and not general.checks:
        return Outcome(error=f"{ending}: {output.signs.lost_driver}", transient=general.transient)
    if killed and not general.checks:
        return Outcome(error=ending, transient=True)
    if not pmls:
        return Outcome(error=f"{ending} before any rank started MPI{_last_words(text)}")
    if (_LOST_CONNECTION.search(text) or output.signs.broken_connection) and not general.checks:
        return Outcome(error=f"{ending} after a rank lost its connection", transient=True)
    return Outcome(checks=[Check.of("exit code", ending + _last_words(text))])


def pass_patterns(job: MpiJob, output: Output) -> Check:
    ours = [*([_SHUTDOWN] if job.tracer else []), _MENTIONS_UCX]
    found = {pattern: re.search(pattern, output.text) for pattern in ours}
    for pattern, match in {**found, **output.find(job.must_match)}.items():
        if not match:
            return Check.of("pass patterns", f"the output never matches '{pattern}'")
    return Check.of("pass patterns", None)


def versions(text: str) -> dict[str, str]:
    """The UCX that the ranks loaded, which need not be the one whose headers were found."""
    return {"ucx": found[1]} if (found := _VERSION.search(text)) else {}


def _selected(text: str) -> dict[str, str]:
    """The point-to-point layer, by host and pid."""
    return dict(_SELECTED.findall(text))


def _selection(job: MpiJob, text: str) -> Check:
    counts = Counter(_selected(text).values())
    on_ucx = counts.pop("ucx", 0)
    fault = None
    if counts or on_ucx < job.ranks:
        others = "".join(f"; {number} fell back to {pml}" for pml, number in counts.items())
        unable = "; Open MPI could not open it" if _NO_PML.search(text) else ""
        fault = f"UCX was selected on {on_ucx} of {job.ranks} ranks{others}{unable}"
    return Check.of("UCX selected on every rank", fault)


def _result(job: MpiJob, text: str) -> Check:
    if wrong := _WRONG.search(text):
        return Check.of("result", wrong[0])
    silent = set(range(job.ranks)) - set(map(int, _CORRECT.findall(text)))
    return Check.of("result", f"rank {min(silent)} reported no result" if silent else None)


def _fail_patterns(job: MpiJob, text: str) -> Check:
    """The check for a tracer's own signs of failure. The pipeline looks for `must_not_match`."""
    for pattern in _SIGNS_OF_FAILURE.get(job.tracer or "", []):
        if hit := re.search(pattern, text, re.MULTILINE):
            return Check.of("fail patterns", f"the output matches '{pattern}': {_line(hit)}")
    return Check.of("fail patterns", None)


def _line(match: re.Match[str]) -> str:
    start = match.string.rfind("\n", 0, match.start()) + 1
    return match.string[start : start + 200].partition("\n")[0]


def _last_words(text: str) -> str:
    """What was last said before Open MPI's notices, or else the first notice, to end a reason."""
    before, *notices = _RULER.split(text, maxsplit=2)
    lines = [line for line in before.split("\n")[-500:] if line and not _CHATTER.search(line)]
    words = " ".join(dict.fromkeys(lines[-2:] or notices[:1])).split()
    return f": {' '.join(words)[:300]}" if words else ""
