"""The only place that starts a subprocess. Nothing started here outlives this process."""

from nightbench.process.child import Child, Command, StoppedError
from nightbench.process.log import Log
from nightbench.process.run import Finished, capture, run, serve

__all__ = ["Child", "Command", "Finished", "Log", "StoppedError", "capture", "run", "serve"]
