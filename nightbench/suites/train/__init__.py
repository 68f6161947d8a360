"""Training throughput: our own model, a user's job, and the losses."""

from nightbench.suites.train.suite import TrainSuite

SUITE = TrainSuite()
