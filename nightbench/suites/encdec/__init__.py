"""Encoder-decoder engines: built, run, and held to transformers token by token."""

from nightbench.suites.encdec.suite import EncdecSuite

SUITE = EncdecSuite()
