"""The suites, each imported only when a config names it."""

from importlib import import_module
from typing import Any

from nightbench.suites.base import Suite

NAMES = ("fft", "encdec", "train", "ucx", "command")


def load_suite(name: str) -> Suite[Any, Any]:
    suite: Suite[Any, Any] = import_module(f"{__name__}.{name}").SUITE
    return suite
