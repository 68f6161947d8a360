"""Tensor parallelism over real processes and gloo."""

import json
import os
import shutil
import signal
import subprocess
import sys
from datetime import timedelta

import psutil
import pytest
import torch

from nightbench.encdec import Adapters, ExecutorError, Request
from nightbench.errors import InputError
from tests.support.environments import abort_if_gloo_outlives_python
from tests.support.models import TIMEOUT, prompts, tokens

pytestmark = pytest.mark.slow


def test_four_started_ranks_change_nothing_and_a_dead_one_is_an_error(zoo, start):
    adapters = Adapters(4, size=10)
    executor = start(zoo.engine("t5", tp_size=4, adapters=adapters))
    requests = [
        Request(ids, 6, 1 + index % 2, language=index, return_generation_logits=True)
        for index, ids in enumerate(prompts(4))
    ]
    split = executor.generate(requests, TIMEOUT)
    whole = start(zoo.engine("t5", adapters=adapters)).generate(requests, TIMEOUT)
    assert tokens(split) == tokens(whole)
    for ours, theirs in zip(split, whole, strict=True):
        torch.testing.assert_close(
            ours.generation_logits, theirs.generation_logits, atol=1e-4, rtol=1e-4
        )

    request_id = executor.enqueue(Request([3], 500, min_length=500, language=0, streaming=True))
    executor.await_responses(request_id, TIMEOUT)
    os.kill(executor.worker_pids[1], signal.SIGKILL)
    assert "rank 2 died of signal 9" in list(executor.stream(request_id, TIMEOUT))[-1].error
    with pytest.raises(ExecutorError, match="rank 2 died"):
        executor.enqueue(requests[0])
    executor.shutdown()
    assert not any(map(psutil.pid_exists, executor.worker_pids))


def test_a_frozen_rank_is_an_error(zoo, start):
    executor = start(zoo.engine("bart", tp_size=2), rank_timeout=TIMEOUT)
    # The ranks must also meet within this limit, so it is cut short only once they have.
    group = executor._runtime.group
    assert group._timeout == timedelta(seconds=TIMEOUT)
    group._timeout = timedelta(seconds=0.2)
    os.kill(executor.worker_pids[0], signal.SIGSTOP)
    with pytest.raises(ExecutorError, match="fell silent"):
        executor.generate([Request([3], 2)], TIMEOUT)
    executor.shutdown()
    assert not psutil.pid_exists(executor.worker_pids[0])


def test_another_ranks_corrupt_weights_are_named(zoo, start, tmp_path):
    folder = shutil.copytree(zoo.engine("bart", tp_size=2), tmp_path / "engine")
    (folder / "decoder/rank1.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match=r"rank1\.safetensors: corrupt"):
        start(folder)


def test_a_rank_that_dies_while_starting_is_an_error(zoo, start, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "no-such-codec")
    with pytest.raises(ExecutorError, match="rank 1 exited with status 1"):
        start(zoo.engine("bart", tp_size=2))


UNDER_TORCHRUN = """
import json, sys
from nightbench.encdec import Executor, ExecutorConfig, Request

for _ in range(2):  # a second executor must not trip over the first one's keys in the store
    with Executor(sys.argv[1], ExecutorConfig(device="cpu")) as executor:
        if executor.can_enqueue:
            results = executor.generate(Request(ids, 6, 2) for ids in json.loads(sys.argv[2]))
            print(json.dumps([result.token_ids for result in results]))
    assert not executor.worker_pids
"""


def test_ranks_under_torchrun(zoo, start, tmp_path, monkeypatch):
    abort_if_gloo_outlives_python(tmp_path / "site", monkeypatch)
    script = tmp_path / "script.py"
    script.write_text(UNDER_TORCHRUN)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [*launcher, *loopback, script, zoo.engine("bart", tp_size=2), json.dumps(prompts(3))],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    expected = tokens(start("bart").generate(Request(ids, 6, 2) for ids in prompts(3)))
    printed = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("[[")]
    assert printed == [expected, expected]


def test_the_launchers_size_must_be_the_engines(zoo, start, monkeypatch):
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "3")
    with pytest.raises(InputError, match="started 3 ranks, but the engine has 2"):
        start(zoo.engine("bart", tp_size=2))
