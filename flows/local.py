"""The nightly flow as the command line starts it, with a config from anywhere."""

from dataclasses import replace
from typing import Any

from prefect import flow, get_client
from prefect.client.schemas import State
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from nightbench.credentials import mask_url
from nightbench.errors import InputError
from nightbench.flows.nightly import Ending, conduct
from nightbench.night import Listener, Order
from nightbench.planning import Plan
from nightbench.report.terminal import summary

_FLUSH_SECONDS = 10


def server_fault() -> str | None:
    """Why the server in PREFECT_API_URL cannot be used, if it cannot."""
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            return f"the Prefect server at {mask_url(str(client.api_url))} does not answer: {error}"
    return None


def run_here(plan: Plan, order: Order, listener: Listener) -> Ending:
    if fault := server_fault():
        raise InputError(f"{fault}; start it, or unset PREFECT_API_URL to run without one")
    endings: list[Ending] = []

    @flow(name="nightly", flow_run_name="{config}", persist_result=False)
    def from_command_line(config: str) -> State[Any]:
        endings.append(conduct(lambda: plan, replace(order, flow_run=flow_run.id), [listener]))
        ending = endings[0]
        if ending.run.status == "passed" and not ending.upload_error:
            return Completed(message=summary(ending.run))
        return Failed(message=summary(ending.run))

    try:
        state = from_command_line(plan.config.name, return_state=True)
    finally:
        # Prefect would do this at exit, by when a server of our own has gone.
        APILogWorker.drain_all(_FLUSH_SECONDS)
        EventsWorker.drain_all(_FLUSH_SECONDS)
    if not endings:
        state.result()
    return endings[0]
