from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightbench.launchers.torchrun import Torchrun
from nightbench.process import Command, Finished, capture
from nightbench.suites.ending import Ending
from nightbench.suites.output import LOG_FILE, Output

RANKS = """
import os, sys, time
import torch.distributed as dist

rank = int(os.environ["RANK"])
dist.init_process_group("gloo", f"file://{os.getcwd()}/ranks", world_size=2, rank=rank)
if rank == 0:
    open("joined", "w").close()
else:
    while not os.path.exists("joined"):  # or rank 0 could fail as well, and at the same moment
        time.sleep(0.01)
    if sys.argv[1] == "abort":
        print("double free", flush=True)
        os.abort()
    raise RuntimeError("CUDA error: an illegal memory access\\nTry CUDA_LAUNCH_BLOCKING=1")
time.sleep(60)
"""


def crash(folder, text):
    (folder / LOG_FILE).write_text(text)
    return Output(folder, Finished(1)).crash()


def report(ranks, first=3):
    """What torchrun prints when rank `first` exits with 1, and it ends the others."""
    source = "W1231 08:59:54.169000 20 torch/distributed/elastic/multiprocessing/api.py:1028]"
    others = [rank for rank in range(ranks) if rank != first]

    def entry(rank, code):
        return (
            f"[{rank}]:\n  time      : 2026-12-31_08:59:54\n  host      : localhost\n"
            f"  rank      : {rank} (local_rank: {rank})\n  exitcode  : {code} (pid: {rank}) \n"
            "  error_file: <N/A>\n  traceback : <N/A>\n"
        )

    return (
        "".join(f"{source} Sending process {rank} closing signal SIGTERM\n" for rank in others)
        + f"{source} failed (exitcode: 1) local_rank: {first} (pid: 9) of binary: python\n"
        + f"ChildFailedError: \n{'=' * 60}\ntrain FAILED\n{'-' * 60}\nFailures:\n"
        + "".join(entry(rank, -15) for rank in others)
        + f"{'-' * 60}\nRoot Cause (first observed failure):\n{entry(first, 1)}{'=' * 60}\n"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("abort", "rank 1 was killed by SIGABRT: double free"),
        ("raise", "RuntimeError: CUDA error: an illegal memory access"),
    ],
)
def test_the_rank_that_failed_under_the_real_torchrun_is_named(tmp_path, fault, words):
    (tmp_path / "ranks_of_a_job.py").write_text(RANKS)
    ranks = Command.module("ranks_of_a_job", fault, env={"PYTHONPATH": str(tmp_path)})
    command = Torchrun(2, tmp_path, on_cpu=True).wrap(replace(ranks, cwd=tmp_path))
    finished, text = capture(command, timeout=120)
    assert finished.exit_code == 1, text
    outcome = crash(tmp_path, text)
    assert outcome.reason.startswith("exited with code 1: rank 1 "), text
    assert outcome.reason.endswith(words)
    assert outcome.transient


@pytest.mark.parametrize("ranks", [4, 72])
def test_a_long_report_does_not_hide_a_lack_of_memory(tmp_path, ranks):
    cause = "torch.OutOfMemoryError: CUDA out of memory"
    outcome = crash(tmp_path, f"[rank3]: {cause}\n{report(ranks)}")
    assert (outcome.fault, outcome.transient) == ("out_of_memory", False)
    assert outcome.reason.endswith(f"rank 3 exited with code 1: {cause}")


LOST = "[rank3]: KeyError: 'lr'\n[rank30]: RuntimeError: Connection closed by peer\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"no such file\n{'-' * 70}\n\n", "no such file"),
        ("=====\n", ""),
        (report(4), "rank 3 exited with code 1"),
        (f"ImportError: apex\n{report(4)}", "rank 3 exited with code 1: ImportError: apex"),
        (LOST + report(4), "rank 3 exited with code 1: KeyError: 'lr'"),
        (
            "double free\n[rank0]: RuntimeError: Connection closed by peer\n" + report(4),
            "rank 3 exited with code 1: double free",
        ),
        (
            LOST + "[rank3]:[W1231] destroy_process_group() was not called\n" + report(4),
            "rank 3 exited with code 1: KeyError: 'lr'",
        ),
        (report(4).replace("\n", "  \n") + " \n", "rank 3 exited with code 1"),
        (LOST + report(4) + report(4, first=0), "rank 3 exited with code 1: KeyError: 'lr'"),
        (
            LOST + report(4) + "srun: error: n1: task 0: Exited with exit code 1\n",
            "rank 3 exited with code 1: KeyError: 'lr'",
        ),
        (LOST + report(4) + "cp: no checkpoint\n", "cp: no checkpoint"),
        (LOST + report(4) + f"cp: no checkpoint\n{'=' * 60}\n", "cp: no checkpoint"),
    ],
)
def test_the_words_that_give_the_cause(text, words):
    assert Ending(text).words == words


@given(st.lists(st.sampled_from([*report(4).split("\n"), *LOST.split("\n"), "x" * 9000])))
def test_any_jumble_of_a_report_gives_one_short_line(lines):
    text = "\n".join(lines)
    ending = Ending(text)
    assert "\n" not in ending.words
    assert len(ending.words) < 350
    assert ending.tail.endswith(text[-8000:])
