"""`ucx: {}` through the Prefect flow, as a user runs it."""

import json
import os
import subprocess
import sys

import pytest

from nightbench.trace import summarize
from tests.support import require_program


@pytest.mark.slow
def test_every_shipped_case_passes_over_real_ucx(configure, tmp_path):
    for program in ("mpiexec", "mpicc", "patchelf"):
        require_program(program)
    store = tmp_path / "store"
    done = subprocess.run(
        [sys.executable, "-m", "nightbench", "run", configure(), "--json", "--store", store],
        env=os.environ | {"NIGHTBENCH_HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    cases = json.loads(done.stdout)["cases"]
    assert [case["status"] for case in cases] == ["passed"] * 35

    proofs = {"result", "UCX selected on every rank", "ucx slices from every rank", "exact bytes"}
    for mode in ("sys_run", "binary_rewrite"):
        traced = [case for case in cases if case["id"].endswith(mode)]
        assert len(traced) == 15
        assert all(proofs <= {check["name"] for check in case["checks"]} for case in traced)

    uploaded = [summarize(path) for path in store.rglob("merged.proto")]
    assert len(uploaded) >= 30  # more after a retry
    assert all(trace.counters_named("UCX Comm Recv") for trace in uploaded)
    assert sum(bool(trace.in_category("mpi")) for trace in uploaded) == 2
