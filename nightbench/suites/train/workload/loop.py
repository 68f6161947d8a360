"""Trains a model for some steps, alone or as one of torchrun's ranks."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from itertools import islice

import torch
import torch.distributed as dist
from torch import Tensor, nn

from nightbench.errors import NightbenchError
from nightbench.flops import Steps
from nightbench.suites.train.checks import loss_checks, step_measurements
from nightbench.suites.train.specs import ModelSpec
from nightbench.suites.train.workload.model import Decoder, initialize
from nightbench.util.memory import peak_resident_bytes
from nightbench.util.text import MIB
from nightbench.workloads.device import open_device, synchronizer
from nightbench.workloads.plain import PlainCheck, PlainOutcome
from nightbench.workloads.result import report
from nightbench.workloads.timing import HOST_CLOCK, time_call

# Batches differ by less than this, so a model that learns nothing cannot pass by luck.
LEAST_FALL = 0.02
_WORDS = 64  # few enough to be learnt in a few steps, whatever the vocabulary


def batches(spec: ModelSpec, rank: int, device: torch.device) -> Iterator[Tensor]:
    """Endless text [sequences, seq + 1], in which each token is a function of the one before."""
    generator = torch.Generator().manual_seed(0)
    words = torch.randperm(spec.job.shape.vocab, generator=generator)[:_WORDS]
    while True:
        starts = torch.randint(len(words), (spec.job.batch, 1), generator=generator)
        places = starts.chunk(spec.ranks)[rank] + torch.arange(spec.job.seq + 1)
        yield words[places % len(words)].to(device)


def build(spec: ModelSpec, rank: int, device: torch.device) -> nn.Module:
    # Built without memory first, since only its shards may fit a device.
    with torch.device("meta"):
        model = Decoder(spec.job.shape, spec.loss)
    if spec.shard:
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

        mesh = init_device_mesh(device.type, (spec.ranks,))
        policy = MixedPrecisionPolicy()
        if spec.gathers_bfloat16:
            # A block's inputs include the rotary angles, which bfloat16 is too coarse for.
            policy = MixedPrecisionPolicy(torch.bfloat16, torch.float32, cast_forward_inputs=False)
        for part in (*model.blocks, model):
            fully_shard(part, mesh=mesh, mp_policy=policy)
    model.to_empty(device=device)
    torch.manual_seed(rank if spec.shard else 0)
    for parameter in model.parameters():
        initialize(parameter.detach().to_local() if spec.shard else parameter)  # type: ignore[attr-defined]
    if spec.ranks > 1 and not spec.shard:
        return nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    return model


def take_step(
    model: nn.Module, optimizer: torch.optim.Optimizer, precision: str | None, text: Tensor
) -> Tensor:
    """Learn from one batch, and return its loss without waiting for the device."""
    with torch.autocast(text.device.type, torch.bfloat16, enabled=precision == "bf16"):
        loss: Tensor = model(text[:, :-1], text[:, 1:])
    torch.autograd.backward(loss)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    return loss.detach()


def train(spec: ModelSpec, rank: int, device: torch.device) -> PlainOutcome:
    torch.set_float32_matmul_precision("high" if spec.precision == "tf32" else "highest")
    model = build(spec, rank, device)
    optimizer = torch.optim.AdamW(model.parameters(), spec.learning_rate, fused=True)
    losses: list[Tensor] = []

    def step(text: Tensor) -> None:
        losses.append(take_step(model, optimizer, spec.precision, text))

    times = []
    for text in islice(batches(spec, rank, device), spec.steps):
        times.append(time_call(partial(step, text), synchronizer(device)))
        if rank == 0:
            print(f"step {len(times)}: loss {losses[-1]:.4f} in {times[-1]:.4f} s", flush=True)

    steps = Steps(
        "nightbench",
        times=_of_all_ranks(times, device).amax(0).tolist(),  # a step ends with its slowest rank
        losses=_of_all_ranks([float(loss) for loss in losses], device).mean(0).tolist(),
        peak_memory_mib=float(_of_all_ranks([_peak_memory_mib(device)], device).max()),
    )
    checks = loss_checks(steps.losses, LEAST_FALL)
    if spec.ranks > 1 and not spec.shard and checks[0].passed:
        checks.append(_replicas_agree(model, device))
    details = {"library": f"torch {torch.__version__}", "steps": str(spec.steps)}
    details["timer"] = HOST_CLOCK  # launching kernels is part of what a step costs
    if spec.ranks > 1:
        details["ranks"] = f"{dist.get_world_size()} over {dist.get_backend()}"
    if device.type == "cpu":
        details["threads"] = str(torch.get_num_threads())
    return PlainOutcome(
        checks=checks, measurements=step_measurements(steps, spec.job), details=details
    )


def _of_all_ranks(values: list[float], device: torch.device) -> Tensor:
    """Every rank's values, as [ranks, len(values)]."""
    own = torch.tensor(values, dtype=torch.float64, device=device)
    if not dist.is_initialized():
        return own[None]
    rows = [torch.empty_like(own) for _ in range(dist.get_world_size())]
    dist.all_gather(rows, own)
    return torch.stack(rows)


def _replicas_agree(model: nn.Module, device: torch.device) -> PlainCheck:
    """The check that the ranks' weights are equal, which proves gradients were exchanged."""
    sums = [float(parameter.detach().sum(dtype=torch.float64)) for parameter in model.parameters()]
    ranks = _of_all_ranks(sums, device)
    same = torch.allclose(ranks, ranks[:1], rtol=1e-6, atol=1e-6)
    return PlainCheck.of(
        "the ranks hold the same weights", None if same else "the ranks' weights differ"
    )


def _peak_memory_mib(device: torch.device) -> float:
    if device.type != "cpu":
        return torch.cuda.max_memory_allocated(device) / MIB
    return peak_resident_bytes() / MIB


def _leave_group() -> None:
    """Part from the other ranks. Over gloo, this also ends the process."""
    backend = dist.get_backend()
    dist.barrier()
    dist.destroy_process_group()
    if backend == "gloo":
        # DDP and FSDP still hold the group, so its threads live on. One that frees a tensor
        # while Python finalizes aborts the process (PyTorch's issue 190489).
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def main() -> None:
    spec = ModelSpec.from_json(sys.argv[1])
    rank = int(os.environ["RANK"]) if spec.ranks > 1 else 0
    try:
        device = open_device(spec.device, int(os.environ["LOCAL_RANK"]) if spec.ranks > 1 else 0)
        if spec.ranks > 1:
            backend = "gloo" if device.type == "cpu" else "nccl"
            # On one host they meet in a file, so that no port is open to the network.
            meeting = f"file://{sys.argv[2]}" if sys.argv[2:] else "env://"
            dist.init_process_group(backend, meeting, world_size=spec.ranks, rank=rank)
        outcome = train(spec, rank, device)
    except (NightbenchError, torch.OutOfMemoryError) as error:
        # torchrun's own report would bury the cause. The exit code makes it end the other ranks.
        report(PlainOutcome(error=str(error).partition("\n")[0][:300]))
        sys.exit(1)
    if rank == 0:
        report(outcome)
    if spec.ranks > 1:
        _leave_group()


if __name__ == "__main__":
    main()
