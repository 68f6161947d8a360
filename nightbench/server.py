"""Prefect's own processes: a server on loopback for users who have none, and the worker.

Prefect's temporary server is not used: it loses task runs, and outlives a SIGKILL of its parent.
"""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from nightbench.errors import InputError, NightbenchError
from nightbench.files import home, is_locked, locked, locked_if_free
from nightbench.process import Child, Command, serve

HOST = "127.0.0.1"
_START_LIMIT = 300  # the first start creates the database, which is slow on a busy host

NO_TELEMETRY = {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}


def free_port(wanted: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, wanted))
        except OSError as error:
            raise InputError(
                f"port {wanted}: {error.strerror}; choose another with --port"
            ) from None
        return int(probe.getsockname()[1])


@contextmanager
def embedded_server(meanwhile: Callable[[], object]) -> Iterator[None]:
    """Point this process at a server for the length of the block: that of `nightbench up` if it
    is running, or else a new one. `meanwhile` runs while that starts."""
    if is_locked(_folder() / "up.port") and (port := (_folder() / "up.port").read_text()):
        _point_at(int(port))
        yield
        return
    settings = {"PREFECT_UI_ENABLED": "0", "PREFECT__SERVER_EPHEMERAL": "1"}
    with _server(free_port(), settings, _folder() / "embedded.log", meanwhile):
        yield


@contextmanager
def full_server(port: int) -> Iterator[Child]:
    """With the UI, the scheduler and the automations."""
    with locked_if_free(_folder() / "up.port") as first:
        if not first:
            raise InputError(f"`nightbench up` is already running for {home()}")
        (_folder() / "up.port").write_text("")
        settings = {
            "PREFECT_SERVER_UI_API_URL": "/api",  # so that it also works through an SSH tunnel
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(_folder() / "ui"),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        }
        with _server(free_port(port), settings, _folder() / "server.log") as server:
            (_folder() / "up.port").write_text(str(port))
            yield server


def worker_command(pool: str, poll_seconds: int | None = None) -> Command:
    polling = {"PREFECT_WORKER_QUERY_SECONDS": str(poll_seconds)} if poll_seconds else {}
    arguments = ("--pool", pool, "--type", "process", "--install-policy", "never")
    return Command.module("prefect", "worker", "start", *arguments, env=NO_TELEMETRY | polling)


def _folder() -> Path:
    return home() / "prefect"


def _point_at(port: int) -> None:
    """Prefect reads its settings once, so this must come before it is imported."""
    os.environ.update(
        NO_TELEMETRY, PREFECT_HOME=str(_folder()), PREFECT_API_URL=f"http://{HOST}:{port}/api"
    )
    bypass = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = ",".join(filter(None, (bypass, HOST)))


@contextmanager
def _server(
    port: int, settings: dict[str, str], log: Path, meanwhile: Callable[[], object] = lambda: None
) -> Iterator[Child]:
    _point_at(port)
    command = Command.module(
        "uvicorn",
        *("--factory", "prefect.server.api.server:create_app", "--no-access-log"),
        *("--host", HOST, "--port", str(port), "--timeout-graceful-shutdown", "3"),
        env={
            "PREFECT__SERVER_FINAL": "1",
            # Or any web page open on this machine could start runs, and with them commands.
            "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"http://{HOST}:{port}",
            **settings,
        },
    )
    with ExitStack() as running:
        # Two servers must not create or migrate one database at the same time.
        with locked(_folder() / ".starting"):
            server = running.enter_context(serve(command, log))
            meanwhile()
            _await_health(server, port, log)
        yield server


def _await_health(server: Child, port: int, log: Path) -> None:
    deadline = time.monotonic() + _START_LIMIT
    while server.running and time.monotonic() < deadline:
        with (
            suppress(OSError, HTTPException),
            closing(HTTPConnection(HOST, port, 10)) as connection,
        ):
            connection.request("GET", "/api/health")
            if connection.getresponse().status == 200:
                return
        time.sleep(0.05)
    raise NightbenchError(f"the Prefect server did not start; its log is {log}")
