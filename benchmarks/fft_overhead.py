"""Whether the harness disturbs what it measures: its FFT medians beside a bare torch.fft loop's.

    python benchmarks/fft_overhead.py [--rounds 15]

Every figure comes from a fresh process. The harness's come from a whole `nightbench run`, with its
Prefect server beside it; the bare loops run between the runs, with nothing beside them.
"""

import argparse
import json
import subprocess
import sys
from statistics import median

from common import NIGHTBENCH, run, scratch_home

CASES = {"4096": (10, 4096), "256 256": (10, 256, 256), "128 128 128": (10, 128, 128, 128)}

BARE_LOOP = """
import statistics, sys, time, torch
device = "cuda" if torch.cuda.is_available() else "cpu"
wait = torch.cuda.synchronize if device == "cuda" else lambda: None
data = torch.randn(*map(int, sys.argv[1:]), dtype=torch.complex64, device=device)
axes, times, end = tuple(range(1, data.ndim)), [], time.perf_counter() + 1
while len(times) < 24 or time.perf_counter() < end:
    start = time.perf_counter()
    torch.fft.fftn(data, dim=axes)
    wait()
    times.append(time.perf_counter() - start)
print(1e3 * statistics.median(times[len(times) // 6 :]))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds

    ours: dict[str, list[float]] = {name: [] for name in CASES}
    bare: dict[str, list[float]] = {name: [] for name in CASES}
    with scratch_home() as folder:
        config = {"suites": {"fft": {"backend": "torch", "cases": list(CASES)}}}
        (folder / "fft.json").write_text(json.dumps(config))
        for _ in range(rounds):
            run([*NIGHTBENCH, "run", "fft.json", "--no-baseline"], folder)
            for case in json.loads(subprocess.check_output([*NIGHTBENCH, "report", "--json"]))[
                "cases"
            ]:
                ours[case["name"]].append(case["measurements"][0]["median"])
            for name, shape in CASES.items():
                argv = [sys.executable, "-c", BARE_LOOP, *map(str, shape)]
                bare[name].append(float(subprocess.check_output(argv)))
    for name in CASES:
        print(
            f"{name:12} harness {median(ours[name]):8.4g} ms, bare {median(bare[name]):8.4g} ms, "
            f"ratio {median(ours[name]) / median(bare[name]):.3f}; single processes: "
            f"harness {min(ours[name]):.4g} to {max(ours[name]):.4g}, "
            f"bare {min(bare[name]):.4g} to {max(bare[name]):.4g}"
        )


if __name__ == "__main__":
    main()
