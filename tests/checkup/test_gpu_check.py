import re
import shutil
import subprocess
from pathlib import Path

import pytest

from nightbench.checkup import items, run
from nightbench.checkup.config import GENERATION_CASE, check_config, generation_case
from nightbench.checkup.summary import render_summary
from nightbench.devices.host import Gpus, Host
from nightbench.pipeline.plan import make_plan
from nightbench.records import Device, Measurement
from nightbench.records.telemetry import Telemetry
from tests.support import require_program, script, write_config
from tests.support.nights import case

CPU = Device(id="cpu", kind="cpu", model="Example CPU")
H100 = Device(id="0", kind="cuda", model="NVIDIA H100 80GB HBM3")
HOST = Host(CPU, Gpus([H100, H100.replace(id="1")]))
NO_GPU = dict.fromkeys(("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"), "-1")


def test_without_a_gpu_it_says_so_and_fails(cli):
    result = cli("gpu-check", **NO_GPU)
    assert result.code == 1 and "no GPU was found" in result.err
    assert not (cli.folder / "gpu-check.txt").exists()


@pytest.mark.parametrize("place", [".venv/bin", "own env", None])
def test_make_installs_only_where_there_is_no_nightbench(tmp_path, place):
    shutil.copy(Path(__file__).parents[2] / "Makefile", tmp_path)
    for name in ("pyproject.toml", "constraints.txt"):
        (tmp_path / name).touch()
    if place:
        (tmp_path / place).mkdir(parents=True)
        (tmp_path / place / "nightbench").touch(0o755)
    argv = [require_program("make"), "--dry-run", "gpu-check"]
    env = {"PATH": str(tmp_path / "own env")}
    steps = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True).stdout
    assert steps.endswith(f'{place or ".venv/bin"}/nightbench" gpu-check\n')
    assert ("pip install" in steps) == (place is None)


def test_a_summary_that_cannot_be_written_is_refused_at_once(cli):
    result = cli("gpu-check", "--cpu", "--out", "absent/summary.txt")
    assert result.code == 2 and "cannot write" in result.err


@pytest.mark.slow
def test_all_of_it_runs_on_the_cpu(cli):
    require_program("mpiexec")
    result = cli("gpu-check", "--cpu", "--json", HF_HUB_OFFLINE=1)
    summary = (cli.folder / "gpu-check.txt").read_text()
    assert result.code == 0, summary
    assert summary.startswith("gpu-check passed on the CPU, which says nothing of any GPU")
    passed = {i["subject"].split("/")[0] for i in result.json["items"] if i["state"] == "passed"}
    assert passed == {"discovery", "telemetry", "fft", "ucx", "train", "encdec"}
    assert "GB/s; no peak is known" in summary and not result.json["on_gpu"]


def test_the_cases_for_two_gpus_can_be_planned(tmp_path):
    for family in ("t5", "bart"):
        (tmp_path / family).mkdir()
        (tmp_path / family / "config.json").write_text("{}")
    (tmp_path / "prompts.txt").write_text("1 2 3\n")
    devices = [{"id": device.id, "kind": "cuda", "memory_gb": 8} for device in HOST.devices]
    cases = make_plan(write_config(tmp_path, check_config(HOST)["suites"], devices=devices)).cases
    assert not [case.skip for case in cases if case.skip and case.suite != "ucx"]
    assert GENERATION_CASE in [case.id for case in cases]
    assert sum(case.devices == 2 for case in cases) == 3
    assert {case.version[0] for case in cases if case.suite in ("fft", "encdec")} == {"2"}


@pytest.mark.parametrize(
    ("timer", "host", "states"),
    [
        (2900, 2800, ["passed", "passed"]),
        (2.9, 2800, ["failed", "failed"]),  # milliseconds taken for seconds
        (9000, 8800, ["passed", "failed"]),  # from the cache
        (500, 490, ["passed", "failed"]),
    ],
)
def test_the_timer_is_held_to_the_hosts_clock_and_the_peak(timer, host, states):
    rates = {"timer": timer, "host": host}
    measured = [Measurement.of(name, "GB/s", "higher", [rate]) for name, rate in rates.items()]
    found = items.timer_items(HOST, case("timer", 1, measurements=measured))
    assert [item.state for item in found] == states


@pytest.mark.parametrize("graphs", [True, False])
def test_the_executor_is_timed_beside_generate_and_needs_its_graphs(
    monkeypatch, capsys, one_thread, graphs
):
    from nightbench.encdec.engine import Kernel
    from nightbench.workloads import generation
    from tests.doubles import cuda_graph

    tiny = {"vocab_size": 40, "d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1}
    for name, value in {"_T5_SMALL": tiny, "_REQUESTS": 2, "NEW_TOKENS": 3, "_BUDGET": 0}.items():
        monkeypatch.setattr(generation, name, value)
    monkeypatch.setattr("nightbench.encdec.builder.compile_kernel", lambda _: Kernel(name="torch"))
    if graphs:
        cuda_graph.install(monkeypatch)
    generation.main("cpu")
    printed, entry = capsys.readouterr().out, generation_case(HOST)
    assert all(float(re.search(it["regex"], printed, re.M)[1]) > 0 for it in entry["metrics"])
    assert [bool(re.search(it, printed, re.M)) for it in entry["must_match"]] == [graphs] * 2


@pytest.mark.parametrize(("rate", "state"), [(3000, "passed"), (900, "failed")])
def test_the_executor_must_not_be_slower_than_generate(rate, state):
    rates = {"executor": rate, "generate": 1000}
    measured = [Measurement.of(name, "tokens/s", "higher", [it]) for name, it in rates.items()]
    assert items.generation_item(case("generation", 1, measurements=measured)).state == state


def test_telemetry_must_answer_and_show_no_fault():
    calm = Telemetry(clock_mhz=1980, temperature_c=61, power_w=420)
    readings = [calm, calm.replace(xids=[79]), calm.replace(clock_mhz=None), None]
    states = [items.telemetry_item(HOST, each).state for each in readings]
    assert states == ["passed", "failed", "failed", "failed"]


def test_a_lost_gpu_fails_discovery():
    item = items.discovery_item(Host(CPU, Gpus([H100], faults=["GPU 1 is lost"])))
    assert item.state == "failed" and "GPU 1 is lost" in item.detail


def test_only_mpi_may_be_skipped():
    skipped = [case(f"{suite}/a", status="skipped") for suite in ("ucx", "fft")]
    assert [items.case_item(each).state for each in skipped] == ["skipped", "failed"]


@pytest.mark.parametrize(
    ("code", "seconds", "told"),
    [
        ("print('why'); exit(3)", 540, "log of command/a:\n"),
        ("import time; time.sleep(600)", 1, "s were over"),
        ("pass", 0, "s were over"),
    ],
)
def test_a_case_that_breaks_or_does_not_end_fails_it(tmp_path, monkeypatch, code, seconds, told):
    config = {"suites": {"command": {"cases": [script("a", code)]}}}
    monkeypatch.setattr(run, "check_config", lambda host: config)
    monkeypatch.setattr(run, "_seed_models", lambda folder: None)
    monkeypatch.setattr(run, "_SECONDS", seconds)
    summary = render_summary(run.check_host(Host(CPU), tmp_path, print))
    assert summary.startswith("gpu-check FAILED") and told in summary
