"""Peak rates of known GPUs. An unknown GPU has none: nothing here guesses.

Every rate is dense, not sparse, and that of the matrix units where they are the faster.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from nightbench.config.settings import Settings
from nightbench.util.documents import load

_FILE_VARIABLE = "NIGHTBENCH_PEAKS"


@dataclass(frozen=True)
class Peak:
    name: str
    fp32: float  # TFLOP/s
    tf32: float | None
    bf16: float | None
    fp8: float | None
    memory_tb_s: float
    source: str
    fp16: float | None = None  # where it is not that of bf16

    def tflops(self, precision: str) -> float | None:
        """The peak TFLOP/s in fp32, tf32, bf16, fp16 or fp8; None if it is not known."""
        rates = {"fp32": self.fp32, "tf32": self.tf32, "fp8": self.fp8}
        return {**rates, "bf16": self.bf16, "fp16": self.fp16 or self.bf16}.get(precision)


_Rate = Annotated[float, Field(gt=0, lt=1e9)]


class PeakEntry(Settings):
    """A GPU in the user's own file of peaks."""

    fp32: _Rate
    memory_tb_s: _Rate
    tf32: _Rate | None = None
    bf16: _Rate | None = None
    fp16: _Rate | None = None
    fp8: _Rate | None = None
    source: str = ""


_STAS = "second-hand: github.com/stas00/ml-engineering, compute/accelerator"
_SPECS = "second-hand: github.com/winston-zhang-orz/gpu-specs"
_BLACKWELL = "second-hand: zdszero.github.io/Computer/Artificial_Intelligence/Hardware.html"
_B300 = "second-hand: glennklockwood.com/garden/processors/B300"
_NVL = "second-hand: quotations of nvidia.com's H100 and H200 pages, with sparse rates halved"
_A10G = (
    "second-hand: rounded up from rates measured in github.com/zzc0721/torch-performance-test-data"
    "/issues/126, with fp32 taken as tf32; memory from baseten.co's comparison with the A10"
)
_MI200 = "AMD: github.com/ROCm/ROCm, docs/conceptual/gpu-arch/mi250.md"
_MI300 = "AMD: github.com/ROCm/ROCm, docs/conceptual/gpu-arch/mi300.md"
_MI250X = f"derived, as 110 compute units to the MI250's 104, from {_MI200}"
_MI210 = f"derived, as one die of an MI250, from {_MI200}"
_MI300A = f"derived, as 228 compute units to the MI300X's 304, from {_MI300}"
_MI308X = (
    "second-hand and unverified: github.com/alibaba/atrex-kernel-agent, "
    "gpu-wiki/docs/hardware-specs/hardware_specs_mi308x.md"
)
_MI325X = f"derived, as an MI300X with other memory, from {_MI300} and {_STAS}"
_MI350X = f"derived, as an MI355X at 2.2 GHz and not 2.4, from {_STAS}"

