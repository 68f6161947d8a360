"""Traces real MPI traffic, and proves that it went over UCX."""

from nightbench.suites.ucx.suite import UcxSuite

SUITE = UcxSuite()
