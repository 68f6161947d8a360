"""Compile the kernel for this host."""

from collections.abc import Sequence
from pathlib import Path

from nightbench.encdec.engine import Kernel
from nightbench.encdec.identity import KERNEL_SOURCES, cpu_features, find_compiler
from nightbench.process import Command, capture

HOST_FLAGS = ("-march=native",)
# No -ffast-math: the order of each sum is what makes a result the same in any batch. For the same
# reason, GCC must not choose between fused and separate multiply-adds loop by loop.
_FLAGS = ("-std=gnu11", "-O2", "-ftree-vectorize", "-ffp-contract=fast", "-fno-math-errno")
_GCC_FLAGS = ("--param=avoid-fma-max-bits=0",)  # Clang passes over it
_LIBRARY_FLAGS = ("-shared", "-fPIC", "-pthread")
_TIMEOUT = 600


def compile_kernel(target: Path, flags: Sequence[str] = HOST_FLAGS) -> Kernel:
    """Compile to `target`. Where that cannot be done, the result says why, and torch will run."""
    compiler = find_compiler()
    if compiler is None:
        return Kernel(name="torch", reason="no C compiler was found when the engine was built")
    target.parent.mkdir(parents=True, exist_ok=True)
    command = [compiler, *_FLAGS, *_GCC_FLAGS, *flags, str(KERNEL_SOURCES / "kernel.c")]
    listing = target.with_suffix(".macros")
    for step in ([*_LIBRARY_FLAGS, "-o", str(target), "-lm"], ["-E", "-dM", "-o", str(listing)]):
        finished, output = capture(Command([*command, *step]), _TIMEOUT)
        if not finished.ok:
            target.unlink(missing_ok=True)
            errors = [line for line in output.splitlines() if "error" in line]
            cause = errors[0] if errors else finished.start_error or f"status {finished.exit_code}"
            return Kernel(name="torch", reason=f"{compiler} could not compile the kernel: {cause}")
    name = _instructions(listing.read_text(errors="replace"))
    listing.unlink()
    return Kernel(name=f"native-{name}", cpu_features=cpu_features())


def _instructions(macros: str) -> str:
    """The name of what the compiler was really allowed to use, not of what the host claims."""
    defined = dict(line.split(" ", 2)[1:] for line in macros.splitlines() if line.count(" ") > 1)
    for lanes, macro, name in (
        ("16", "__AVX512F__", "avx512"),
        ("8", "__AVX2__", "avx2"),
        ("4", "__SSE2__", "sse2"),
        ("4", "__ARM_NEON", "neon"),
    ):
        if defined["LANES"] == lanes and macro in defined:
            return name
    return "scalar" if defined["LANES"] == "1" else f"generic{defined['LANES']}"
