"""The end of a program's output, where it says what it died of."""

import re
import signal

_TAIL = 8000  # characters in which a dying program gives its cause
_WINDOW = 100_000  # characters that are searched for torchrun's report, which grows with the ranks
_QUOTED = 300  # characters of a line

_RULER = re.compile(r"[-=*#_~\s]*")
# What srun and make add after a program that they started has failed.
_AFTERWORD = re.compile(r"(srun|slurmstepd)\b|make(\[\d+\])?: ")
# The parts of torchrun's report, in their order.
_ENDS_A_RANK = re.compile(r"Sending process \d+ closing signal|Unable to shutdown process")
_RANK_FAILED = re.compile(r"failed \(exitcode: -?\d{1,3}\) local_rank: ")
_HEADING = "Root Cause (first observed failure):\n"
_ROOT_CAUSE = re.compile(
    re.escape(_HEADING)
    + r"(?:.*\n){3} +rank +: (?P<rank>\d{1,9}) .*\n +exitcode +: (?P<code>-?\d{1,3}) "
)
_REPORT_END = re.compile(r"^=+$", re.MULTILINE)
_RAISED = re.compile(r" [\w.]*(Error|Exception)\b")


class Ending:
    """The end of an output. Under torchrun, that is what the ranks said before its long report.

    Attributes:
        tail: The part in which to look for signs of the cause.
        words: The line that best gives the cause; empty if there is none.
    """

    def __init__(self, text: str) -> None:
        self.tail = text[-_TAIL:]
        self.words = _last_line(self.tail.split("\n"))
        window = "\n".join(map(str.rstrip, text[-_WINDOW:].split("\n")))
        failed = _RANK_FAILED.search(window) if _ends_with_report(window) else None
        if failed and (cause := _ROOT_CAUSE.search(window, failed.end())):
            before = window[: failed.start()].split("\n")[:-1]
            lines = [line for line in before if not _ENDS_A_RANK.search(line)]
            self.tail = "\n".join(lines)[-_TAIL:] + "\n" + self.tail
            self.words = _rank_failure(cause["rank"], int(cause["code"]), lines)


def describe_exit(code: int | None) -> str:
    """How a process ended, to follow its name. A negative code is a signal."""
    if code is not None and -code in signal.Signals.__members__.values():
        return f"was killed by {signal.Signals(-code).name}"
    return f"exited with code {code}"


def _last_line(lines: list[str]) -> str:
    said = (line.strip() for line in reversed(lines) if not _RULER.fullmatch(line))
    return next(said, "")[:_QUOTED]


def _ends_with_report(text: str) -> bool:
    """Whether torchrun had the last word, and no script went on after it."""
    _, heading, cause = text.rpartition(_HEADING)
    _, *after = _REPORT_END.split(cause, maxsplit=1)
    lines = filter(None, "".join(after).split("\n"))
    return bool(heading and after) and all(map(_AFTERWORD.match, lines))


def _rank_failure(rank: str, code: int, lines: list[str]) -> str:
    """How the first rank failed. What the others raise only says that they have lost it."""
    mark = f"[rank{rank}]:"  # torch puts it before each line of a traceback
    own = [line.removeprefix(mark) for line in lines if line.startswith(mark)]
    unmarked = [line for line in lines if not line.startswith("[rank")]
    words = _last_line([*filter(_RAISED.match, own)] or unmarked)
    return f"rank {rank} {describe_exit(code)}" + (f": {words}" if words else "")
