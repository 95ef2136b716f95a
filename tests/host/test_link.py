"""The link model against the copies measured on real GPUs, and the rules of streams."""

import statistics

import pytest

from gpulab import silicon
from gpulab.devices import device
from gpulab.errors import Error
from gpulab.host.link import link
from gpulab.host.streams import Schedule, pipeline

MIB = 2**20


@pytest.mark.parametrize("gpu", ["H100", "H200"])
def test_the_model_fits_the_measured_copies(gpu):
    measured = silicon.link(gpu)
    errors = {}
    for row in measured["copies"]:
        for memory in ("pageable", "pinned"):
            for direction in ("to_device", "to_host"):
                seconds = link(gpu).copy_seconds(row["bytes"], direction, pinned=memory == "pinned")
                errors[row["bytes"], memory, direction] = abs(seconds * 1e6 / row[f"{memory}_{direction}_us"] - 1)
    assert statistics.median(errors.values()) < 0.08
    assert max(error for (size, _, _), error in errors.items() if size >= 4 * MIB) < 0.16
    assert max(errors.values()) < 0.45
    empty_kernel_us = 2.1
    assert link(gpu).launch_seconds * 1e6 + empty_kernel_us == pytest.approx(
        measured["launch_and_synchronize_us"], rel=0.02
    )


def test_the_cost_of_each_chunk_fits_the_measured_pipelines():
    """What 255 more chunks add, in one stream and in two. The kernel of that measurement is nearly empty."""
    measured = {tuple(settings): ms for *settings, ms in silicon.streams()["rows"]}

    def milliseconds(chunks, streams):
        sizes = dict.fromkeys(["to_device_bytes", "to_host_bytes"], 16 * MIB // chunks)
        return 1e3 * pipeline(link(), kernel_seconds=2.2e-6, chunks=chunks, streams=streams, **sizes).seconds

    for streams in (1, 2):
        added_ms = measured[True, 8, 256, streams] - measured[True, 8, 1, streams]
        assert milliseconds(256, streams) - milliseconds(1, streams) == pytest.approx(added_ms, rel=0.2)


@pytest.mark.parametrize(("generation", "gb_per_s"), [(1, 4), (2, 8), (3, 15.75), (4, 31.51), (5, 63.02), (6, 121)])
def test_peak_rates(generation, gb_per_s):
    assert link(generation=generation).peak_gb_per_s == pytest.approx(gb_per_s, abs=0.01)
    assert link(generation=generation, lanes=4).peak_gb_per_s == pytest.approx(gb_per_s / 4, abs=0.01)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: link(generation=7),
        lambda: link(lanes=3),
        lambda: link().copy_seconds(-1),
        lambda: link().copy_seconds(1, "up"),
    ],
)
def test_impossible_links_and_copies_are_refused(mistake):
    with pytest.raises(Error):
        mistake()


def balanced(gpu="H100", **options):
    stage_seconds = link(gpu).transfer_seconds(4 * MIB, "to_device", pinned=True)
    sizes = {"to_device_bytes": 4 * MIB, "to_host_bytes": 4 * MIB}
    return pipeline(link(gpu), kernel_seconds=stage_seconds, chunks=8, **sizes, **options).seconds / stage_seconds


def test_overlap_needs_streams_pinned_memory_and_engines():
    assert balanced(streams=1) == pytest.approx(24, rel=0.05)
    assert balanced(streams=3) == pytest.approx(8 + 2, rel=0.05)
    assert balanced(streams=3, pinned=False) > 24
    assert 16 <= balanced(device("H100").replace(copy_engines=1), streams=3) < 19


def test_the_default_stream_waits_for_all_but_non_blocking_streams():
    schedule = Schedule(link())
    schedule.non_blocking.add(2)
    first = schedule.kernel(1e-3, stream=1)
    default = schedule.copy(MIB, "to_device", pinned=True)
    assert default.start_seconds == first.end_seconds
    assert schedule.copy(MIB, "to_host", stream=3, pinned=True).start_seconds == default.end_seconds
    assert schedule.copy(MIB, "to_host", stream=2, pinned=True).end_seconds < first.end_seconds


def test_small_kernels_share_the_sms():
    schedule = Schedule(link())
    spans = [schedule.kernel(1e-3, stream=stream, share=0.5) for stream in (1, 2, 3)]
    assert spans[1].start_seconds < spans[0].end_seconds == spans[2].start_seconds


def test_a_stream_can_wait_for_an_event():
    schedule = Schedule(link())
    kernel = schedule.kernel(1e-3, stream=1)
    schedule.hold(2, schedule.record(1))
    assert schedule.copy(MIB, "to_host", stream=2, pinned=True).start_seconds == kernel.end_seconds
