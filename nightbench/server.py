"""A Prefect server of our own on loopback, for when the user has none.

Prefect's temporary server would do, but it loses task runs and outlives a SIGKILL of its parent.
"""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from nightbench.errors import NightbenchError
from nightbench.files import home, locked
from nightbench.process import Child, Command, serve

HOST = "127.0.0.1"
_START_LIMIT = 300  # the first start creates the database, which is slow on a busy host


def local_settings() -> dict[str, str]:
    """Keep Prefect's state in our own folder, and its traffic on this machine."""
    return {
        "PREFECT_HOME": str(home() / "prefect"),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "DO_NOT_TRACK": "1",
    }


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


@contextmanager
def embedded_server(meanwhile: Callable[[], object]) -> Iterator[None]:
    """Point this process at a server that lasts for the block. `meanwhile` runs as it starts."""
    port = free_port()
    os.environ.update(local_settings(), PREFECT_API_URL=f"http://{HOST}:{port}/api")
    command = Command.module(
        "uvicorn",
        *("--factory", "prefect.server.api.server:create_app", "--no-access-log"),
        *("--host", HOST, "--port", str(port)),
        env={
            "PREFECT_UI_ENABLED": "0",
            "PREFECT__SERVER_EPHEMERAL": "1",
            "PREFECT__SERVER_FINAL": "1",
        },
    )
    with started(command, port, home() / "prefect" / "embedded.log", meanwhile):
        yield


@contextmanager
def started(
    command: Command, port: int, log: Path, meanwhile: Callable[[], object] = lambda: None
) -> Iterator[Child]:
    with ExitStack() as running:
        # Two servers must not create or migrate one database at the same time.
        with locked(home() / "prefect" / ".starting"):
            server = running.enter_context(serve(command, log))
            meanwhile()
            _await_health(server, port, log)
        yield server


def _await_health(server: Child, port: int, log: Path) -> None:
    deadline = time.monotonic() + _START_LIMIT
    while server.running and time.monotonic() < deadline:
        connection = HTTPConnection(HOST, port, timeout=10)
        with suppress(OSError, HTTPException):
            connection.request("GET", "/api/health")
            with connection.getresponse() as reply:
                if reply.status == 200:
                    return
        time.sleep(0.05)
    raise NightbenchError(f"the Prefect server did not start; its log is {log}")
