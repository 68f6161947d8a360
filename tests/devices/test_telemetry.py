"""The samplers, on doubles of NVML's queries, of /sys and of the list of processes."""

import os
import struct
from types import SimpleNamespace as Fake

import pynvml
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightbench import process
from nightbench.devices.telemetry import amd, cpu, nvidia, processes
from nightbench.devices.telemetry.gpu import GpuSampler
from nightbench.devices.telemetry.processes import ProcessStat
from nightbench.devices.telemetry.summary import combined
from nightbench.records import Device
from nightbench.records.telemetry import Neighbour, Telemetry

UNSEEN = 2**22 + 1  # above any process id


@pytest.fixture
def board(monkeypatch):
    """The answers to NVML's queries, by name. The names and constants are the real binding's."""
    answers = {"DeviceGetHandleByUUID": "handle", "EventSetCreate": "set", "events": []}

    def query(name):
        def ask(*_):
            if name == "EventSetWait" and answers["events"]:
                return Fake(eventData=answers["events"].pop())
            if name not in answers:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return answers[name]

        return ask

    for name in dir(pynvml):
        if name.startswith(("nvmlDevice", "nvmlEventSet")) and callable(getattr(pynvml, name)):
            monkeypatch.setattr(pynvml, name, query(name.removeprefix("nvml")))
    monkeypatch.setattr(nvidia, "_library", lambda: pynvml)
    return answers


def nvidia_sampler(uuid="GPU-1"):
    return GpuSampler([nvidia.NvidiaSensor(Device(id=uuid, kind="cuda", model="H100"))])


def test_an_nvidia_gpu_is_summed_up_over_its_busy_samples(board):
    board |= {
        "DeviceGetTotalEnergyConsumption": 1_000,
        "DeviceGetTotalEccErrors": 4,
        "DeviceGetEnforcedPowerLimit": 700_000,
        "DeviceGetPowerUsage": 650_000,
        "DeviceGetTemperature": 88,
        "DeviceGetComputeRunningProcesses": [Fake(pid=UNSEEN)],
    }
    sampler = nvidia_sampler()
    board["DeviceGetComputeRunningProcesses"] += [Fake(pid=UNSEEN + 1)]  # ours, from a container
    hot = pynvml.nvmlClocksEventReasonSwThermalSlowdown | pynvml.nvmlClocksEventReasonSwPowerCap
    for clock, reasons in [(345, 1)] * 5 + [(1400, hot)] * 3 + [(1900, 0)]:
        board |= {"DeviceGetClockInfo": clock, "DeviceGetCurrentClocksEventReasons": reasons}
        sampler.sample()
    board |= {"DeviceGetTotalEnergyConsumption": 901_000, "DeviceGetTotalEccErrors": 5}
    board["events"] = [79, 48, 79]
    assert sampler.finish() == Telemetry(
        clock_mhz=1400,
        temperature_c=88,
        power_w=650,
        power_limit_w=700,
        energy_j=900,
        throttled={"thermal": 0.75, "power": 0.75},
        xids=[48, 79],
        ecc_errors=1,
        neighbours=[Neighbour(pid=UNSEEN)],
    )


def test_what_a_board_does_not_tell_is_absent_and_a_slice_has_no_energy(board):
    board |= {"DeviceGetDeviceHandleFromMigDeviceHandle": "board"}
    board |= {"DeviceGetTotalEnergyConsumption": 1_000}
    sampler = nvidia_sampler("MIG-1")
    for _ in range(3):
        sampler.sample()
    assert sampler.finish() == Telemetry()


def test_nodes_add_up_their_power_and_show_the_worst_of_the_rest():
    cool = Telemetry(clock_mhz=1900, temperature_c=60, power_w=500, energy_j=10, ecc_errors=0)
    hot = Telemetry(clock_mhz=1400, temperature_c=88, power_w=650, throttled={"thermal": 0.5})
    assert combined([cool, hot.replace(xids=[79])]) == hot.replace(
        power_w=1150, xids=[79], ecc_errors=0
    )
    calm, busy = (
        Telemetry(cores=8, steal=steal, foreign_cores=cores, neighbours=[Neighbour(pid=cores)])
        for steal, cores in ((0.1, 1), (0, 4))
    )
    both = [*busy.neighbours, *calm.neighbours]
    assert combined([calm, busy]) == busy.replace(steal=0.1, neighbours=both)


def metrics(minor, energy=0, thermal=0):
    """The start of gpu_metrics_v1_6, or of a later one, which has the memory's bandwidth too."""
    if minor == 9:
        listed = [(id, "H", [50]) for id in range(6)] + [(39, "H", [1] * 8)]
        listed += [(6, "Q", [2**64 - 1]), (7, "Q", [energy]), (8, "Q", [123])]
        listed += [(id, "I", [thermal * (id == 14)]) for id in range(9, 16)]
        return struct.pack("<H2Bi", 1664, 1, 9, len(listed)) + b"".join(
            struct.pack(f"<Q{len(values)}{code}", word, *values)
            for id, code, values in listed
            for word in [3 << 24 | {"H": 2, "I": 4, "Q": 6}[code] << 20 | id << 10 | len(values)]
        )
    head = struct.pack("<H2B6H", 1664, 1, minor, *[50] * 6) + b"\xff" * 8 * (minor > 6)
    return head + struct.pack("<2Q6I", energy, 123, 456, 0, 0, 0, 0, thermal)


