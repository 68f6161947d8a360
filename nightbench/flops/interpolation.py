"""The `${...}` references of NeMo's configs, resolved one key at a time.

OmegaConf itself would reject a whole file for one key that we never read, keeps its resolvers in a
global table that NeMo also fills, and puts no bound on what references expand to.
"""

import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from nightbench.flops.fields import Fault, whole_number

Place = tuple[str, ...]

STEP_LIMIT = 100  # references followed for one key; also ends a cycle
LENGTH_LIMIT = 4096
# The launcher mounts a training config under this key, so the file calls its own root by it.
_OWN_ROOT = "training"
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "multiply": lambda x, y: x * y,
    "sum": lambda x, y: x + y,
    "divide_floor": lambda x, y: x // y,
    "divide_ceil": lambda x, y: -(-x // y),
}
_INNERMOST = re.compile(r"\$\{([^${}]*)\}")


class _UnresolvedError(Exception):
    pass


def resolve(root: Mapping[str, Any], key: str, fault: Fault) -> Any:
    """The value at the dotted `key`, or None if there is none."""
    place = tuple(key.split(".")) if key else ()
    try:
        return _Resolver(root).value_at(place)
    except _UnresolvedError as error:
        raise fault(place, f"cannot be resolved: {error}") from None


class _Resolver:
    def __init__(self, root: Mapping[str, Any]) -> None:
        self.root = root
        self.steps = 0

    def value_at(self, place: Place) -> Any:
        node: Any = self.root
        for depth, name in enumerate(place):
            if isinstance(node, list) and name in map(str, range(len(node))):
                node = node[int(name)]
            elif isinstance(node, Mapping) and name in node:
                node = node[name]
            else:
                return None
            if isinstance(node, str):
                node = None if node == "???" else self._expand(node, place[:depth])
        return node

    def _expand(self, text: str, parent: Place) -> Any:
        while "${" in text:
            self.steps += 1
            if self.steps > STEP_LIMIT or len(text) > LENGTH_LIMIT:
                raise _UnresolvedError("its references form a cycle, or expand too far")
            if (match := _INNERMOST.search(text)) is None:
                raise _UnresolvedError(f"'${{' is not closed in {text[:60]!r}")
            value = self._evaluate(match[1].strip(), parent)
            if match[0] == text.strip():
                return value
            if isinstance(value, Mapping | list):
                raise _UnresolvedError(f"{match[0]} is not a single value")
            text = f"{text[: match.start()]}{value}{text[match.end() :]}"
        return text

    def _evaluate(self, expression: str, parent: Place) -> Any:
        name, colon, arguments = expression.partition(":")
        if colon:
            return _call(name.strip(), [part.strip(" '\"") for part in arguments.split(",")])
        path = re.sub(r"\[(\w+)\]", r".\1", expression.lstrip("."))
        place = tuple(path.split("."))
        if dots := len(expression) - len(expression.lstrip(".")):
            if dots - 1 > len(parent):
                raise _UnresolvedError(f"${{{expression}}} points above the top of the file")
            place = parent[: len(parent) - dots + 1] + place
        elif place[0] == _OWN_ROOT and _OWN_ROOT not in self.root:
            place = place[1:]
        value = self.value_at(place)
        if value is None:
            holder = self.value_at(place[:-1])
            if not isinstance(holder, Mapping) or holder.get(place[-1], "???") == "???":
                raise _UnresolvedError(f"${{{expression}}} refers to a value outside this file")
        return value


def _call(name: str, arguments: list[str]) -> Any:
    spelt = f"${{{name}:{','.join(arguments)}}}"
    if name == "oc.env":
        value = os.environ.get(arguments[0], arguments[1] if len(arguments) > 1 else None)
        if value is None:
            raise _UnresolvedError(f"the environment variable {arguments[0]} is not set")
        return value
    if name not in _ARITHMETIC:
        raise _UnresolvedError(f"{spelt} calls none of {', '.join(_ARITHMETIC)} and oc.env")
    numbers = [_number(argument) for argument in arguments]
    if len(numbers) != 2 or numbers[0] is None or numbers[1] is None:
        raise _UnresolvedError(f"{spelt} needs two numbers")
    try:
        return _ARITHMETIC[name](numbers[0], numbers[1])
    except ZeroDivisionError:
        raise _UnresolvedError(f"{spelt} divides by zero") from None


def _number(text: str) -> float | None:
    if (whole := whole_number(text)) is not None:
        return whole
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None
