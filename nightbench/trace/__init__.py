"""Reading and writing Perfetto traces, offline. Importing this loads protobuf."""

from nightbench.trace.packets import TraceError
from nightbench.trace.reader import Event, read_events
from nightbench.trace.summary import Counter, Slices, Summary, summarize
from nightbench.trace.writer import Slice, TraceWriter

__all__ = [
    "Counter",
    "Event",
    "Slice",
    "Slices",
    "Summary",
    "TraceError",
    "TraceWriter",
    "read_events",
    "summarize",
]