@pytest.mark.parametrize("minor", [6, 7, 8, 9])
def test_an_amd_gpu_is_read_from_its_files(tmp_path, minor):
    card, kfd = "sys/class/drm/renderD129/device", "sys/class/kfd/kfd"

    def write(files):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())

    hwmon = {"freq1_input": 2_100_000_000, "power1_input": 600_000_000, "power1_cap": 750_000_000}
    hwmon |= {"temp2_label": "junction", "temp2_input": 91_000, "temp3_label": "mem"}
    write({f"{card}/hwmon/hwmon4/{name}": value for name, value in hwmon.items()})
    write(
        {
            f"{kfd}/proc/{UNSEEN}/queues/0/gpuid": 5555,
            f"{kfd}/proc/{UNSEEN + 1}/queues/0/gpuid": 6666,
            f"{card}/gpu_busy_percent": 100,
            f"{card}/gpu_metrics": metrics(minor),
            f"{card}/ras/umc_err_count": "ue: 0\nce: 7",
        }
    )
    device = Device(id="1", kind="rocm", model="MI300X", board=str(tmp_path / card), kfd_id=5555)
    sampler = GpuSampler([amd.AmdSensor(device, tmp_path)])
    for thermal in (0, 10, 20, 20):
        write({f"{card}/gpu_metrics": metrics(minor, 300 << 16, thermal)})
        sampler.sample()
    write({f"{card}/ras/umc_err_count": "ue: 1\nce: 9"})
    assert sampler.finish() == Telemetry(
        clock_mhz=2100,
        temperature_c=91,
        power_w=600,
        power_limit_w=750,
        energy_j=300,
        throttled={"thermal": 0.5},
        ecc_errors=1,
        neighbours=[Neighbour(pid=UNSEEN)],
    )
    write({f"{card}/current_compute_partition": "CPX"})
    assert GpuSampler([amd.AmdSensor(device, tmp_path)]).finish() == Telemetry(ecc_errors=0)


@pytest.mark.parametrize(("minor", "engines"), [(4, 4), (5, 4 + 32)])
def test_the_first_drivers_of_mi300_give_energy_but_no_throttling(minor, engines):
    head = struct.pack(f"<H2B{6 + engines}H", 360, 1, minor, *[50] * (6 + engines))
    data = head + struct.pack("<2Q", 300 << 16, 123) + b"\x01" * 200
    assert amd.parse_metrics(data) == amd.GpuMetrics(energy_j=300)


@pytest.mark.parametrize(
    ("bits", "kinds"), [(1, {"power"}), (1 << 36, {"thermal"}), (0, set()), (2**64 - 1, set())]
)
def test_the_throttle_bits_of_older_amd_gpus(bits, kinds):
    assert amd.parse_metrics(struct.pack("<H2B108xQ", 120, 1, 3, bits)).throttles == kinds


@given(st.integers(0, 12), st.binary(max_size=130))
def test_any_metrics_file_can_be_read(minor, rest):
    assert (amd.parse_metrics(bytes([0, 0, 1, minor]) + rest).energy_j or 0) >= 0


def test_cpu_time_under_any_guard_is_ours_even_once_it_is_reaped():
    me, tick = os.getpid(), os.sysconf("SC_CLK_TCK")
    guard, server, case, hog = range(UNSEEN, UNSEEN + 4)
    before = {
        me: ProcessStat(1, 0, 0, False),
        guard: ProcessStat(me, 0, 0, True),
        server: ProcessStat(guard, 0, 0, False),
        case: ProcessStat(guard, tick, tick, False),
        hog: ProcessStat(me, 0, 0, False),
    }
    after = {
        me: before[me],
        guard: ProcessStat(me, 3 * tick, 0, True),
        server: ProcessStat(guard, tick, tick, False),
        hog: ProcessStat(me, 2 * tick, 2 * tick, False),
    }
    assert cpu._shares(before, after, 2, {0}) == (1.5, {hog: 1.0})
    assert cpu._shares(before, after, 2, {1}) == (1.5, {})


def test_a_real_guard_is_recognised_and_a_command_line_is_masked(tmp_path):
    script = "echo $$ > pid.new; mv pid.new pid; read line < never"
    os.mkfifo(tmp_path / "never")
    command = process.Command(["sh", "-c", script, "--token=hunter2hunter2"], cwd=tmp_path)
    with process.serve(command, tmp_path / "log") as child:
        while child.running and not (tmp_path / "pid").exists():
            os.sched_yield()
        pid = int((tmp_path / "pid").read_text())
        own = processes.own_among(processes.all_processes())
        assert pid in own and not processes.is_foreign(pid)
        named = processes.neighbour(pid).command
        assert "--token=" in named and "hunter2" not in named


def test_a_short_attempt_lists_no_process_and_is_not_judged(monkeypatch):
    monkeypatch.setattr(processes, "all_processes", lambda: 1 / 0)
    assert cpu.CpuSampler().finish() is None
