"""Cases on a real Slurm cluster. The `cluster` fixture fails a test that leaves a job behind."""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import metadata
from pathlib import Path
from threading import Event

import psutil
import pytest

from nightbench.config.launch import SlurmSettings
from nightbench.devices.telemetry.processes import sees_host_pids
from nightbench.errors import InputError
from nightbench.experiments.ab import AbOptions, run_ab
from nightbench.launchers.slurm import Interruption, held_job
from nightbench.pipeline.plan import make_plan
from nightbench.pipeline.run import run_plan
from nightbench.pipeline.start import RunOptions
from nightbench.pipeline.steps import RunSteps
from nightbench.verdict.disturbances import disturbances
from tests.doubles.gpu_driver import H100
from tests.support import is_alive, require_program, run_cases, wait_until, write_config
from tests.support.commands import TIME, commands
from tests.support.environments import make_environment, site_packages

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
# Each task leaves its process id. The first time it then waits, and the second time it passes.
STALLS_ONCE = "test -e go && exec echo took 1 ms; echo $$ > $(hostname).pid; exec sleep 600"
# Makes the nodes, and only them, answer as NVIDIA's driver does.
GPU_NODES = """
import os
if "SLURMD_NODENAME" in os.environ:
    from types import SimpleNamespace
    from tests.doubles import gpu_driver
    gpu_driver.h100s(SimpleNamespace(setattr=setattr), 2)
"""
# Each file of a node's in this folder names a process that its driver lists.
ON_THE_GPUS = """
    from pathlib import Path
    gpu_driver.pynvml.nvmlDeviceGetComputeRunningProcesses = lambda _: [
        SimpleNamespace(pid=int(text))
        for path in Path("{}").glob(os.environ["SLURMD_NODENAME"] + "*.pid")
        if (text := path.read_text())
    ]
"""


@pytest.fixture(autouse=True)
def watched(monkeypatch):
    """So that each way of ending a job must also end the step that watches its nodes."""
    monkeypatch.delenv("NIGHTBENCH_WATCH")


def case(code, name="job", timeout=100, **slurm):
    run = ["sh", "-c", code]
    return {"name": name, "run": run, "metrics": [TIME], "timeout": timeout, "slurm": slurm}


def run_one(folder, entry, **settings):
    return run_cases(folder, {"command": {"cases": [entry]}}, **settings)[0]


def log_of(folder, attempt):
    return (folder / "run" / attempt.log).read_text()


def tasks_in(folder, count=1):
    """The process ids of the tasks that run STALLS_ONCE, once that many have started."""

    def started():
        texts = [path.read_text() for path in folder.glob("n?.pid")]
        return len(texts) == count and all(texts) and [int(text) for text in texts]

    return wait_until(started, 120)


@contextmanager
def other_job(cluster, *options):
    salloc = ["salloc", "--job-name=other", "--nodes=2", "--exclusive", *options]
    with cluster.serve("other", *salloc, "sleep", "600"):
        wait_until(lambda: cluster("squeue", "--noheader", "--name=other", "--states=RUNNING"))
        yield


