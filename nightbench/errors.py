"""Errors that reach the user as a message, never as a traceback."""


class NightbenchError(Exception):
    """Something went wrong that the message explains in full."""

    exit_code = 1


class InputError(NightbenchError, ValueError):
    """Bad usage, config or input. The message names the file, the place and the cause."""

    exit_code = 2


class StoreError(NightbenchError):
    """The store could not be reached, read or written."""

    exit_code = 3


class CorruptRunError(InputError):
    """A stored run cannot be opened. Readers of many runs name it and pass over it."""
