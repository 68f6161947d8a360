"""The executor's torch path on a GPU, with and without graphs, beside transformers' `generate`.

The model has the shape of t5-small and seeded weights, and every request has the same length.
"""

import argparse
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch
from common import interleaved

from nightbench import encdec
from nightbench.workloads.device import synchronizer
from nightbench.workloads.generation import NEW_TOKENS, seeded_load, seeded_model
from nightbench.workloads.timing import time_call

LOADS = [(1, 1), (32, 1), (32, 2)]  # requests, beams


def compare(model, executors, count, beams, rounds):
    requests, peer = seeded_load(model, count, beams)
    calls = {"generate": peer}
    calls |= {name: partial(each.generate, requests) for name, each in executors.items()}
    timed = {n: partial(time_call, call, synchronizer(model.device)) for n, call in calls.items()}
    interleaved(timed, 2)  # captures and checks the graphs
    seconds = interleaved(timed, rounds)
    cells = [
        f"{name} {count * NEW_TOKENS / taken:6.0f} tokens/s ({seconds['generate'] / taken:4.1f}x)"
        for name, taken in seconds.items()
    ]
    print(f"{model.dtype}, {count:2} requests, {beams} beams:", "  ".join(cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--dtype", nargs="+", default=["float32", "float16"], choices=encdec.DTYPES)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    model = seeded_model()
    with tempfile.TemporaryDirectory() as scratch:
        model.save_pretrained(source := Path(scratch, "model"))
        for dtype in arguments.dtype:
            engine = encdec.build_engine(
                source, Path(scratch, dtype), encdec.BuildOptions(dtype=dtype)
            )
            model.to(arguments.device, getattr(torch, dtype))
            config = partial(encdec.ExecutorConfig, device=arguments.device, kernel="torch")
            with ExitStack() as stack:
                executors = {
                    name: stack.enter_context(
                        encdec.Executor(engine.folder, config(cuda_graphs=on))
                    )
                    for name, on in (("plain", False), ("graphs", True))
                }
                for count, beams in LOADS:
                    compare(model, executors, count, beams, arguments.rounds)
                print("graphs:", executors["graphs"].graph_reason or "replayed")


if __name__ == "__main__":
    main()
