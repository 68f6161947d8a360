"""Traces shaped as Perfetto's C++ SDK writes them, and joined as rocprof-sys joins them."""

import zlib

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

from nightbench.trace import TraceError, read_events, summarize

BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4


def encode(*packets):
    return Trace(
        packet=[{"trusted_packet_sequence_id": 2} | p for p in packets]
    ).SerializeToString()


@pytest.fixture
def save(tmp_path):
    def save(*parts):
        path = tmp_path / "merged.proto"
        path.write_bytes(b"".join(parts))
        return path

    return save


def sample(time, track=9, **value):
    return {"timestamp": time, "track_event": {"type": COUNTER, "track_uuid": track, **value}}


def rank(pid, name, values, counter_parent=1):
    """Every rank uses the same sequence, track and interning ids."""
    return encode(
        {
            "sequence_flags": 1,
            "trace_packet_defaults": {"track_event_defaults": {"track_uuid": 5}},
            "track_descriptor": {"uuid": 1, "process": {"pid": pid, "process_name": "app"}},
        },
        {"track_descriptor": {"uuid": 5, "parent_uuid": 1, "thread": {"pid": pid, "tid": pid}}},
        {
            "track_descriptor": {
                "uuid": 9,
                "parent_uuid": counter_parent,
                "name": "UCX Comm Send",
                "counter": {},
            }
        },
        {
            "interned_data": {
                "event_names": [{"iid": 1, "name": name}],
                "event_categories": [{"iid": 1, "name": "ucx"}],
            },
            "track_event": {"type": BEGIN, "name_iid": 1, "category_iids": [1]},
        },
        {"track_event": {"type": END}},
        *(sample(pid + time, counter_value=value) for time, value in enumerate(values)),
    )


@pytest.mark.parametrize("parent", [1, 0], ids=["process counter", "global counter"])
def test_joined_traces_keep_their_own_names_and_counters(save, parent):
    trace = summarize(save(rank(10, "send", [5, 50], parent), rank(20, "recv", [1, 2], parent)))
    found = [(s.pid, s.name, s.count, s.unfinished) for s in trace.in_category("ucx")]
    assert found == [(10, "send", 1, 0), (20, "recv", 1, 0)]
    counters = [(c.pid, list(c.values)) for c in trace.counters_named("Comm Send")]
    assert counters == [(10, [5, 50]), (20, [1, 2])]


@pytest.mark.parametrize("reset", [{"sequence_flags": 1}, {"incremental_state_cleared": True}])
def test_a_reset_forgets_interned_names(save, reset):
    stale = reset | {"track_event": {"type": INSTANT, "name_iid": 1, "category_iids": [1]}}
    last = list(read_events(save(rank(10, "send", []), encode(stale))))[-1]
    assert (last.name, last.categories) == ("", ("",))


def test_interning_is_by_sequence(save):
    def defines(sequence, name):
        names = {"event_names": [{"iid": 1, "name": name}]}
        return {"trusted_packet_sequence_id": sequence, "interned_data": names}

    def uses(sequence):
        event = {"type": INSTANT, "name_iid": 1}
        return {"trusted_packet_sequence_id": sequence, "track_event": event}

    path = save(encode(defines(2, "a"), defines(3, "b"), uses(2), uses(3)))
    assert [event.name for event in read_events(path)] == ["a", "b"]


def test_samples_are_ordered_by_time_whatever_their_type(save):
    late = {"track_descriptor": {"uuid": 9, "name": "bytes", "counter": {}}}
    samples = sample(30, double_counter_value=7.5), sample(10, counter_value=2), sample(5)
    [counter] = summarize(save(encode(*samples, late))).counters
    assert (counter.name, list(counter.values)) == ("bytes", [0, 2, 7.5])
    assert counter.first_fall() is None


@pytest.mark.parametrize("second", [2.0, float("nan")])
def test_a_fall_is_found(save, second):
    path = save(encode(sample(1, counter_value=3), sample(2, double_counter_value=second)))
    assert summarize(path).counters[0].first_fall()[0] == 3


def test_an_incremental_counter_is_summed(save):
    track = {"track_descriptor": {"uuid": 9, "counter": {"is_incremental": True}}}
    path = save(encode(track, sample(1, counter_value=9), sample(2, counter_value=1)))
    assert list(summarize(path).counters[0].values) == [9, 10]


def test_times_written_as_differences(save):
    clocks = [
        {"clock_id": 6, "timestamp": 1_000_000},
        {"clock_id": 64, "timestamp": 40, "is_incremental": True, "unit_multiplier_ns": 10},
    ]
    start = {
        "sequence_flags": 1,
        "trace_packet_defaults": {"timestamp_clock_id": 64},
        "clock_snapshot": {"clocks": clocks},
    }
    absolute = sample(77) | {"timestamp_clock_id": 6}
    path = save(encode(start, sample(5), absolute, sample(2)))
    assert [event.time for event in read_events(path)] == [1_000_050, 77, 1_000_070]


def test_a_track_without_a_descriptor_belongs_to_its_writer(save):
    event = {"track_event": {"type": INSTANT, "track_uuid": 77, "categories": ["ucx"], "name": "x"}}
    process = {"track_descriptor": {"uuid": 1, "process": {"pid": 10}}}
    assert summarize(save(encode(process, event))).slices[0].pid == 10
    assert summarize(save(encode(event))).slices[0].pid is None


def test_a_lost_beginning_is_passed_over_and_a_lost_end_is_counted(save):
    events = [{"type": END}, {"type": BEGIN, "name": "outer"}, {"type": BEGIN, "name": "inner"}]
    path = save(encode(*({"track_event": event} for event in [*events, {"type": END}])))
    assert {s.name: s.unfinished for s in summarize(path).slices} == {"outer": 1, "inner": 0}


def test_a_cycle_of_parents_ends(save):
    loop = {"track_descriptor": {"uuid": 9, "parent_uuid": 9}}
    assert summarize(save(encode(loop, sample(1)))).counters[0].pid is None


def test_deflated_packets(save):
    packed = encode({"compressed_packets": zlib.compress(rank(10, "send", [4]))})
    assert [group.name for group in summarize(save(packed)).slices] == ["send"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "merged.proto is empty"),
        (rank(10, "send", [4])[:-1], "truncated within packet 6"),
        (b"\x0a\x80", "truncated within packet 1"),
        (b'{"traceEvents": []}', "not a Perfetto trace"),
        (b"\x0a\xff\xff\xff\xff\x7f", "not a Perfetto trace"),
        (b"\x0a\x01\xff", "damaged at packet 1"),
        (encode({"compressed_packets": zlib.compress(b"x" * 99)[:-3]}), "damaged at packet 1"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(save, data, cause):
    with pytest.raises(TraceError, match=cause):
        summarize(save(data))


def test_a_missing_file(tmp_path):
    with pytest.raises(TraceError, match="absent is missing"):
        summarize(tmp_path / "absent")
