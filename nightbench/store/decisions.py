"""Decisions live in the store, one file each, so that every host sees them and none races."""

from pathlib import PurePosixPath

from pydantic import ValidationError

from nightbench.errors import StoreError
from nightbench.files import write_atomically
from nightbench.records import new_run_id
from nightbench.records.decision import Decision
from nightbench.store.history import cache_folder
from nightbench.store.runs import Runs

_FOLDER = "decisions"


def save_decision(runs: Runs, decision: Decision) -> None:
    name, data = f"{new_run_id(decision.when)}.json", decision.model_dump_json(indent=2).encode()
    runs.objects.put(f"{_FOLDER}/{name}", data)
    write_atomically(cache_folder(runs) / _FOLDER / name, data)


def load_decisions(runs: Runs) -> list[Decision]:
    """Oldest first. Copies are kept here, or an outage would undo every acceptance."""
    try:
        _mirror(runs)
    except StoreError as error:
        runs.warnings.append(f"{error}; decisions are as this host last saw them")
    decisions = []
    for path in (cache_folder(runs) / _FOLDER).glob("*.json"):
        try:
            decisions.append(Decision.model_validate_json(path.read_bytes()))
        except ValidationError:
            path.unlink(missing_ok=True)  # so that it is fetched again once it is mended
            runs.warnings.append(
                f"the decision {path.name} is corrupt or too new to read; it is passed over"
            )
    return sorted(decisions, key=lambda decision: decision.when)


def _mirror(runs: Runs) -> None:
    folder = cache_folder(runs) / _FOLDER
    copies = {path.name for path in folder.glob("*.json")}
    keys = {PurePosixPath(key).name: key for key in runs.objects.keys(_FOLDER)}
    for name in keys.keys() - copies:
        if name.endswith(".json") and (data := runs.objects.get(keys[name])) is not None:
            write_atomically(folder / name, data)
    for name in copies - keys.keys():
        (folder / name).unlink(missing_ok=True)
