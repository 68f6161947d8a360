"""Finding a config, and the settings that belong to no one suite."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)
from pydantic_core.core_schema import CoreSchema, no_info_before_validator_function

from nightbench.documents import Document, load
from nightbench.errors import InputError
from nightbench.inputs import suggest
from nightbench.records.base import Count, Seconds, Settings, Whole
from nightbench.records.verdict import Threshold

SHIPPED = Path(__file__).parent / "configs"
CASE_LIMIT = 10_000


def config_path(folder: Path, given: str | Path) -> Path:
    return folder / os.path.expanduser(given)  # noqa: PTH111 - Path's raises on an unknown user


def _existing_path(path: Path, info: ValidationInfo) -> Path:
    resolved = config_path((info.context or {}).get("folder", Path.cwd()), path)
    if not os.path.exists(resolved):  # noqa: PTH110 - Path.exists raises on a name that is too long
        raise ValueError(f"{resolved} does not exist (paths are relative to the config file)")
    return resolved


def _variable_name(name: str) -> str:
    if not name or "=" in name:
        raise ValueError(f"{name!r} is not the name of an environment variable")
    return name


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL character, which no program can receive")
    return text


ConfigPath = Annotated[Path, AfterValidator(_existing_path)]
"""A file or folder that exists, given relative to the config file."""

# A number is taken as it is written, so editors must not flag one.
_ANY_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})
Word = Annotated[str, AfterValidator(_without_nul), _ANY_SCALAR]
Name = Annotated[Word, Field(min_length=1, max_length=200)]
Variables = dict[Annotated[str, AfterValidator(_without_nul), AfterValidator(_variable_name)], Word]


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a valid regular expression: {error}") from None
    return pattern


def _no_shell_string(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("expected a list such as [./bench, --size, 10]; no shell reads it")
    return value


class _OneOrMore:
    """Lets a single value stand for a list of one, in validation and in the JSON Schema."""

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        return no_info_before_validator_function(
            lambda value: value if isinstance(value, list) else [value], handler(source)
        )

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        many = handler(schema)
        return {"anyOf": [many, many["items"]]}


OneOrMore = _OneOrMore()
Regex = Annotated[str, AfterValidator(_regex)]
Argv = Annotated[list[Word], BeforeValidator(_no_shell_string), Field(min_length=1)]


class SuiteSettings(Settings):
    """The keys that every suite has."""

    required: bool = False
    """Fail the run if every case of this suite is skipped."""
    env: Variables = {}
    """Laid over the suite's own environment."""
    timeout: Seconds | None = None
    """Seconds for each attempt, in place of the suite's default."""
    thresholds: list[Threshold] = []
    """How this suite's measurements are judged."""


class DeclaredDevice(Settings):
    """A device that discovery cannot find, or a slot on the CPU."""

    id: Annotated[Word, Field(min_length=1)]
    """Names its lock, so it must be the same in every config on the host."""
    kind: Literal["cuda", "rocm", "cpu"] = "cpu"
    model: str | None = None
    """Shown with every result. A `cpu` device defaults to the processor's name."""
    architecture: str | None = None
    memory_gb: Annotated[float, Field(gt=0, lt=1e9)] | None = None
    selector: Word | None = None
    """Its entry in the vendor's visibility variable; by default, `id`."""


class Config(Settings):
    name: str = ""
    """Shown in reports; by default, the file's name."""
    retries: Annotated[Whole, Field(le=20)] = 1
    """Further attempts after a crash or a time-out."""
    retry_delay: Annotated[float, Field(ge=0, le=3600)] = 0
    """Seconds before the first retry; doubled for each further one."""
    confirm: Annotated[Whole, Field(le=10)] = 2
    """Fresh processes in which a suspect case is measured again the same night."""
    confirm_seconds: Annotated[float, Field(ge=0, le=3600)] = 20
    """A slowdown must hold up for this long, in further processes, before it fails a run."""
    require_gpu: bool = False
    """Fail the run on a host with no GPU, instead of measuring its CPU."""
    devices: list[DeclaredDevice] = []
    """Take the place of the GPUs that are discovered."""
    device_wait: Seconds = 6 * 3600
    """Seconds that a case waits for devices which another run holds."""
    log_limit_mb: Annotated[Count, Field(le=256)] = 32
    """The most that is kept of one attempt's output."""
    source: ConfigPath | None = None
    """The git checkout under test; by default, the one that holds this file."""
    suites: Annotated[dict[str, Any], Field(min_length=1)]

    @field_validator("devices")
    @classmethod
    def _alike_and_distinct(cls, devices: list[DeclaredDevice]) -> list[DeclaredDevice]:
        if len({device.id for device in devices}) < len(devices):
            raise ValueError("two devices have the same id")
        if len({(device.kind, device.model) for device in devices}) > 1:
            raise ValueError("the devices must be of one kind and model, since a case may get any")
        return devices


def named_configs() -> dict[str, Path]:
    """The shipped configs, and over them those in NIGHTBENCH_CONFIGS, the worker's own."""
    folders = [SHIPPED, Path(os.environ.get("NIGHTBENCH_CONFIGS") or SHIPPED)]
    return {
        path.stem: path.resolve() for folder in folders for path in sorted(folder.glob("*.y*ml"))
    }


def config_by_name(name: str) -> Path:
    """For run parameters, which must never reach a file outside the config folders."""
    known = named_configs()
    if name not in known:
        raise InputError(f"no config is named {name!r} on this host; {suggest(name, known)}")
    return known[name]


def find_config(name_or_path: str) -> Path:
    """For the command line, where a path is allowed too."""
    path = Path(name_or_path)
    looks_like_path = re.search(r"/|\.(ya?ml|json)$", name_or_path)
    return path if looks_like_path or path.is_file() else config_by_name(name_or_path)


def load_config(path: Path) -> tuple[Config, Document]:
    """The suites' own sections are validated later, against the document."""
    document = load(path, as_text=True)
    config = document.validate(Config)
    return config.model_copy(update={"name": config.name or path.stem}), document
