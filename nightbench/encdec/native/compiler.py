"""Compile the kernel for this host."""

from pathlib import Path

from nightbench.encdec.engine import Kernel


def compile_kernel(target: Path) -> Kernel:
    return Kernel(name="torch", reason="there is no native kernel yet")
