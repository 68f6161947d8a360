"""Nightly benchmarks and validation for GPU software."""
