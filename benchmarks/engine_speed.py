"""The engine's speed on a CPU, as a ratio to CTranslate2 float32 on the same threads.

    python benchmarks/engine_speed.py [--model NAME] [--rounds N] [--requests N] [--keep DIR]
                                      [--prompts FILE]

The contenders take turns, and swap places each round. Every output of every round is compared
with transformers'; a single wrong token of ours makes the exit status 1.
"""

import argparse
import hashlib
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import engine_contenders as contenders
from prettytable import PrettyTable

from nightbench.encdec.identity import KERNEL_SOURCES

HERE = Path(__file__).parent
BEAMS = (1, 2)
SETTLE = 0.05  # seconds for the other contender's threads to stop spinning


@dataclass
class Tally:
    exact: int  # the fewest outputs of a round that were transformers'
    tokens: int = 0
    others: float = 0  # CPU seconds that went to other programs meanwhile
    times: list = field(default_factory=list)


def process():
    return ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn"))


def prepared(model, folder, prompts):
    texts = prompts.read_text().splitlines()
    saved = folder / f"reference-{hashlib.sha256(prompts.read_bytes()).hexdigest()[:12]}.json"
    if not saved.exists():
        with process() as pool:
            reference = pool.submit(contenders.prepare, model, folder, texts, BEAMS).result()
        saved.write_text(json.dumps(reference))
    inputs, expected = json.loads(saved.read_text())
    return inputs, {int(beam): outputs for beam, outputs in expected.items()}


def race(pools, inputs, beam, expected, rounds):
    entries = [(pool, Tally(len(inputs))) for pool in pools]
    for turn in range(rounds + 1):
        for pool, tally in entries[:: -1 if turn % 2 else 1]:
            time.sleep(SETTLE)
            seconds, outputs, others = pool.submit(contenders.timed, inputs, beam).result()
            matches = sum(a == b for a, b in zip(outputs, expected, strict=True))
            tally.exact, tally.tokens = min(tally.exact, matches), sum(map(len, outputs))
            if turn:  # the first round warms up
                tally.times.append(seconds)
                tally.others += others
    return [tally for _, tally in entries]


def summary(count, beam, ours, peer):
    ratios = [theirs / own for own, theirs in zip(ours.times, peer.times, strict=True)]
    load = (ours.others + peer.others) / sum(ours.times + peer.times)
    return {
        "requests": count,
        "beam": beam,
        "ratio": f"{statistics.median(ratios):.2f}",
        "range": f"{min(ratios):.2f} to {max(ratios):.2f}",
        "ms": " / ".join(f"{1000 * statistics.median(t.times):.0f}" for t in (ours, peer)),
        "tokens": f"{ours.tokens} / {peer.tokens}",
        "exact": f"{ours.exact} / {peer.exact}",
        "other load, cores": f"{max(load, 0):.2f}",
    }


def bandwidth(pool, ids, folder, threads):
    """How near one request's step comes to a loop that does nothing but read as many bytes."""
    program = folder / "bandwidth"
    source = HERE / "engine_bandwidth.c"
    subprocess.run(["cc", "-O2", "-fopenmp", source, "-o", program], check=True)
    sizes, stored = pool.submit(contenders.step_bytes).result()
    print(f"Arithmetic in float32; the decoder's matrices are stored, exactly, in {stored}")
    for beam, size in sizes.items():
        steps = [pool.submit(contenders.step_seconds, ids, beam).result() for _ in range(5)]
        limit = float(subprocess.check_output([program, str(size), str(threads)]))
        print(
            f"1 request, beam {beam}: a step reads at least {size / 1e6:.0f} MB in "
            f"{1000 * min(steps):.2f} ms, {size / min(steps) / limit:.0%} of the limit of "
            f"{limit / 1e9:.1f} GB/s"
        )


def arithmetic(pool, races, folder, threads):
    """How near each batch comes to a loop that does nothing but as many multiply-adds."""
    program, source = folder / "arithmetic", HERE / "engine_arithmetic.c"
    flags = ["-O2", "-fopenmp", "-march=native", "--param=avoid-fma-max-bits=0"]
    subprocess.run(["cc", *flags, f"-I{KERNEL_SOURCES}", source, "-o", program], check=True)
    peaks = list(map(float, subprocess.check_output([program, str(threads)]).split()))
    print("Peak multiply-adds a second, float32 and int16:", *(f"{p / 1e9:.1f} G" for p in peaks))
    for inputs, beam, tallies in races:
        counts = pool.submit(contenders.multiply_adds, inputs, beam).result()
        floor = sum(count / peak for count, peak in zip(counts, peaks, strict=False))
        ours, peer = (min(tally.times) for tally in tallies)
        print(
            f"{len(inputs)} requests, beam {beam}: {sum(counts) / 1e9:.1f} G multiply-adds take at "
            f"least {1000 * floor:.0f} ms, {floor / ours:.0%} of our best time; with nothing else "
            f"to do, the ratio would be {peer / floor:.2f}"
        )


def compare(arguments, folder):
    model, threads = arguments.model, arguments.threads
    inputs, expected = prepared(model, folder, arguments.prompts)
    if not arguments.rounds:
        return True
    rows, batches, all_exact = [], [], True
    with process() as ours, process() as peer:
        opening = ours.submit(contenders.open_nightbench, model, folder, threads, arguments.kernel)
        version = peer.submit(contenders.open_ctranslate2, folder, threads).result()
        kernel = opening.result()
        print(f"{model} on {threads} threads: {kernel} / CTranslate2 {version} float32")
        for count in arguments.requests:
            for beam in arguments.beams:
                work = (inputs[:count], beam, expected[beam][:count], arguments.rounds)
                tallies = race((ours, peer), *work)
                rows.append(summary(count, beam, *tallies))
                batches += [(inputs[:count], beam, tallies)] if count > 1 else []
                all_exact &= tallies[0].exact == count
        table = PrettyTable(list(rows[0]))
        table.add_rows([list(row.values()) for row in rows])
        print(table, flush=True)
        if kernel != "torch" and batches:
            arithmetic(ours, batches, folder, threads)
        if kernel != "torch" and 1 in arguments.requests:
            bandwidth(ours, inputs[0], folder, threads)
    return all_exact


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--rounds", type=int, default=7, help="0 only prepares the --keep folder")
    parser.add_argument("--requests", type=int, nargs="+", choices=(1, 8, 32), default=(1, 32))
    parser.add_argument("--beams", type=int, nargs="+", choices=BEAMS, default=BEAMS)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--kernel", choices=["auto", "torch"], default="auto")
    parser.add_argument(
        "--prompts", type=Path, default=HERE / "engine_prompts.txt", help="32 lines"
    )
    parser.add_argument("--keep", type=Path, help="keep engines and references here, to reuse")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)) / arguments.model.replace("/", "--")
        return 0 if compare(arguments, folder) else 1


if __name__ == "__main__":
    sys.exit(main())
