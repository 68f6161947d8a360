"""The cost of one more trivial case through Prefect, beside ReFrame's, and how a run grows.

    python benchmarks/case_cost.py [--reframe PATH] [--rounds 3] [--growth]

ReFrame comes from `pip install reframe-hpc`, in any environment.
"""

import argparse
import json
import shutil
from functools import partial
from pathlib import Path

from common import NIGHTBENCH, interleaved, run, scratch_home

CASES = 300

REFRAME_TEST = """
import reframe as rfm
import reframe.utility.sanity as sn

@rfm.simple_test
class Trivial(rfm.RunOnlyRegressionTest):
    n = parameter(range({count}))
    valid_systems = ["*"]
    valid_prog_environs = ["*"]
    executable = "echo"
    executable_opts = ["took", "1", "ms"]

    @sanity_function
    def printed(self):
        return sn.assert_found("took", self.stdout)

    @performance_function("ms")
    def time(self):
        return sn.extractsingle(r"took (\\S+) ms", self.stdout, 1, float)
"""


def nightbench(folder: Path, count: int) -> tuple[float, float]:
    case = {
        "name": "trivial",
        "run": ["echo", "took 1 ms"],
        "matrix": {"n": list(range(count))},
        "metrics": [{"name": "time", "regex": r"took (\S+) ms", "unit": "ms", "better": "lower"}],
    }
    (folder / "cases.json").write_text(json.dumps({"suites": {"command": {"cases": [case]}}}))
    return run([*NIGHTBENCH, "run", "cases.json"], folder)


def reframe(program: str, folder: Path, count: int) -> tuple[float, float]:
    (folder / "trivial.py").write_text(REFRAME_TEST.format(count=count))
    return run(["env", f"HOME={folder}", program, "-c", "trivial.py", "--run"], folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reframe", default=shutil.which("reframe"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--growth", action="store_true", help="time 30, 300 and 3,000 cases instead"
    )
    args = parser.parse_args()

    with scratch_home() as folder:
        nightbench(folder, 1)  # creates Prefect's database
        if args.growth:
            for count in (CASES // 10, CASES, CASES * 10):
                seconds, megabytes = nightbench(folder, count)
                print(f"{count:5} cases: {seconds:6.1f} s, {megabytes:4.0f} MB")
            return
        tools = {"nightbench": partial(nightbench, folder)}
        if args.reframe:
            tools["ReFrame"] = partial(reframe, args.reframe, folder)
        costs = interleaved(
            {
                name: lambda tool=tool: (tool(CASES + 1)[0] - tool(1)[0]) / CASES
                for name, tool in tools.items()
            },
            args.rounds,
        )
    for name, cost in costs.items():
        print(f"{name:10} {1e3 * cost:6.1f} ms a case, {cost / costs['nightbench']:.2f} times ours")


if __name__ == "__main__":
    main()
