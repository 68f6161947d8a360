"""The saved output of a benchmark tool, in any format that a `command` case reads."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from nightbench.config.finding import load_config
from nightbench.errors import InputError
from nightbench.importers.dates import date_of
from nightbench.importers.rows import Options, ResultRow, some
from nightbench.process.patterns import SearchError
from nightbench.readers import load_reader
from nightbench.records import Environment
from nightbench.suites.command.settings import CommandSettings
from nightbench.util.text import suggest, without_timestamps

# What only one tool writes. Inside a JSON string, neither a bare quote nor a line's start occurs.
_SIGNS = {
    "google-benchmark": r'"mhz_per_cpu"\s*:|"cpu_time"\s*:|^ *Benchmark +Time +CPU +Iterations',
    "pytest-benchmark": r'"machine_info"\s*:',
    "hyperfine": r'"results"\s*:\s*\[\s*\{\s*"command"\s*:|"exit_codes"\s*:\s*\[',
    "nvbench": r'"nvbench"\s*:|"tag"\s*:\s*"nv/',
    "nccl-tests": r"^# +nThread \d+ nGpus |^#.* algbw +busbw ",
    "osu": r"^# OSU ",
    "rocblas-bench": r"^[\w, ]*,rocblas-Gflops\b",
    "hipblaslt-bench": r"^[\w\[\]:, ]*,hipblaslt-Gflops\b",
    "junit": r"^(?:<\?xml[^>]*>)? *<testsuites?[\s>]",
}
_DATE = re.compile(r'"(?:date|datetime)"\s*:\s*"([^"]+)"|<testsuites?\s[^>]*?\btimestamp="([^"]+)"')
_HOST = re.compile(r'"(?:host_name|node)"\s*:\s*"([\w.-]+)"')
_COMMIT = re.compile(r'"commit_info"\s*:\s*\{[^{}]*?"id"\s*:\s*"([0-9a-f]{7,64})"')


def find_format(text: str) -> str | None:
    """The format that a text is certainly in, if any."""
    plain = without_timestamps(text)
    found = [name for name, sign in _SIGNS.items() if re.search(sign, plain, re.MULTILINE)]
    return found[0] if len(found) == 1 else None


def with_format_of(config: Path, options: Options) -> Options:
    """The options with the format, and its settings, of one of a config's command cases."""
    loaded, document = load_config(config)
    entries = {}
    if "command" in loaded.suites:
        settings = document.validate(CommandSettings, ("suites", "command"))
        entries = {entry.name: entry for entry in settings.cases if entry.format}
    if not entries:
        raise InputError(f"{config} has no command case with a `format`")
    if options.case is None and len(entries) > 1:
        raise InputError(
            f"{config} has several cases with a `format`; give --case: {some(entries)}"
        )
    case = options.case or next(iter(entries))
    if not (entry := entries.get(case) or entries.get(case.rpartition("/")[0])):
        raise InputError(f"{config} has no case {case!r} with a `format`; {suggest(case, entries)}")
    return replace(options, case=case, format=entry.format, reading=entry.reader_options)


def read(
    path: Path, text: str, name: str, options: Options, notes: list[str]
) -> Iterator[ResultRow]:
    """A row for each measurement of a result in the named format, and for each failure."""
    try:
        found = load_reader(name).read(without_timestamps(text), options.reading)
    except (InputError, SearchError) as error:
        raise InputError(f"{path}: as {name}: {error}") from None
    when = date_of(path, text, options, notes, ["".join(d) for d in _DATE.findall(text)[:1]])
    host, commit = _HOST.search(text), _COMMIT.search(text)
    environment = Environment(host=host[1] if host else "", commit=commit[1] if commit else None)
    for row in found:
        base = ResultRow(str(path), when, environment, row.name, status=row.outcome.status)
        if base.status != "passed":
            yield base
            continue
        for m in row.outcome.measurements:
            yield base.measuring(m)
    if failed := [row.name for row in found if row.outcome.status not in ("passed", "skipped")]:
        notes.append(f"{path}: {some(failed)} failed, and gave no value")
