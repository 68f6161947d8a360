"""Check a request against the engine, before it can meet any other."""

import dataclasses
import operator
from typing import Any

from nightbench.encdec.api import ExecutorConfig, Request
from nightbench.encdec.engine import Engine
from nightbench.errors import InputError

_PENALTY_LIMIT = 32  # a length to a higher power can overflow


def checked(request: Request, engine: Engine, config: ExecutorConfig) -> Request:
    """A private copy in plain Python numbers, with the model's defaults filled in."""
    if not isinstance(request, Request):
        raise InputError(f"expected a Request, not {type(request).__name__}")
    decoder, limits = engine.decoder, engine.limits
    last_token = decoder.vocab_size - 1
    changes: dict[str, Any] = {
        "input_ids": _tokens("input_ids", request.input_ids, last_token),
        "language": _language(request.language, engine),
    }
    if (length := len(changes["input_ids"])) > limits.max_input_len:
        raise InputError(
            f"the input is too long: {length} tokens, where the engine's max_input_len "
            f"is {limits.max_input_len}"
        )
    for field in dataclasses.fields(request):
        value = getattr(request, field.name)
        if field.type == "bool" and not isinstance(value, bool):
            raise InputError(f"{field.name} must be True or False, not {value!r}")
    if config.encoder_only:
        return dataclasses.replace(request, decoder_input_ids=None, **changes)

    for name, least in (
        ("max_new_tokens", 1),
        ("beam_width", 1),
        ("min_length", 0),
        ("no_repeat_ngram_size", 0),
    ):
        changes[name] = _integer(name, getattr(request, name), least)
    for name in ("forced_bos_id", "forced_eos_id", "eos_id"):
        if (value := getattr(request, name)) is not None:
            changes[name] = _integer(name, value, 0, last_token)
    changes.setdefault("eos_id", decoder.eos_token_id)
    prompt = request.decoder_input_ids
    changes["decoder_input_ids"] = prompt = _tokens(
        "decoder_input_ids",
        [decoder.decoder_start_token_id] if prompt is None else prompt,
        last_token,
    )
    if len(prompt) + changes["max_new_tokens"] > limits.max_seq_len:
        raise InputError(
            f"the output would be too long: {len(prompt)} + {changes['max_new_tokens']} new "
            f"tokens, where the engine's max_seq_len is {limits.max_seq_len}"
        )
    if changes["beam_width"] > config.max_beam_width:
        raise InputError(
            f"beam_width is {request.beam_width}, above max_beam_width, {config.max_beam_width}"
        )
    penalty, stopping = request.length_penalty, request.early_stopping
    if not isinstance(penalty, int | float) or not abs(penalty) <= _PENALTY_LIMIT:
        raise InputError(f"length_penalty must be within {_PENALTY_LIMIT} of 0, not {penalty!r}")
    if not isinstance(stopping, bool | str) or stopping not in (True, False, "never"):
        raise InputError(f"early_stopping must be True, False or 'never', not {stopping!r}")
    return dataclasses.replace(request, **changes)


def _language(language: object, engine: Engine) -> int | None:
    adapters = engine.encoder.adapters
    if adapters is None:
        if language is not None:
            raise InputError(f"language is {language!r}, but the engine has no language adapters")
        return None
    if language is None:
        raise InputError(f"the engine has {adapters.languages} language adapters: give a language")
    return _integer("language", language, 0, adapters.languages - 1)


def _tokens(name: str, values: Any, last: int) -> tuple[int, ...]:
    if hasattr(values, "tolist"):  # a NumPy array or a tensor
        values = values.tolist()
    if not isinstance(values, list | tuple | range):
        raise InputError(f"{name} must be a list of token ids, not {type(values).__name__}")
    if not values:
        raise InputError(f"{name} is empty")
    if all(type(value) is int and 0 <= value <= last for value in values):
        return tuple(values)
    return tuple(_integer(f"{name}[{i}]", value, 0, last) for i, value in enumerate(values))


def _integer(name: str, value: Any, least: int, most: int | None = None) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        number = least - 1
    if isinstance(value, bool) or number < least or (most is not None and number > most):
        bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise InputError(f"{name} must be a whole number {bounds}, not {value!r:.60}")
    return number
