import pytest

from nightbench.devices.peaks import find_peak, known_peaks
from nightbench.errors import InputError
from nightbench.pipeline.plan import make_plan
from tests.support import script, write_config


@pytest.mark.parametrize(
    ("name", "peak"),
    [
        ("NVIDIA H100 80GB HBM3", "H100 SXM"),
        ("NVIDIA A100-SXM4-80GB", "A100 SXM 80GB"),
        ("NVIDIA A100-PCIE-40GB", "A100 40GB"),
        ("NVIDIA H200 NVL", "H200 NVL"),
        ("NVIDIA GH200 480GB", "GH200"),
        ("NVIDIA GH200 144G HBM3e", "GH200 HBM3e"),
        ("NVIDIA B300 SXM6 AC", "B300 SXM"),
        ("Tesla T4", "T4"),
        ("AMD Instinct MI300X VF", "MI300X"),
        ("AMD Instinct MI308X", "MI308X"),
        ("NVIDIA T400", None),
        ("NVIDIA L40S-12Q", None),
        ("GRID A100-2-10C", None),
        ("NVIDIA H100 80GB HBM3 MIG 1g.10gb", None),
    ],
)
def test_only_a_known_and_whole_gpu_has_a_peak(name, peak):
    assert getattr(find_peak(name), "name", None) == peak


def test_each_peak_is_found_by_its_name_and_has_a_source():
    assert all(find_peak(peak.name) == peak and peak.source for peak in known_peaks())


def test_a_gpu_may_have_fp16_and_no_bf16():
    assert [find_peak("T4").tflops(precision) for precision in ("fp16", "bf16")] == [65, None]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_users_add_and_replace_peaks(tmp_path, monkeypatch, encoding):
    text = (
        "NVIDIA L40S-12Q: {fp32: 22.9, memory_tb_s: 0.86, bf16: 90}\r\n"
        "tesla t4: {fp32: 4, memory_tb_s: 0.3, source: at 585 MHz}\r\n"
    )
    (tmp_path / "peaks.yaml").write_text(text, encoding)
    monkeypatch.setenv("NIGHTBENCH_PEAKS", str(tmp_path / "peaks.yaml"))
    assert find_peak("NVIDIA L40S-12Q").tflops("fp16") == 90
    assert (find_peak("Tesla T4").source, find_peak("NVIDIA L40S").fp32) == ("at 585 MHz", 91.6)


@pytest.mark.parametrize(
    "text", ["X: {fp32: 0, memory_tb_s: 1}", "X: {fp32: 1}", "X: {fp33: 1}", "- X", None]
)
def test_a_bad_file_stops_a_run_before_it_measures(tmp_path, monkeypatch, text):
    if text:
        (tmp_path / "peaks.yaml").write_text(text)
    monkeypatch.setenv("NIGHTBENCH_PEAKS", str(tmp_path / "peaks.yaml"))
    with pytest.raises(InputError, match=r"peaks\.yaml"):
        make_plan(write_config(tmp_path, {"command": {"cases": [script("a", "")]}}))
