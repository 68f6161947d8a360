"""What a training step costs in FLOPs, and how fast a run went. Nothing here imports torch."""

from nightbench.flops.callback import FLOPsMeasurementCallback
from nightbench.flops.formula import CONVENTIONS, Convention, Shape, flops_per_token
from nightbench.flops.job import Job, Model, Rate
from nightbench.flops.logs import read_steps
from nightbench.flops.models import read_model
from nightbench.flops.steps import Steps

__all__ = [
    "CONVENTIONS",
    "Convention",
    "FLOPsMeasurementCallback",
    "Job",
    "Model",
    "Rate",
    "Shape",
    "Steps",
    "flops_per_token",
    "read_model",
    "read_steps",
]
