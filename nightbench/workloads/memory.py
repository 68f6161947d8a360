"""How much of the host's memory a workload has used."""

import re
from pathlib import Path


def peak_resident_bytes() -> int:
    # getrusage would not do: its peak is inherited from the process that started this one.
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024