# The words that a name must hold; the first match counts. Drivers name the SXM parts
# "H100 80GB HBM3", "H200" and "B200", and the GH200 with HBM3 after its processor's memory.
_PEAKS = (
    ("t4", Peak("T4", 8.1, None, None, None, 0.3, _SPECS, fp16=65)),
    ("l4", Peak("L4", 30.3, 60, 121, 242, 0.3, _SPECS)),
    ("l40s", Peak("L40S", 91.6, 183, 362, 733, 0.86, _STAS)),
    ("a10", Peak("A10", 31.2, 62.5, 125, None, 0.6, _SPECS)),
    ("a10g", Peak("A10G", 35, 35, 70, None, 0.6, _A10G)),
    ("a100 40gb", Peak("A100 40GB", 19.5, 156, 312, None, 1.555, _SPECS)),
    ("a100 sxm4? 80gb", Peak("A100 SXM 80GB", 19.5, 156, 312, None, 2.0, _STAS)),
    ("a100 pcie 80gb", Peak("A100 PCIe 80GB", 19.5, 156, 312, None, 1.94, _STAS)),
    ("h100 pcie", Peak("H100 PCIe", 51, 378, 756, 1513, 2.0, _STAS)),
    ("h100 nvl", Peak("H100 NVL", 60, 417.5, 835.5, 1670.5, 3.9, _NVL)),
    ("h100 sxm5?|hbm3", Peak("H100 SXM", 67, 494.5, 989, 1979, 3.35, _STAS)),
    ("h200 nvl", Peak("H200 NVL", 60, 417.5, 835.5, 1670.5, 4.8, _NVL)),
    ("h200", Peak("H200 SXM", 67, 494.5, 989, 1979, 4.8, _STAS)),
    ("gh200 hbm3e", Peak("GH200 HBM3e", 67, 494.5, 989, 1979, 4.8, _STAS)),
    ("gh200", Peak("GH200", 67, 494.5, 989, 1979, 4.0, _STAS)),
    ("b200", Peak("B200 SXM", 75, 1125, 2250, 4500, 7.7, f"{_BLACKWELL} and {_STAS}")),
    ("gb200", Peak("GB200", 80, 1250, 2500, 5000, 8.0, _STAS)),
    ("b300", Peak("B300 SXM", 75, 1125, 2250, 4500, 8.0, _B300)),
    ("gb300", Peak("GB300", 80, 1250, 2500, 5000, 8.0, f"{_STAS} and {_B300}")),
    ("mi210", Peak("MI210", 45.3, None, 181, None, 1.6, _MI210)),
    ("mi250x", Peak("MI250X (per GCD)", 47.9, None, 191.5, None, 1.64, f"{_MI250X} and {_STAS}")),
    ("mi250", Peak("MI250 (per GCD)", 45.3, None, 181, None, 1.6, _MI200)),
    ("mi300a", Peak("MI300A", 122.6, 490.3, 980.6, 1961.2, 5.3, _MI300A)),
    ("mi300x", Peak("MI300X", 163.4, 653.7, 1307.4, 2614.9, 5.3, _MI300)),
    ("mi308x", Peak("MI308X", 43, 172, 206, 412, 5.3, _MI308X)),
    ("mi325x", Peak("MI325X", 163.4, 653.7, 1307.4, 2614.9, 6.0, _MI325X)),
    ("mi350x", Peak("MI350X", 144.2, None, 2300, 4600, 8.0, _MI350X)),
    ("mi355x", Peak("MI355X", 157.3, None, 2500, 5000, 8.0, _STAS)),
)
# A MIG slice, an AMD partition, or a vGPU, whose profile is its memory and a letter: "L40S-12Q".
_PART_OF_A_BOARD = re.compile(r"\b(mig|partition)\b|-\d+[abcq]\b", re.IGNORECASE)


def own_peaks() -> list[Peak]:
    """The peaks in the file that NIGHTBENCH_PEAKS names. Raises InputError."""
    if not (file := os.environ.get(_FILE_VARIABLE)):
        return []
    entries = load(Path(file).expanduser(), as_text=True).validate(dict[str, PeakEntry])
    return [
        Peak(name, source=entry.source or file, **entry.model_dump(exclude={"source"}))
        for name, entry in entries.items()
    ]


def known_peaks() -> list[Peak]:
    return [*own_peaks(), *(peak for _, peak in _PEAKS)]


def find_peak(gpu: str) -> Peak | None:
    """Look a GPU up by our name for it or by its driver's.

    The user's own entries come first, and need the whole name. Only they can give a peak to a part
    of a board.
    """
    words = _words(gpu)
    if own := next((peak for peak in own_peaks() if _words(peak.name) == words), None):
        return own
    if _PART_OF_A_BOARD.search(gpu):
        return None
    for patterns, peak in _PEAKS:
        if all(any(re.fullmatch(p, word) for word in words) for p in patterns.split()):
            return peak
    return None


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())
