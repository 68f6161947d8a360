"""History in, verdict out. Every function here is pure."""

from nightbench.verdict.series import Judgement, judge

__all__ = ["Judgement", "judge"]
