"""The end of a log, which is where a failure is explained."""

from collections.abc import Callable

from nightbench.inputs import decode_output

LINES = 25
BYTES = 4000

LogReader = Callable[[str], str | None]
"""From a log's path within the run to its last lines, if it can be read."""


def no_logs(_path: str) -> None:
    return None


def tail(data: bytes) -> str:
    lines = decode_output(data[-BYTES:]).rstrip().split("\n")
    cut = len(data) > BYTES or len(lines) > LINES
    return "\n".join([*(["..."] if cut else []), *lines[-LINES:]])
