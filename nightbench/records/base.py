"""The two kinds of model: records that we write, and settings that users write."""

from decimal import Decimal, InvalidOperation
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from nightbench.inputs import suggest

Better = Literal["lower", "higher"]


class Record(BaseModel):
    """Immutable. Unknown fields are passed over, so that adding one needs no new format."""

    # Deferred building keeps the commands that use few models quick to start.
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, defer_build=True, serialize_by_alias=True
    )

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class UnknownKeyError(ValueError):
    """Carries the key, so that the message can point at its line."""

    def __init__(self, key: str, hint: str) -> None:
        super().__init__(f"unknown key; {hint}")
        self.key = key


def _describe_fields(schema: dict[str, Any], model: type) -> None:
    """From the docstring below each field. pydantic would read these on every import."""
    import ast
    import inspect

    for owner in model.__mro__:
        has_source = getattr(inspect.getmodule(owner), owner.__name__, None) is owner
        if has_source and issubclass(owner, Settings):
            (definition,) = ast.parse(inspect.getsource(owner)).body
            for field, below in pairwise(getattr(definition, "body", ())):
                match field, below:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        schema["properties"].get(name, {}).setdefault("description", text)


class Settings(BaseModel):
    """A part of a config. An unknown key is an error, and an empty section means the defaults."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        coerce_numbers_to_str=True,
        json_schema_extra=_describe_fields,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {} if data is None else data
        known = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key in data:
            if key not in known:
                raise UnknownKeyError(key, suggest(str(key), known))
        # `env:` with its lines commented out is empty, not wrong.
        return {
            key: value
            for key, value in data.items()
            if value is not None or known[key].default not in ("", [], {})
        }


def whole_number(value: Any) -> Any:
    """Read `1e3` and `1000.0` as 1000; leave all else for the caller to accept or refuse."""
    if isinstance(value, bool):
        raise ValueError("expected a whole number")
    if not isinstance(value, str):
        return value
    if value.partition(".")[2] == "000":
        raise ValueError(f"{value} is ambiguous: write the number without a separator")
    try:
        number = Decimal(value)
    except InvalidOperation:
        return value
    whole = number.is_finite() and number.adjusted() < 19 and number == number.to_integral_value()
    return int(number) if whole else value


Whole = Annotated[int, BeforeValidator(whole_number), Field(ge=0)]
Count = Annotated[int, BeforeValidator(whole_number), Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, le=7 * 24 * 3600)]
