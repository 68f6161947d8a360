"""`nightbench up`, `deploy`, `worker` and `serve`"""

import os
import re
import signal
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from nightbench.cli.common import JsonFlag, StoreOption, print_json, say, warn
from nightbench.errors import InputError

_POOL = "nightbench"

ConfigsOption = Annotated[
    Path | None,
    typer.Option(
        "--configs",
        metavar="DIR",
        exists=True,
        file_okay=False,
        help="Your own configs, which the run form offers. Default: NIGHTBENCH_CONFIGS.",
    ),
]
NightConfigOption = Annotated[
    str | None,
    typer.Option(
        "--config",
        metavar="NAME",
        help="The config of each night, and the forms' default. Default: your own, or nightly.",
    ),
]
ScheduleOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=CRON", help="A further config and when it runs, such as 'weekly=0 6 * * 6'."
    ),
]
CronOption = Annotated[str | None, typer.Option(help="When a night starts. Default: 0 1 * * *")]
TimezoneOption = Annotated[str | None, typer.Option(help="Such as Europe/Berlin. Default: UTC.")]
ImageOption = Annotated[
    list[str] | None,
    typer.Option(metavar="[POOL=]IMAGE", help="For a Docker or Kubernetes pool; repeatable."),
]
GpusOption = Annotated[
    list[str] | None,
    typer.Option(metavar="[POOL=]GPUS", help="For each run there: nvidia:2, amd:8 or 0."),
]
PoolStoreOption = Annotated[
    str | None, typer.Option(metavar="URL", help="The store of those runs: s3://bucket/prefix.")
]