def test_a_command_training_and_ucx_span_two_nodes_through_the_flow(cluster, cli, tmp_path):
    for program in ("mpiexec", "mpicc"):
        require_program(program)
    two = {"nodes": 2}
    shape = {"model": "llama-tiny", "steps": 8, "seq": 32}
    suites = {
        "command": {"cases": [case("echo $(hostname) took 3 ms", nodes=2)]},
        "train": {"slurm": two, "models": [shape]},
        "ucx": {"slurm": two, "loopback": True, "cases": "collectives/send-recv/sys_run"},
    }
    cli.prefix = [*cluster.prefix, f"PATH={os.environ['PATH'].partition(os.pathsep)[2]}"]
    done = cli("run", write_config(tmp_path, suites, retries=0), "--json")
    assert done.code == 0, done.err
    command, train, ucx = cases = done.json["cases"]
    assert {(c["status"], c["device_count"], c["details"]["nodes"]) for c in cases} == {
        ("passed", 2, "n1, n2")
    }
    assert len({c["attempts"][0]["slurm_job"] for c in cases}) == 3
    assert command["measurements"][0]["samples"] == [3, 3]

    assert train["details"]["ranks"] == "2 over gloo" and train["id"].endswith("ddp2-2nodes")
    assert "the ranks hold the same weights" in {check["name"] for check in train["checks"]}
    first = {m["metric"]: m["samples"][0] for m in train["measurements"]}
    each = int(train["details"]["flops_per_step"]) / first["step_time"] / 2
    assert first["tflops"] == pytest.approx(each / 1e12)

    folder = Path(os.environ["NIGHTBENCH_HOME"], "runs", done.json["id"])
    selected = [
        line[1:3]
        for line in (folder / ucx["attempts"][0]["log"]).read_text().splitlines()
        if "select: component ucx selected" in line
    ]
    assert sorted(selected) == ["n1", "n2"]


