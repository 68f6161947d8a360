import functools
import shutil
from unittest import mock

import pytest

from nightbench import encdec
from nightbench.encdec.native import compiler
from tests.support import require_program


class Zoo:
    """Each tiny model and engine, made once. Tests that change one must copy it."""

    def __init__(self, root):
        self.root = root
        self.model = functools.cache(self._model)
        self.folder = functools.cache(self._folder)
        self.engine = functools.cache(self._engine)
        self.kernel = functools.cache(self._kernel)
        self._count = 0

    def _model(self, family):
        from tests.support.models import make_model

        return make_model(family)

    def _folder(self, family):
        self.model(family).save_pretrained(self.root / family)
        return self.root / family

    def _engine(self, family, **options):
        self._count += 1
        out = self.root / f"engine{self._count}"
        return self.build(self.folder(family), out, **options)

    def build(self, model, out, flags=compiler.HOST_FLAGS, **options):
        """Build an engine, but compile each kind of kernel only once."""

        def copy_kernel(target):
            path, kernel = self.kernel(flags)
            target.parent.mkdir()
            shutil.copy(path, target)
            return kernel

        with mock.patch("nightbench.encdec.builder.compile_kernel", copy_kernel):
            return encdec.build_engine(model, out, encdec.BuildOptions(**options)).folder

    def _kernel(self, flags):
        require_program("cc")
        path = self.root / f"kernel{''.join(flags)}.so"
        kernel = compiler.compile_kernel(path, flags)
        assert kernel.reason is None
        return path, kernel


@pytest.fixture(scope="session")
def zoo(tmp_path_factory):
    return Zoo(tmp_path_factory.mktemp("zoo"))


@pytest.fixture(autouse=True)
def one_thread(one_thread):
    """Every test of this folder takes it."""


@pytest.fixture(params=["torch", "native"])
def kernel(request, device):
    if request.param == "native" and device != "cpu":
        pytest.skip("the native kernel is for CPUs")
    return request.param


@pytest.fixture
def start(zoo, device):
    """Start an executor, for a family's engine or a folder, until the test ends."""
    executors = []

    def start(engine="t5", **config):
        folder = zoo.engine(engine) if isinstance(engine, str) else engine
        executors.append(encdec.Executor(folder, encdec.ExecutorConfig(device=device, **config)))
        return executors[-1]

    yield start
    for executor in executors:
        executor.shutdown()


@pytest.fixture
def gate(monkeypatch):
    """Hold the scheduler before each step, so that a test decides what happens between two."""
    import threading

    from nightbench.encdec.mailbox import Mailbox
    from tests.support.models import TIMEOUT

    class Gate:
        passes, arrived = threading.Semaphore(0), threading.Semaphore(0)
        holding = True
        waiting = False

        def step(self, count=1):
            for _ in range(count):
                if not self.waiting:
                    assert self.arrived.acquire(timeout=TIMEOUT)
                self.passes.release()
                self.waiting = self.arrived.acquire(timeout=TIMEOUT)

        def open(self):
            self.holding = False
            self.passes.release()

    gate, collect = Gate(), Mailbox.collect

    def held(self, *, wait):
        if gate.holding:
            gate.arrived.release()
            gate.passes.acquire(timeout=TIMEOUT)
        return collect(self, wait=wait)

    monkeypatch.setattr(Mailbox, "collect", held)
    yield gate
    gate.open()
