import json
import subprocess
import sys
from types import SimpleNamespace

import pynvml
import pytest

from nightbench.devices import amd, nvidia
from nightbench.devices.discovery import discover_host
from nightbench.devices.fingerprint import fingerprint
from nightbench.devices.peaks import find_peak
from nightbench.devices.visibility import isolation
from tests.support import require_program, run_cases, script

VISIBILITY = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


@pytest.fixture(autouse=True)
def no_scheduler(monkeypatch):
    for name in VISIBILITY:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def nvml(monkeypatch):
    """Three GPUs behind doubles of the functions that the real pynvml has."""
    names = ["NVIDIA H100 80GB HBM3"] * 3

    def unsupported(*_):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    functions = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: 3,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlSystemGetDriverVersion": lambda: "570.86.15",
        "nvmlSystemGetCudaDriverVersion": lambda: 12080,
        "nvmlDeviceGetUUID": lambda gpu: f"GPU-{'abc'[gpu]}123",
        "nvmlDeviceGetName": names.__getitem__,
        "nvmlDeviceGetMemoryInfo": lambda _: SimpleNamespace(total=80 << 30),
        "nvmlDeviceGetCudaComputeCapability": lambda _: (9, 0),
        "nvmlDeviceGetMaxClockInfo": lambda _, clock: (
            1980 if clock == pynvml.NVML_CLOCK_SM else 2619
        ),
        "nvmlDeviceGetApplicationsClock": unsupported,
    }
    for name, function in functions.items():
        monkeypatch.setattr(pynvml, name, function)
    monkeypatch.setattr(nvidia, "_driver_installed", lambda: True)
    return SimpleNamespace(names=names, unsupported=unsupported)


@pytest.mark.parametrize(
    ("variable", "letters"),
    [("2,0", "ca"), ("GPU-b", "b"), ("0,7,1", "a"), ("", ""), ("-1", ""), ("GPU-", "")],
)
def test_nvidia_respects_the_schedulers_choice(nvml, monkeypatch, variable, letters):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", variable)
    assert [d.id for d in nvidia.discover().devices] == [f"GPU-{letter}123" for letter in letters]


def test_the_environment_names_device_driver_and_clocks(nvml, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setenv("SOME_PASSWORD", "example-password")
    environment = fingerprint(discover_host())
    device = environment.devices[1]
    assert (environment.driver, environment.cuda) == ("570.86.15", "12.8")
    assert (device.architecture, device.clocks_mhz) == (
        "sm_90",
        {"sm max": 1980, "memory max": 2619},
    )
    assert isolation([device])["CUDA_VISIBLE_DEVICES"] == "GPU-b123"
    assert environment.variables["OMP_NUM_THREADS"] == "3" and "torch" in environment.libraries
    assert "example-password" not in environment.model_dump_json()


def test_one_model_is_used_where_there_are_several(nvml):
    nvml.names[0] = "NVIDIA T400"
    host = discover_host()
    assert (len(host.devices), "not NVIDIA T400" in host.gpus.warnings[0]) == (2, True)


def test_a_broken_driver_is_not_a_silent_fall_back(nvml, monkeypatch, tmp_path):
    monkeypatch.setattr(pynvml, "nvmlInit", nvml.unsupported)
    monkeypatch.setattr(amd, "discover", amd.Gpus)
    host = discover_host()
    assert (host.kind, "shows no GPU" in host.gpus.warnings[0]) == ("cpu", True)
    (case,) = run_cases(tmp_path, {"command": {"cases": [script("a", "")]}}, require_gpu=True)
    assert (case.status, "require_gpu" in case.reason) == ("skipped", True)


@pytest.fixture
def sysfs(tmp_path):
    """A CPU node, an integrated GPU, a GPU that the container hides, and three MI300X."""
    nodes = [(0, 0), (100306, 0), (90402, 9), (90402, 10), (90402, 11), (90402, 12)]
    for number, (version, serial) in enumerate(nodes):
        card = f"sys/class/drm/renderD{127 + number}/device"
        files = {
            f"sys/class/kfd/kfd/topology/nodes/{number}/properties": (
                f"simd_count {version and 1216}\ngfx_target_version {version}\n"
                f"drm_render_minor {127 + number}\nunique_id {serial}\n"
            ),
            f"{card}/product_name": "AMD Instinct MI300X\n" if serial else "",
            f"{card}/mem_info_vram_total": "206141652992\n",
            f"{card}/pp_dpm_sclk": "S: 132Mhz *\n0: 500Mhz\n1: 2100Mhz\n",
            "dev/null" if serial == 9 else f"dev/dri/renderD{127 + number}": "",
            "sys/module/amdgpu/version": "6.10.5\n",
        }
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    ("variables", "serials"),
    [
        ({}, "abc"),
        ({"ROCR_VISIBLE_DEVICES": "3,1"}, "ca"),
        ({"ROCR_VISIBLE_DEVICES": "3,1", "HIP_VISIBLE_DEVICES": "1"}, "a"),
        ({"ROCR_VISIBLE_DEVICES": "GPU-000000000000000b", "CUDA_VISIBLE_DEVICES": "0"}, "b"),
        ({"HIP_VISIBLE_DEVICES": "2", "CUDA_VISIBLE_DEVICES": "1"}, "b"),
    ],
)
def test_amd_filters_in_rocms_order(sysfs, monkeypatch, variables, serials):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert "".join(device.id[-1] for device in amd.discover(sysfs).devices) == serials