def test_the_device_and_the_driver_are_the_nodes(cluster, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(GPU_NODES)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{ROOT}")
    entry = case("echo $(hostname) sees $CUDA_VISIBLE_DEVICES took 1 ms", nodes=2)
    entry["slurm"]["args"] = ["--gres=gpu:2"]
    entry["env"] = {"CUDA_VISIBLE_DEVICES": "7"}
    job = {"name": "own", "model": "llama-tiny", "batch": 4, "seq": 8, "run": ["true"]}
    suites = {"command": {"cases": [entry]}, "train": {"slurm": entry["slurm"], "models": [{}]}}
    suites["train"]["jobs"] = [job]
    plan = make_plan(write_config(tmp_path, suites, require_gpu=True))
    _, model, own = plan.cases
    assert (model.spec.device, model.spec.ranks, model.skip) == ("cuda", 4, None)
    assert model.spec.job.gpus == own.spec.job.gpus == 4

    plan = plan.matching("job")
    with (tmp_path / "sitecustomize.py").open("a") as file:  # an upgrade since the plan was made
        file.write("    gpu_driver.pynvml.nvmlSystemGetDriverVersion = lambda: '580.1'\n")
    run = run_plan(lambda: plan, RunOptions(), RunSteps()).run
    (found,) = run.cases
    assert (found.status, found.device, found.device_count) == ("passed", H100, 4)
    assert (found.details["driver"], found.details["cuda"]) == ("580.1", "12.8")
    assert (run.environment.driver, run.environment.devices[0].model) == ("580.1", H100)
    log = Path(os.environ["NIGHTBENCH_HOME"], "runs", run.id, found.attempts[0].log).read_text()
    assert found.attempts[0].telemetry.power_limit_w == 4 * 700
    assert sorted(log.splitlines()) == [f"{node} sees 0,1 took 1 ms" for node in ("n1", "n2")]

    (tmp_path / "sitecustomize.py").unlink()  # the same request now gives nodes with no GPU
    lost = run_one(tmp_path, entry, require_gpu=True)
    assert lost.status == "error" and f"was planned for 4 x {H100}" in lost.reason


def test_a_stranger_on_a_nodes_gpu_is_named_and_the_jobs_own_task_is_not(
    cluster, tmp_path, monkeypatch
):
    if not sees_host_pids():
        pytest.skip("a driver's process ids mean nothing in a container")
    (tmp_path / "sitecustomize.py").write_text(GPU_NODES + ON_THE_GPUS.format(tmp_path))
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{ROOT}")
    code = "env -i sh -c 'echo $$ > $0.pid; sleep 1' $(hostname); echo took 1 ms"
    (tmp_path / "n2-stranger.pid").write_text(str(os.getpid()))
    found = run_one(tmp_path, case(code, nodes=2, args=["--gres=gpu:2"]))
    (words,) = disturbances(found.attempts[0].telemetry, [])
    assert words.startswith(f"process {os.getpid()} (")
    assert words.endswith(") of n2 was on this GPU")


def test_a_busy_stranger_on_a_node_is_named_and_the_jobs_own_work_is_not(cluster, tmp_path):
    work = f"timeout 1.5 {sys.executable} -c 'while 1: pass' own; echo took 1 ms"
    with subprocess.Popen([sys.executable, "-c", "while 1: pass"]) as hog:
        try:
            read = run_one(tmp_path, case(work)).attempts[0].telemetry
        finally:
            hog.kill()
    assert (hog.pid, "n1") in [(each.pid, each.node) for each in read.neighbours]
    assert not any(each.command.endswith("own") for each in read.neighbours if each.command)
    assert read.foreign_cores >= 0.2


@pytest.mark.parametrize("why", ["off", "old", "broken"])
def test_a_case_runs_though_its_nodes_are_not_watched(cluster, tmp_path, monkeypatch, why):
    if why == "off":
        monkeypatch.setenv("NIGHTBENCH_WATCH", "off")
    else:
        trap = {
            "old": "--version) echo slurm 21.08.8; exit",
            "broken": "*.watch*) echo telemetry: {; exit 1",
        }
        script = f'#!/bin/sh\ncase "$*" in {trap[why]};; esac\nexec {shutil.which("srun")} "$@"\n'
        (tmp_path / "srun").write_text(script)
        (tmp_path / "srun").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    found = run_one(tmp_path, case("sleep 0.6; echo took 1 ms"))
    assert (found.status, found.attempts[0].telemetry) == ("passed", None)


@pytest.mark.parametrize(
    ("slurm", "words"),
    [
        ({"args": ["--partition=nowhere"]}, "invalid partition specified: nowhere"),
        ({"args": ["--gres=gpu:9"]}, "Requested node configuration is not available"),
        ({"args": ["--no-such-option"]}, "unrecognized option"),
        ({"nodes": 3}, "Slurm refuses a job with --nodes=3"),
    ],
)
def test_a_job_that_can_never_run_is_refused_before_anything_runs(cluster, tmp_path, slurm, words):
    config = commands(tmp_path, {"name": "here", "run": ["true"]}, case("true", **slurm))
    with pytest.raises(InputError, match=words):
        make_plan(config)
    assert any(words in warning for warning in make_plan(config, to_run=False).warnings)
    assert len(make_plan(config, only="here").cases) == 1


def test_a_full_queue_has_a_limit_of_its_own_and_is_not_run_time(cluster, tmp_path):
    with other_job(cluster):
        unseen = run_one(tmp_path, case("true", queue_wait=0.5))
    assert (unseen.status, unseen.device) == ("error", None)
    assert "waited 0.5 s in Slurm's queue, where job" in unseen.reason

    config, told = commands(tmp_path, case("echo took 1 ms", timeout=2)), []
    plan = make_plan(config)
    with ThreadPoolExecutor() as threads, other_job(cluster):
        night = threads.submit(run_plan, lambda: plan, RunOptions(), RunSteps(), [told.append])
        wait_until(lambda: any("is pending" in news.text for news in told))
    (attempt,) = night.result().run.cases[0].attempts
    assert attempt.status == "passed" and attempt.queued > 2 > attempt.seconds


def test_a_time_out_ends_the_tasks_and_the_job(cluster, tmp_path):
    found = run_one(tmp_path, case(f"trap '' TERM; {STALLS_ONCE}", timeout=3, nodes=2))
    assert found.status == "timeout"
    tasks = tasks_in(tmp_path, 2)
    wait_until(lambda: not any(map(is_alive, tasks)), 20)


@pytest.mark.parametrize("how", ["interrupt", "kill", "kill salloc too", "kill while queued"])
def test_a_run_that_is_ended_leaves_no_job(cluster, cli, tmp_path, how):
    config = commands(tmp_path, case(STALLS_ONCE))
    if how == "kill while queued":
        with other_job(cluster):
            process = cli.start("case", config, "job")
            wait_until(lambda: cluster.jobs("PENDING"))
            process.kill()
            wait_until(lambda: not cluster.jobs("PENDING"), 20)
        return
    process = cli.start("case", config, "job")
    (task,) = tasks_in(tmp_path)
    clients = [p for p in psutil.Process(process.pid).children(True) if p.name()[0] == "s"]
    process.send_signal(signal.SIGINT if how == "interrupt" else signal.SIGSTOP)
    for client in clients if how == "kill salloc too" else ():
        client.kill()
    if how != "interrupt":
        process.kill()
    wait_until(lambda: not cluster.jobs() and not is_alive(task), 30)


def test_a_cancelled_flow_leaves_no_job(cluster, cli, prefect, tmp_path):
    process = cli.start("run", commands(tmp_path, case(STALLS_ONCE)))
    (task,) = tasks_in(tmp_path)
    process.terminate()  # as Prefect's worker cancels a flow
    process.wait(60)
    wait_until(lambda: not cluster.jobs() and not is_alive(task), 30)


def test_a_dead_node_and_pre_emption_are_retried_and_a_cancel_is_not(cluster, cli, prefect):
    def entry(name):  # what it prints before it is cut off, and its exit with 0, must not count
        (cli.folder / name).mkdir()
        code = (
            f"cd {name}; test -e go || echo took 9 ms; trap 'exit 0' TERM; ({STALLS_ONCE}) & wait"
        )
        return case(code, name)

    def stalled(name):
        tasks_in(cli.folder / name)
        (cli.folder / name / "go").touch()
        return next((cli.folder / name).glob("n?.pid")).stem

    names = ("node", "urgent", "cancel")
    process = cli.start("run", commands(cli.folder, *map(entry, names)), "--json")
    node = stalled("node")
    cluster.kill_node(node)
    try:
        stalled("urgent")
    finally:
        cluster.start_node(node)
        cluster("scontrol", "update", f"NodeName={node}", "State=RESUME")
    with other_job(cluster, "--partition=urgent"):
        pass
    stalled("cancel")
    cluster("scancel", *cluster.jobs())

    dead, urgent, cancelled = cli.finish(process).json["cases"]
    for found, words in ((dead, "a node of Slurm job"), (urgent, "was pre-empted")):
        first, second = found["attempts"]
        assert first["status"] == "error" and words in first["reason"]
        assert found["flaky"] and found["measurements"][0]["samples"] == [1]
        assert first["slurm_job"] != second["slurm_job"]
    assert dead["details"]["nodes"] != node
    assert len(cancelled["attempts"]) == 1 and "was cancelled" in cancelled["reason"]


@pytest.mark.parametrize("how", ["was cancelled", "was pre-empted"])
def test_a_job_is_known_to_have_ended_in_the_same_way_during_its_epilog(cluster, tmp_path, how):
    with held_job(SlurmSettings(), None, tmp_path, Event(), print) as job, ExitStack() as other:
        assert job.interruption() is None
        with cluster.slow_epilog():
            if how == "was cancelled":
                cluster("scancel", job.id)
            else:
                urgent = ["--partition=urgent", "--nodes=2", "--exclusive"]
                other.enter_context(cluster.serve("other", "salloc", *urgent, "true"))
            wait_until(lambda: job.id in cluster.jobs("COMPLETING"))
            during = job.interruption()
        wait_until(lambda: job.id not in cluster.jobs("COMPLETING"))
        expected = Interruption(f"Slurm job {job.id} {how}", transient=how != "was cancelled")
        assert during == job.interruption() == expected


def test_ab_keeps_both_sides_in_one_job_and_blames_neither_for_its_loss(cluster, tmp_path):
    code = """
        echo $SLURM_JOB_ID >> jobs
        test $(wc -l < jobs) = 4 && echo $$ > $(hostname).pid && exec sleep 600
        case "$PATH" in */b/bin:*) echo took 2 ms;; *) echo took 1 ms;; esac
    """
    (tmp_path / "b").mkdir()
    plan = make_plan(commands(tmp_path, case(code)))
    with ThreadPoolExecutor() as threads:
        made = threads.submit(run_ab, plan, tmp_path, tmp_path / "b", AbOptions(), RunSteps())
        tasks_in(tmp_path)
        with other_job(cluster, "--partition=urgent"):
            pass
    (series,), (found,) = made.result().series, made.result().cases
    assert (series.state, series.pairs, found.a.crashes, found.b.crashes) == ("worse", 6, 0, 0)
    jobs = (tmp_path / "jobs").read_text().split()
    assert [jobs.count(job) for job in dict.fromkeys(jobs)] == [2, 2, 10]  # the first pair is apart


def test_a_worker_inside_a_job_stays_within_it_and_leaves_no_step(cluster, tmp_path):
    cases = [
        case("echo $(hostname) in $SLURM_JOB_ID took 1 ms", "both", nodes=2, args=["-p", "main"]),
        case(f"trap '' TERM; {STALLS_ONCE}", "hangs", timeout=2),
        case("true", "large", nodes=3),
    ]
    config = commands(tmp_path, *cases)
    script = """
        for name in both hangs large; do "$0" -m nightbench case "$1" $name; done
        echo job $SLURM_JOB_ID of $(squeue --noheader --format=%i)
        sleep 1; echo steps $(squeue --noheader --steps --format=%j)
    """
    worker = ["srun", "--nodes=1", "--ntasks=1", "sh", "-c", script, sys.executable, config]
    argv = [*cluster.prefix, "salloc", "--nodes=2", *worker]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=300)
    _, job, _, *listed = done.stdout.splitlines()[-2].split()
    assert listed == [job] and done.stdout.splitlines()[-1] == "steps sh", done.stderr
    assert all(f"{node} in {job} took" in done.stderr for node in ("n1", "n2")), done.stdout
    assert "still running after 2 s" in done.stdout and not is_alive(*tasks_in(tmp_path))
    assert f"asks for 3 nodes, but this run is inside Slurm job {job}" in done.stderr


