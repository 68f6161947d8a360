"""`nightbench report`"""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from nightbench.cli.common import JsonFlag, StoreOption, warn


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    THEROCK = "therock"


def report(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Default: the latest.")] = None,
    form: Annotated[Format, typer.Option("--format")] = Format.TABLE,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write to this file.")] = None,
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a stored run."""
    from nightbench.report import terminal, therock
    from nightbench.store.objects import store_url
    from nightbench.store.runs import Runs

    runs = Runs(store_url(store))
    try:
        found = runs.find(run)
    finally:
        warn(runs.warnings)
    if form is Format.THEROCK:
        text = json.dumps(therock.payload(found), indent=2) if as_json else therock.render(found)
    elif form is Format.JSON or as_json:
        text = found.model_dump_json(indent=2)
    else:
        text = terminal.render(found)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(text + "\n", encoding="utf-8")
    else:
        print(text)
