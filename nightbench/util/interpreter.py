"""Setting up the Python interpreter, in the processes that are ours alone."""

import ast
import atexit
import gc
import sys
from contextlib import suppress
from functools import cache, wraps
from typing import Any

_TRIES = 5
# Python's default is 700. What we allocate is modules and records, which hold little garbage, and
# each full collection walks through the whole history.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


@cache
def set_up_interpreter() -> None:
    """Prepare a process that runs a command or a flow."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # spares the last collection
    mend_parser_race()


@cache
def mend_parser_race() -> None:
    """Make `ast.parse` safe among threads, which it is not before Python 3.11.8 (gh-106905).

    There, two parses that overlap share a counter, and one ends in a SystemError. pydantic parses
    whenever it builds a model, in our threads and in Prefect's, so a sound run could fail at
    random. Parsing changes nothing, so it is tried again; a lock could deadlock with a finaliser.
    """
    if sys.version_info[:3] >= (3, 11, 8):
        return
    parse = ast.parse

    @wraps(parse)
    def patient_parse(*args: Any, **kwargs: Any) -> Any:
        for _ in range(_TRIES):
            with suppress(SystemError):
                return parse(*args, **kwargs)
        return parse(*args, **kwargs)

    ast.parse = patient_parse
