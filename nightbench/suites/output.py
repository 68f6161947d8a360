"""What an attempt left behind, and what a bad exit says about trying again."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from nightbench.process import Finished
from nightbench.process.patterns import Match, Searcher
from nightbench.records import Check, Device, Outcome
from nightbench.suites.ending import Ending, describe_exit
from nightbench.suites.signs import FailureLines, Signs
from nightbench.util.text import decode_output
from nightbench.workloads.plain import PlainOutcome
from nightbench.workloads.result import RESULT_FILE

LOG_FILE = "output.log"

_RATE_LIMIT = "429 Too Many Requests"  # HTTP's own words
_TIMED_OUT = re.compile("timed out", re.IGNORECASE)
# How a shell, torchrun, mpirun or Python says that one of its children died of SIGKILL.
_CHILD_KILLED = re.compile(r"SIGKILL|\bKilled\b|[Ss]ignal 9\b")
# Bad usage by convention (2, and EX_USAGE), and the shell's "cannot execute" and "not found".
_USAGE_CODES = (2, 64, 126, 127)


@dataclass(frozen=True)
class Output:
    """What one attempt left behind, for `Suite.parse` to read.

    Attributes:
        folder: The attempt's folder, which holds the log and whatever the commands wrote there.
        finished: How the first command that failed ended, or else the last.
        devices: The devices that were locked for the attempt.
        truncated: Whether the log passed its size limit, and so lacks its middle.
        forbidden: The line that each of the case's `must_not_match` matched, if one did.
        search_error: Why the search for those was given up, if it was.
        searcher: The limits of `find`.
    """

    folder: Path
    finished: Finished
    devices: Sequence[Device] = ()
    truncated: bool = False
    forbidden: Mapping[str, str] = field(default_factory=dict)
    search_error: str | None = None
    searcher: Searcher = field(default_factory=Searcher)

    @property
    def exit_code(self) -> int | None:
        """The exit code, negative for a signal; None if it never started or would not die."""
        return self.finished.exit_code

    @cached_property
    def text(self) -> str:
        """Standard output and error of all the commands, without colour codes."""
        return decode_output((self.folder / LOG_FILE).read_bytes())

    @cached_property
    def _ending(self) -> Ending:
        return Ending(self.text)

    @property
    def last_words(self) -> str:
        """The log's last words after ": ", to end a reason with; empty if there are none."""
        return f": {self._ending.words}" if self._ending.words else ""

    @property
    def lost_connection(self) -> bool:
        """Whether the end of the log speaks of a lost connection, a time-out or a rate limit."""
        tail = self._ending.tail
        return bool(self.signs.broken_connection or _TIMED_OUT.search(tail) or _RATE_LIMIT in tail)

    @cached_property
    def signs(self) -> Signs:
        """What the end of the log says of the cause of a bad exit."""
        return Signs(self._ending.tail)

    def find(self, first: Sequence[str], every: Sequence[str] = ()) -> dict[str, list[Match]]:
        """The matches in `text` of a user's regular expressions, within the case's time limit.

        Args:
            first: Patterns of which one match is enough.
            every: Patterns of which all matches are wanted.

        Raises:
            NightbenchError: A pattern took too long, which makes the case an error.
        """
        return self.searcher.find(self.text, first, every)

    def crash(self) -> Outcome:
        """The outcome of a non-zero exit: retried, unless there is a sign that it would recur.

        Wrong values count most. Next come a lack of memory and a lost driver, which also make
        tests and assertions fail; then those; and last a lost connection.

        Returns:
            A failed check if the log shows a wrong answer, and otherwise an error. The error is
            transient unless it shows bad usage or a failed test, or has the `fault`
            "out_of_memory".
        """
        how, signs, failures = describe_exit(self.exit_code), self.signs, FailureLines(self.text)
        ending = how + self.last_words
        if failures.validation or signs.wrong_value:
            return _wrong(f"{how}: {failures.validation}" if failures.validation else ending)
        child_killed = self.finished.oom_kill_nearby and _CHILD_KILLED.search(self._ending.tail)
        if self.finished.out_of_memory or child_killed or signs.out_of_memory:
            return Outcome(error=f"ran out of memory and {ending}", fault="out_of_memory")
        failed = failures.test or signs.assertion
        if signs.lost_driver:
            # Some of the tests may have failed by themselves, which a retry could hide.
            return Outcome(error=f"{how}: {signs.lost_driver}", transient=not failed)
        if failed or (signs.failed_check and not signs.broken_connection):
            return _wrong(f"{how}: {failures.test}" if failures.test else ending)
        usage = self.exit_code in _USAGE_CODES or signs.usage
        return Outcome(error=ending, transient=not usage)

    def hang(self, seconds: float) -> Outcome:
        """The outcome of a time-out: retried, unless a wrong answer came before it.

        Args:
            seconds: The time limit that it reached.
        """
        return self.cut_off(f"still running after {seconds:g} s")

    def cut_off(self, how: str) -> Outcome:
        """The outcome of commands that were ended from outside, on the same terms as `hang`.

        Args:
            how: What ended them, to start a reason with.
        """
        failures, signs = FailureLines(self.text), self.signs
        if (result := self._result()) and result.status == "failed":
            return result
        faulty = signs.out_of_memory or signs.lost_driver
        if line := failures.validation or (None if faulty else failures.test):
            return _wrong(f"{how}, and before that: {line}")
        return Outcome(error=how + self.last_words, transient=not failures.test)

    def reported(self) -> Outcome:
        """The outcome that a Python workload wrote with `workloads.result.report`.

        Returns:
            That outcome. If there is no readable one, `crash()` after a non-zero exit, and
            otherwise an error.
        """
        if result := self._result():
            return result
        return self.crash() if self.exit_code else Outcome(error="left no readable result")

    def _result(self) -> Outcome | None:
        try:
            return Outcome.model_validate_json((self.folder / RESULT_FILE).read_bytes())
        except (OSError, ValidationError):
            return None


def outcome_of(plain: PlainOutcome) -> Outcome:
    """The record of an outcome that was made by code which workloads share."""
    return Outcome.model_validate(asdict(plain))


def _wrong(detail: str) -> Outcome:
    return Outcome(checks=[Check.of("exit code", detail)])