def test_an_amd_gpu_is_described_and_isolated(sysfs):
    gpus = amd.discover(sysfs)
    device = gpus.devices[0]
    assert (gpus.driver, device.model, device.architecture) == (
        "6.10.5",
        "AMD Instinct MI300X",
        "gfx942",
    )
    assert (device.memory_bytes, device.clocks_mhz) == (206141652992, {"sclk max": 2100})
    assert [isolation([device])[name] for name in VISIBILITY] == [
        None,
        None,
        "GPU-000000000000000a",
    ]


def test_a_case_cannot_reach_a_device_that_it_has_not_locked(tmp_path):
    code = "import os; print('sees', os.environ['CUDA_VISIBLE_DEVICES'])"
    entry = script("a", code, env={"CUDA_VISIBLE_DEVICES": "5"}, must_match="^sees 3$")
    devices = [{"id": "gpu", "kind": "cuda", "model": "Example", "selector": "3"}]
    (case,) = run_cases(tmp_path, {"command": {"cases": [entry]}}, devices=devices)
    assert (case.status, case.device) == ("passed", "Example")


def test_the_commit_comes_from_the_most_deliberate_source(tmp_path, monkeypatch):
    git = [
        require_program("git"),
        "-C",
        tmp_path,
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.com",
    ]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "x"], check=True)
    head = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    (tmp_path / "share/therock").mkdir(parents=True)
    (tmp_path / "share/therock/therock_manifest.json").write_text(
        json.dumps({"the_rock_commit": "rock"})
    )
    (tmp_path / ".info").mkdir()
    (tmp_path / ".info/version").write_text("7.2.2\n")
    host = discover_host()

    assert fingerprint(host, config=tmp_path / "c.yaml").commit == head
    monkeypatch.setenv("THEROCK_BIN_DIR", str(tmp_path / "bin"))
    environment = fingerprint(host, config=tmp_path / "c.yaml")
    assert (environment.commit, environment.rocm) == ("rock", "7.2.2")
    assert environment.python == sys.version.split()[0]
    assert fingerprint(host, source=tmp_path).commit == head
    monkeypatch.setenv("NIGHTBENCH_COMMIT", "given")
    assert fingerprint(host, source=tmp_path).commit == "given"


@pytest.mark.parametrize(
    ("name", "peak"),
    [
        ("NVIDIA H100 80GB HBM3", "H100 SXM"),
        ("NVIDIA A100-SXM4-80GB", "A100 SXM 80GB"),
        ("AMD Instinct MI300X OAM", "MI300X"),
        ("NVIDIA A100-SXM4-40GB", None),
        ("NVIDIA H200 NVL", None),
        ("NVIDIA GH200 480GB", None),
        ("NVIDIA H100 80GB HBM3 MIG 1g.10gb", None),
    ],
)
def test_only_a_known_gpu_has_a_peak(name, peak):
    assert getattr(find_peak(name), "name", None) == peak
