import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from nightbench import interpret
from nightbench.execute import Runner
from nightbench.planning import make_plan
from nightbench.records import Case
from nightbench.suites.ucx import SUITE
from nightbench.trace import summarize
from tests.support import require_program

FIXTURES = Path(__file__).parent / "fixtures"


@dataclass
class Result:
    record: Case
    reading: interpret.Reading

    @property
    def folder(self):
        return self.reading.execution.output.folder

    @property
    def log(self):
        return self.reading.execution.output.text

    @property
    def trace(self):
        return summarize(self.folder / "merged.proto")

    @property
    def verdict(self):
        return self.record.status, self.record.reason


@pytest.fixture
def configure(tmp_path):
    """Writes a config with these `ucx` settings."""

    def configure(**settings):
        path = tmp_path / "config.yaml"
        path.write_text(json.dumps({"suites": {"ucx": settings}}))
        return path

    return configure


@pytest.fixture
def run_case(configure, tmp_path, tmp_path_factory, monkeypatch):
    """One attempt at the one case that the settings give, by the steps that the flow takes."""
    for program in ("mpiexec", "mpicc", "patchelf"):
        require_program(program)
    # Shared, so that each program is built once; with a space, at which LD_PRELOAD would split.
    monkeypatch.setenv("NIGHTBENCH_HOME", str(tmp_path_factory.getbasetemp() / "ucx home"))
    monkeypatch.setenv("OMPI_MCA_odls_base_sigkill_timeout", "0")  # saves 2 s on each failed job

    def run_case(*cases, **settings):
        plan = make_plan(configure(**{"cases": cases, "modes": ["sys_run"]} | settings))
        [case] = plan.cases
        assert case.skip is None
        runner = Runner(plan, tmp_path)
        builds = SUITE.build(case, plan.host)
        for build in builds:
            runner.build(build, case)
        reading = interpret.read(case, runner.attempt(case, [build.folder for build in builds]))
        return Result(interpret.record(plan, case, [reading], tmp_path), reading)

    return run_case


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder with the C fixtures, compiled."""
    folder = tmp_path_factory.mktemp("ucx-fixtures")
    for source, arguments in {
        "greeting.c": ["-shared", "-fPIC", "-o", "libgreeting.so"],
        "corrupt.c": ["-shared", "-fPIC", "-o", "corrupt.so", "-ldl"],
        "subject.c": ["-o", "subject", "-pthread", "-L.", "-lgreeting", "-Wl,-rpath,$ORIGIN"],
        "direct.c": ["-o", "direct", "-lucp"],
    }.items():
        command = [require_program("mpicc"), "-Wl,--as-needed", FIXTURES / source, *arguments]
        subprocess.run(command, cwd=folder, check=True)
    return folder


@pytest.fixture
def run_subject(run_case, built):
    """Runs fixtures/subject.c as a user's own program."""

    def run_subject(behaviour, suite=None, **program):
        entry = {"name": "subject", "run": [str(built / "subject"), behaviour], **program}
        return run_case(programs=[entry], **suite or {})

    return run_subject
