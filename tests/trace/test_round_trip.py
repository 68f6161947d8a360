import io
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

from nightbench.trace import Slice, TraceError, TraceWriter, read_events, summarize

call_trees = st.recursive(st.just([]), lambda inner: st.lists(inner, max_size=3), max_leaves=12)


def lay_out(tree, begin, slices):
    """Gives each call a span that holds its children's, and returns its end."""
    end = begin
    for child in tree:
        end = lay_out(child, end + 1, slices) + 1
    slices.append(Slice(f"call {len(tree)}", "ucx", begin, end, {"bytes": 2**40 + begin}))
    return end


def write(slices, samples=((1, 0),)):
    file = io.BytesIO()
    writer = TraceWriter(file)
    for rank in range(2):
        process = writer.process(f"rank {rank}", 7)  # the same pid, as on two hosts
        writer.thread(process, 7, slices)
        writer.byte_counter(process, "sent", samples)
    return file.getvalue()


@given(call_trees, st.lists(st.integers(0, 2**53), min_size=1, max_size=5))
def test_what_is_written_is_read(tmp_path_factory, tree, values):
    slices = []
    lay_out(tree, 100, slices)
    path = tmp_path_factory.getbasetemp() / "round-trip.proto"
    path.write_bytes(write(slices, list(enumerate(values))))

    found, begun = [], []
    for event in read_events(path):
        if event.kind in ("begin", "instant"):
            begun.append(event)
        if event.kind in ("end", "instant"):
            first = begun.pop()
            found.append(Slice(first.name, *first.categories, first.time, event.time, first.args))
    assert found == slices * 2
    counters = [(c.pid, c.process, list(c.values)) for c in summarize(path).counters]
    assert counters == [(7, "rank 0", values), (8, "rank 1", values)]


def test_perfetto_s_own_parser_reads_it():
    trace = Trace.FromString(write([Slice("send", "ucx", 1, 2, {})]))
    assert [p.track_event.type for p in trace.packet if p.HasField("track_event")] == [1, 2, 4] * 2


@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), max_size=4), st.integers(0))
def test_no_damage_gives_a_traceback(tmp_path_factory, changes, cut):
    data = bytearray(write([Slice("send", "ucx", 1, 2, {"bytes": 4})]))
    for place, byte in changes:
        data[place % len(data)] = byte
    path = tmp_path_factory.getbasetemp() / "damaged.proto"
    path.write_bytes(data[: len(data) - cut % len(data)])
    with suppress(TraceError):
        trace = summarize(path)
        assert all(isinstance(part.name, str) for part in [*trace.slices, *trace.counters])
