import json

import pytest

from nightbench.errors import InputError
from nightbench.importers.alignment import align
from nightbench.importers.formats import read_rows
from nightbench.importers.rows import Options
from nightbench.records.rows import row_of
from tests.support.importing import data_js, read, results, saved_otherwise, to_runs
from tests.support.nights import Nights, case


def run_of(name, time, **more):
    return {"name": name, "real_time": time, "cpu_time": time, "time_unit": "us", **more}


GOOGLE = {
    "context": {"date": "2025-02-03T23:30:00-02:00", "host_name": "node1"},
    "benchmarks": [
        run_of("BM_copy<int>/8", 1500.0, iterations=10),
        run_of("BM_bad", 0.0, error_occurred=True, error_message="no memory"),
    ],
}
HYPERFINE = {"results": [{"command": "sleep 1", "mean": 1.0, "times": [1.0], "exit_codes": [0]}]}
JUNIT = """<?xml version="1.0"?>
<testsuite name="s" timestamp="2025-02-04T01:00:00">
<testcase name="t"><failure/></testcase></testsuite>
"""


def test_a_tools_format_and_date_are_told_from_the_content(tmp_path):
    text = json.dumps(GOOGLE, indent=1)
    for spelling, content in {"plain": text, **saved_otherwise(text)}.items():
        [run] = read(tmp_path, content, notes=(notes := []))
        assert run.started.isoformat() == "2025-02-04T01:30:00+00:00", spelling
        assert run.environment.host == "node1"
        assert [each.status for each in run.cases] == ["passed", "failed"]
        assert "BM_bad failed" in notes[0]
    [run] = read(tmp_path, JUNIT)
    assert (f"{run.started:%F}", run.cases[0].status) == ("2025-02-04", "failed")


def test_a_tool_without_dates_takes_the_files_name(tmp_path):
    found = results(read(tmp_path, json.dumps(HYPERFINE), "2025-02-03.json"))
    assert found[0][:2] == ("2025-02-03", "imported/sleep_1")


def test_hyperfines_keys_may_come_in_any_order(tmp_path):
    turned = [{"exit_codes": [0], **dict(reversed(each.items()))} for each in HYPERFINE["results"]]
    found, usual = (
        results(read(tmp_path, json.dumps(document), "2025-02-03.json"))
        for document in ({"results": turned}, HYPERFINE)
    )
    assert found == usual


def test_a_cut_off_result_or_another_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"as google-benchmark: .*cut off"):
        read(tmp_path, json.dumps(GOOGLE)[:-30])
    with pytest.raises(InputError, match="as osu"):
        read(tmp_path, json.dumps(GOOGLE), format="osu")


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(GOOGLE),
        data_js({"G": [(0, [("BM_copy<int>/8", 1.5e6, "ns/iter")])]}, "googlecpp"),
    ],
    ids=["the tool's", "data.js"],
)
def test_like_files_results_under_the_rows_of_a_case(tmp_path, text):
    measured = read(tmp_path, json.dumps(GOOGLE))[0].cases[0].measurements
    rows = [
        row_of(case(f"command/{name}", 1), "BM_copy<int>/8", "passed", None).replace(
            measurements=measured
        )
        for name in ("fast", "slow")
    ]
    like = Nights().unjudged(*rows)
    (tmp_path / "old").write_text(text)
    old = read_rows(tmp_path / "old", Options(), [])
    with pytest.raises(InputError, match="--case"):
        list(align(old, like, Options(), []))
    [run] = to_runs(align(old, like, Options(case="slow"), []), Options())
    first, wanted = run.cases[0].measurements[0], measured[0]
    assert run.cases[0].id == rows[1].id
    assert (first.metric, first.unit) == (wanted.metric, wanted.unit)
    assert first.median == pytest.approx(wanted.median)


def test_a_configs_case_lends_its_format(tmp_path, cli):
    metric = {
        "name": "t",
        "unit": "ms",
        "better": "lower",
        "regex": r"(?P<row>\w+): (?P<value>\S+)",
    }
    entry = {"name": "bench", "run": ["true"], "format": "regex", "metrics": [metric]}
    (tmp_path / "c.yaml").write_text(json.dumps({"suites": {"command": {"cases": [entry]}}}))
    (tmp_path / "20250203.txt").write_text("copy: 1.5\nadd: 2.5\n")
    done = cli("import", "20250203.txt", "--config", "c.yaml", "--json")
    found = {s["case"]: s["nights"][0]["value"] for s in json.loads(done.out)["series"]}
    assert found == {"imported/copy": 1.5, "imported/add": 2.5}