def test_several_cases_can_be_in_the_queue_at_once(cluster, tmp_path):
    meet = "touch {0}; until test -e {1}; do sleep 0.1; done; echo took 1 ms"
    cases = [case(meet.format(*pair), pair[0], timeout=30, jobs=2) for pair in ("ab", "ba")]
    plan = make_plan(commands(tmp_path, *cases))
    assert run_plan(lambda: plan, RunOptions(), RunSteps()).run.status == "passed"


def test_each_task_runs_in_the_image_after_a_build_in_it(cluster, apptainer, tmp_path):
    entry = case("echo $(cat built) on $(hostname) with $SLURM_PROCID took 1 ms", nodes=2)
    entry |= {"container": apptainer(), "build": {"run": ["cp", "/etc/edition", "built"]}}
    found = run_one(tmp_path, entry)
    assert found.status == "passed", found.reason
    lines = sorted(log_of(tmp_path, found.attempts[0]).splitlines())
    assert lines == [f"first on n{n + 1} with {n} took 1 ms" for n in range(2)]


def test_a_python_that_only_an_image_on_a_node_has(cluster, apptainer, tmp_path, tmp_path_factory):
    python = make_environment(tmp_path_factory.mktemp("theirs"), "torch", "numpy")
    guard = "import os; 'SLURMD_NODENAME' in os.environ or os._exit(9)"
    (site_packages(python.parents[1]) / "on_a_node.pth").write_text(guard)
    # The image is all but empty, so it borrows what the environment's links lead to.
    borrowed = [sys.base_prefix, sysconfig.get_path("purelib"), "/usr/lib", *Path("/").glob("lib*")]
    image = apptainer() | {"mounts": list(map(str, borrowed))}
    image["args"].append(f"--bind={python.parents[1]}:/theirs")
    suite = {"cases": ["64"], "iterations": 3, "backend": "torch", "python": "/theirs/bin/python"}
    (found,) = run_cases(tmp_path, {"fft": suite | {"container": image, "slurm": {"nodes": 1}}})
    assert found.status == "passed", found.reason
    assert found.details["torch"] == metadata.version("torch")