def up(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port of the UI.")] = 4200,
    configs: ConfigsOption = None,
    store: StoreOption = None,
    config: NightConfigOption = None,
    cron: CronOption = None,
    timezone: TimezoneOption = None,
    schedule: ScheduleOption = None,
) -> None:
    """Run a Prefect server, a worker and the deployments on loopback, until interrupted.

    A restart keeps the schedules and parameters as they were, apart from what a flag names.
    """
    from nightbench.config import config_by_name, own_configs
    from nightbench.server import embedded as server

    os.environ.update(_worker_settings(configs, store))
    schedules = _schedules(schedule or [])
    for name in (config or "nightly", *schedules):
        config_by_name(name)
    own = next((name for name in own_configs() if name not in schedules), None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` would have it ignored
    say("Starting Prefect...")
    try:
        with server.full_server(port) as prefect:
            from nightbench.deployments import register
            from nightbench.deployments.local import working

            options = register.DeployOptions(
                config=config,
                cron=cron,
                timezone=timezone,
                schedules=schedules,
                own_config=own,
                keep=True,
            )
            register.deploy(options)
            with working(_POOL) as local_worker:
                _say_timetable(register.timetable())
                print(f"The Prefect UI is at http://{server.HOST}:{port}", flush=True)
                say("To start a run: Deployments, manual, Run. Ctrl-C stops everything.")
                local_worker.watch(prefect)
    except KeyboardInterrupt:
        say("Stopped.")


def deploy(
    pool: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="The work pool; repeat it for a fleet. Default: nightbench."
        ),
    ] = None,
    fleet_pool: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Where the fleet flow itself runs. Default: the first pool."
        ),
    ] = None,
    config: NightConfigOption = None,
    cron: CronOption = None,
    timezone: TimezoneOption = None,
    late_after: Annotated[
        int,
        typer.Option(metavar="SECONDS", min=10, help="Alert if no worker takes a night by then."),
    ] = 1800,
    silent_after: Annotated[
        int, typer.Option(metavar="SECONDS", min=40, help="Mark a run Crashed after this silence.")
    ] = 90,
    as_json: JsonFlag = False,
    image: ImageOption = None,
    gpus: GpusOption = None,
    store: PoolStoreOption = None,
    schedule: ScheduleOption = None,
    configs: ConfigsOption = None,
) -> None:
    """Register the deployments with the server in PREFECT_API_URL. Safe to repeat."""
    _require_url()
    from nightbench.config import own_configs
    from nightbench.deployments import register as deployments
    from nightbench.deployments.pools import ContainerRequest
    from nightbench.report import delivery

    schedules, own = _schedules(schedule or []), None
    if configs:
        os.environ["NIGHTBENCH_CONFIGS"] = str(configs)
        own = next((name for name in own_configs() if name not in schedules), None)
    patience = timedelta(seconds=late_after), timedelta(seconds=silent_after)
    options = deployments.DeployOptions(pool or (), fleet_pool, config, cron, timezone, *patience)
    request = ContainerRequest.of_flags(image or (), gpus or (), store, lambda text: warn([text]))
    options = replace(options, containers=request, schedules=schedules, own_config=own)
    names = deployments.deploy(options)
    if not delivery.urls():
        say(f"warning: {delivery.VARIABLE} is not set, so no alert for a missed night was set up")
    if as_json:
        print_json({"deployments": names})
    else:
        print("\n".join(f"Deployed {name}" for name in names))


def worker(
    pool: Annotated[str, typer.Option(metavar="NAME", help="The work pool to serve.")] = _POOL,
    configs: ConfigsOption = None,
    store: StoreOption = None,
) -> None:
    """Run flows for the server in PREFECT_API_URL, until interrupted."""
    _require_url()
    from nightbench.server.embedded import worker_command

    os.environ.update(_worker_settings(configs, store))
    command = worker_command(pool)
    from nightbench.server.connection import pool_type

    # Prefect would only warn, and then take the pool's runs and start them outside their image.
    if (kind := pool_type(pool)) not in (None, "process"):
        raise InputError(
            f"the pool {pool} is of type {kind}, and this worker only starts processes; "
            f"use `prefect worker start --pool {pool}`"
        )
    # It takes this process's place, so that signals and the exit code are the worker's own.
    os.execve(command.words[0], command.words, command.environment)


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 4201,
    store: StoreOption = None,
) -> None:
    """Serve a store's reports, logs and site on loopback, for a team's proxy, until interrupted."""
    import uvicorn

    from nightbench.server.embedded import HOST, free_port
    from nightbench.server.pages import StorePages
    from nightbench.store.objects import store_url

    pages = StorePages(store_url(store))
    print(f"The reports are at http://{HOST}:{free_port(port)}", flush=True)
    uvicorn.run(pages, host=HOST, port=port, lifespan="off", ws="none", log_level="warning")


def _schedules(given: list[str]) -> dict[str, str]:
    """The cron line of each config that `--schedule` names."""
    from nightbench.config import CONFIG_NAME

    schedules: dict[str, str] = {}
    for each in given:
        name, _, cron = map(str.strip, each.partition("="))
        if not (cron and re.match(CONFIG_NAME, name)):
            example = "such as 'weekly=0 6 * * 6'"
            raise InputError(f"--schedule: expected NAME=CRON, {example}, but found {each[:80]!r}")
        if schedules.setdefault(name, cron) != cron:
            raise InputError(f"--schedule: {name!r} is given twice")
    return schedules


def _say_timetable(timetable: list[tuple[str, str]]) -> None:
    from nightbench.config import named_configs

    for config, when in timetable:
        say(f"Scheduled: {config} {when}")
        if config not in named_configs():
            say(f"warning: no config is named {config!r}, so those runs will fail; see --configs")
    if not timetable:
        say("Nothing is scheduled; see --cron.")


def _require_url() -> None:
    if not os.environ.get("PREFECT_API_URL"):
        raise InputError("set PREFECT_API_URL to your team's server, or try `nightbench up`")


def _worker_settings(configs: Path | None, store: str | None) -> dict[str, str]:
    """A worker's variables. Paths are absolute, since a flow run starts in a temporary folder."""
    from nightbench.store.links import link_setting
    from nightbench.store.objects import store_url
    from nightbench.util.files import home

    link_setting()  # a bad one shows now, and not after the first night
    folder = configs or os.environ.get("NIGHTBENCH_CONFIGS")
    return {
        "NIGHTBENCH_HOME": str(home()),
        "NIGHTBENCH_STORE": store_url(store) or "",
        "NIGHTBENCH_CONFIGS": str(Path(folder).absolute()) if folder else "",
    }
