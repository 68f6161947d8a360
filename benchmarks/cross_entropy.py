"""Peak memory and time of nightbench's losses against PyTorch's, forward and backward, on a CPU.

Each method runs in a process of its own. Memory is the rise in the peak resident set over the first
full-size call, as Linux reports it, so it includes the gradients and the maths library's buffers.
Time is the fastest of the calls. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

TOKENS, CLASSES, WIDTH = 2048, 32_000, 512
GROUPS = {"chunked": ["cross_entropy", "chunked"], "fused": ["linear", "torch_fused", "fused"]}
LABELS = {
    "cross_entropy": "F.cross_entropy",
    "chunked": "chunked_cross_entropy",
    "linear": "F.linear, F.cross_entropy",
    "torch_fused": "F.linear_cross_entropy",
    "fused": "linear_cross_entropy",
}
LESS_MEMORY = {"chunked": {"float32": 2.9, "bfloat16": 5.5}, "fused": {"float32": 7, "bfloat16": 7}}
LEAST_SPEED = 0.9
# glibc then keeps what is freed, as a GPU's allocator does, and page faults leave the timings.
KEEP_FREED = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}


def make_step(method, dtype_name, tokens, classes):
    import torch
    import torch.nn.functional as F

    from nightbench.loss import chunked_cross_entropy, linear_cross_entropy

    torch.manual_seed(0)
    targets = torch.randint(classes, (tokens,))
    if method in GROUPS["chunked"]:
        inputs = [torch.randn(tokens, classes)]
    else:
        inputs = [torch.randn(tokens, WIDTH), torch.randn(classes, WIDTH) / WIDTH**0.5]
    inputs = [tensor.to(getattr(torch, dtype_name)).requires_grad_() for tensor in inputs]
    loss = {
        "cross_entropy": lambda logits: F.cross_entropy(logits.float(), targets),
        "chunked": lambda logits: chunked_cross_entropy(logits, targets),
        "linear": lambda *layer: F.cross_entropy(F.linear(*layer).float(), targets),
        "torch_fused": lambda *layer: F.linear_cross_entropy(
            *layer, targets, options=torch.nn.LinearCrossEntropyOptions()
        ),
        "fused": lambda *layer: linear_cross_entropy(*layer, targets),
    }[method]

    def step():
        value = loss(*inputs)
        torch.autograd.grad(value, inputs)
        return value.item()

    return step


def resident_mib(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(method, dtype, seconds):
    make_step(method, dtype, 64, 1024)()  # loads the code and starts the threads
    step = make_step(method, dtype, TOKENS, CLASSES)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, times, peak = resident_mib("VmRSS"), [], None
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        loss = step()
        times.append(time.perf_counter() - start)
        peak = peak or resident_mib("VmHWM") - before
    return {"mib": peak, "seconds": min(times), "loss": loss}


def in_child(method, dtype, arguments):
    command = [sys.executable, __file__, "--child", method, "--dtype", dtype]
    command += ["--seconds", str(arguments.seconds)]
    environment = os.environ | (KEEP_FREED if arguments.keep_freed else {})
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def compare(group, dtype, arguments):
    """Print a group's rows, and return the targets that it misses."""
    results = {}
    for method in GROUPS[group]:
        result = results[method] = in_child(method, dtype, arguments)
        plain = results[GROUPS[group][0]]
        less, speed = plain["mib"] / result["mib"], plain["seconds"] / result["seconds"]
        memory = "" if arguments.keep_freed else f"{result['mib']:6.1f} MiB {less:5.2f}x less  "
        print(
            f"{LABELS[method]:26} {dtype:9} {memory}{result['seconds']:7.3f} s {speed:6.2f}x speed"
            f"  loss {result['loss']:.5f}",
            flush=True,
        )
    targets = {
        "the same loss": abs(result["loss"] / plain["loss"] - 1) < 1e-4,
        f"{LEAST_SPEED}x the speed": speed >= LEAST_SPEED,
    }
    if not arguments.keep_freed:
        targets[f"{LESS_MEMORY[group][dtype]}x less memory"] = less >= LESS_MEMORY[group][dtype]
        targets["the least memory"] = result["mib"] == min(r["mib"] for r in results.values())
    return [f"{LABELS[group]}, {dtype}: {name}" for name, met in targets.items() if not met]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loss", nargs="+", choices=GROUPS, default=list(GROUPS))
    dtypes = ["float32", "bfloat16"]
    parser.add_argument("--dtype", nargs="+", choices=dtypes, default=dtypes)
    parser.add_argument("--seconds", type=float, default=6, help="how long to repeat each method")
    parser.add_argument("--keep-freed", action="store_true", help="time with a caching allocator")
    parser.add_argument("--child", choices=LABELS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        print(json.dumps(measure(arguments.child, arguments.dtype[0], arguments.seconds)))
        return 0
    print(f"{TOKENS} tokens, {CLASSES} classes, hidden size {WIDTH}")
    missed = []
    for group in arguments.loss:
        for dtype in arguments.dtype:
            missed += compare(group, dtype, arguments)
    print("\n".join(f"MISSED {target}" for target in missed) or "Every target is met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
