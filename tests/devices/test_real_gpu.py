"""Discovery and telemetry against a real driver."""

import os
import subprocess
import sys
import time

import pytest
import torch

from nightbench.devices.discovery import discover_host
from nightbench.devices.telemetry import DeviceWatch
from nightbench.verdict.disturbances import disturbances

HOLD = "import sys, torch; torch.ones(1).cuda(); print(flush=True); sys.stdin.read()"


def test_discovery_agrees_with_torch(gpu):
    seen = torch.cuda.get_device_properties(0)
    assert len(discover_host().devices) == torch.cuda.device_count()
    assert gpu.memory_bytes == pytest.approx(seen.total_memory, rel=0.03)
    if gpu.kind == "cuda":
        assert (gpu.model, gpu.id) == (seen.name, f"GPU-{seen.uuid}")
        assert gpu.architecture == f"sm_{seen.major}{seen.minor}"


def test_a_hidden_gpu_is_told_of(gpu, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES" if gpu.kind == "cuda" else "HIP_VISIBLE_DEVICES", "")
    host = discover_host()
    assert host.kind == "cpu"
    assert "VISIBLE_DEVICES" in host.gpus.warnings[0]


def test_the_sensors_answer_under_load(gpu):
    matrix = torch.rand(4096, 4096, device="cuda")
    with DeviceWatch([gpu]) as watch:
        began = time.monotonic()
        while time.monotonic() < began + 3:
            (matrix @ matrix).sum().item()
    read = watch.telemetry
    assert watch.error is None
    assert 200 < read.clock_mhz < 4000
    assert 10 < read.temperature_c < 110
    assert 10 < read.power_w < 1.2 * read.power_limit_w
    assert read.energy_j is None or 10 < read.energy_j / 3 < 1.2 * read.power_limit_w


def test_another_process_on_the_gpu_is_named(gpu):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD], **pipes) as other:
        other.stdout.readline()
        with DeviceWatch([gpu]) as watch:
            time.sleep(0.5)
    named = [each.pid for each in watch.telemetry.neighbours]
    assert other.pid in named
    assert os.getpid() not in named
    assert any("was on this GPU" in words for words in disturbances(watch.telemetry, []))
