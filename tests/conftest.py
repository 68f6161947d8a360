"""Every test gets a home and locks of its own, and nothing that it starts leaves this machine."""

import functools
import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from nightbench.devices.discovery import discover_host
from nightbench.util.interpreter import mend_parser_race
from tests.support import Nightbench, servers
from tests.support.checkpoints import PROMPTS, save_model

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
settings.load_profile("seeded")

_FOREIGN = ("NIGHTBENCH_", "PREFECT_", "AWS_", "THEROCK_", "AMDGPU_", "ROCM_PATH", "GITHUB_")


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run only the tests that can use a GPU")


def pytest_configure():
    mend_parser_race()
    # A script's background job ignores Ctrl-C, and so would each command that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in [name for name in os.environ if name.startswith(_FOREIGN)]:
        del os.environ[name]
    tools = Path(__file__).parents[1] / ".tools" / "bin"
    os.environ.update(
        PATH=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], str(tools)]),
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        DO_NOT_TRACK="1",
        NIGHTBENCH_WATCH="off",  # tests that run side by side would disturb each other
        HF_HUB_DISABLE_TELEMETRY="1",
    )


def pytest_collection_modifyitems(config, items):
    """Files with slow tests come first, so that no core is left alone with one at the end.

    The fleet's tests mostly wait, so they lead, and the others run meanwhile.
    """
    if config.getoption("--gpu"):
        items[:] = [item for item in items if "device" in item.fixturenames]
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: ("deployments/test_team" not in item.nodeid, item.path not in slow))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("host")
    monkeypatch.setenv("NIGHTBENCH_HOME", str(folder / "home"))
    monkeypatch.setenv("NIGHTBENCH_LOCK_DIR", str(folder / "locks"))
    monkeypatch.setenv("PREFECT_HOME", str(folder / "prefect"))
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # or pytest-benchmark times nothing
    return folder / "home"


@pytest.fixture
def cli(tmp_path):
    """Runs the real command line in a process of its own."""
    runner = Nightbench(tmp_path)
    yield runner
    for process in runner.started:
        process.kill()
        process.wait()


@pytest.fixture
def impatient_cli(cli, tmp_path, monkeypatch):
    """The same, but a command that says that it hangs has used up `clock.LIMIT` at once."""
    monkeypatch.setenv("HANGING_FILE", str(tmp_path / "hanging"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    cli.module = "tests.support.clock"
    return cli


@pytest.fixture(scope="session")
def shared_prefect(tmp_path_factory):
    with servers.prefect_server(tmp_path_factory.mktemp("prefect")) as server:
        yield server


@pytest.fixture
def prefect(shared_prefect, monkeypatch):
    """A real Prefect server, which spares each `cli("run")` the start of its own."""
    monkeypatch.setenv("PREFECT_API_URL", shared_prefect.url)
    return shared_prefect


@pytest.fixture
def minio(tmp_path_factory, monkeypatch):
    """A real S3 server with an empty bucket, at `minio.url`."""
    with servers.Minio(tmp_path_factory.mktemp("minio")) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        server.create_bucket()
        yield server


@pytest.fixture(scope="module")
def browser():
    from tests.support.browser import chromium  # late, since Playwright is slow to import

    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def device(pytestconfig):
    """The kind of torch device that a test computes on: a real GPU with `--gpu`."""
    return "cuda" if pytestconfig.getoption("--gpu") else "cpu"


@pytest.fixture
def gpu(device):
    """The first real GPU, as discovery finds it."""
    if device == "cpu":
        pytest.skip("needs a GPU; run `make test-gpu`")
    host = discover_host()
    assert host.kind != "cpu", host.gpus
    return host.device


@pytest.fixture
def one_thread(monkeypatch):
    """On a busy host a second thread only waits for the first."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    if torch := sys.modules.get("torch"):
        before = torch.get_num_threads()
        torch.set_num_threads(1)
    yield
    if torch:
        torch.set_num_threads(before)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a family's tiny model. A test that changes one must copy it."""
    root = tmp_path_factory.mktemp("models")
    return functools.cache(lambda family: save_model(family, root / family))


@pytest.fixture(scope="session")
def prompts(tmp_path_factory):
    path = tmp_path_factory.mktemp("prompts") / "prompts.txt"
    path.write_text("\n".join(PROMPTS) + "\n")
    return path


@pytest.fixture
def no_compiler(monkeypatch):
    """Spares each engine the seconds that the native kernel takes to compile."""
    monkeypatch.setenv("CC", "no-such-compiler")
