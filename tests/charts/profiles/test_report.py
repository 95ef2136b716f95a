"""A profile as a report, a comparison, JSON and a table; and the bottleneck that it names."""

import json

import numpy as np
import pytest

import gpulab
from gpulab import LazyArray
from gpulab.charts import profiles

N = 2**22
SOURCE = """\
// <b>Copies</b> & more
__global__ void gather(const float* in, float* out, int stride) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i * stride];
}
__global__ void banks(const float* in, float* out, int stride) {
    __shared__ float s[2048];
    s[threadIdx.x] = 1;
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 32; ++k) sum += s[threadIdx.x % 32 * stride + 33 * k];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
__global__ void lanes(const float* in, float* out, int active) {
    float x = threadIdx.x, y = 1, z = 2;
    if (threadIdx.x % 32 < active)
        for (int k = 0; k < 100; ++k) { x = x * x + 1; y = y * y + x; z = z * z + y; }
    out[blockIdx.x * blockDim.x + threadIdx.x] = z;
}"""


def profile(name, value, grid=N // 256, block=256, **options):
    args = [LazyArray(32 * N, np.float32), LazyArray(8 * N, np.float32), value]
    return gpulab.Kernel(SOURCE, name).profile(grid, block, args, **options)


@pytest.fixture(scope="module")
def scattered():
    return profile("gather", 32)


@pytest.mark.parametrize(
    ("launch", "limit"),
    [
        ({"name": "gather", "value": 1, "grid": 4}, "launch cost"),
        ({"name": "gather", "value": 1, "grid": N // 32, "block": 32}, "starting blocks"),
        ({"name": "gather", "value": 1, "shared_bytes": 100_000}, "memory latency"),
        ({"name": "gather", "value": 1, "device": "T4"}, "DRAM bandwidth"),
        ({"name": "gather", "value": 4}, "scattered accesses"),
        ({"name": "gather", "value": 32}, "scattered accesses"),
        ({"name": "banks", "value": 32}, "bank conflicts"),
        ({"name": "banks", "value": 4, "grid": 10, "block": 1024}, "a small grid"),  # it gains 1.7 times, padding 1.5
        ({"name": "banks", "value": 32, "grid": 10, "block": 1024}, "bank conflicts"),  # 6.2 times, more blocks 4.8
        ({"name": "lanes", "value": 4}, "idle lanes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_bottleneck_is_named_with_advice(launch, limit):
    verdict = profiles.diagnose(profile(**launch))
    assert verdict.title == f"Limited by {limit}"
    assert verdict.advice


def test_the_report_has_every_section(scattered):
    text = repr(scattered.report())
    sections = ("Share of peak", "Warp states", "What fills the SM", "Schedulers", "Memory", "Roofline", "Line by line")
    assert all(section in text for section in sections)
    assert text.startswith("gather<<<16384, 256>>> on H100")
    assert f"Sampled: {scattered.sample.blocks} of 16,384 blocks" in text


def test_each_line_has_its_own_figures(scattered):
    def row(launch, line):
        table = profiles.source_lines(launch).table()
        return dict(zip(table.columns, next(row for row in table.rows if row[0] == line), strict=True))

    assert (row(scattered, 4)["Sectors per request"], row(scattered, 4)["Mostly"]) == ("18", "long_scoreboard")
    assert row(profile("lanes", 4), 17)["Active lanes"] == "4"
    assert row(profile("banks", 1), 11)["Bank conflicts"] == "0" != row(profile("banks", 32), 11)["Bank conflicts"]


def test_the_page_stands_alone_and_keeps_source_as_text(scattered):
    page = scattered.report().html()
    assert "&lt;b&gt;Copies" in page
    assert not any(text in page for text in ("<b>Copies", "<script", "src=", "href="))


def test_it_saves_in_every_form(scattered, tmp_path):
    for suffix, start in {"html": b"<!doctype", "txt": b"gather", "pdf": b"%PDF"}.items():
        scattered.report().save(tmp_path / f"report.{suffix}")
        assert (tmp_path / f"report.{suffix}").read_bytes().startswith(start)


def test_json_and_the_table_hold_the_profile(scattered):
    data, table = json.loads(scattered.to_json()), dict(scattered.table().rows)
    assert (data["format"], data["seconds"], data["stalls"]) == (1, scattered.seconds, scattered.stalls)
    assert data["counters"] == scattered.counters == {name: table[name] for name in scattered.counters}
    assert table["seconds"] == scattered.seconds


def test_a_comparison_says_what_changed(scattered):
    neighbouring = profile("gather", 1)
    assert "× as fast. " in repr(scattered.compare(neighbouring))
    assert "The limit was scattered accesses" in repr(scattered.compare(neighbouring))
    assert "× as slow. " in repr(neighbouring.compare(scattered))
    assert "Too close to call" in repr(scattered.compare(scattered))


def test_a_comparison_needs_a_profile(scattered):
    with pytest.raises(gpulab.Error, match="another profile"):
        scattered.compare(3)


def test_a_device_that_was_never_measured_says_so_with_its_times(scattered):
    t4 = profile("gather", 1, device="T4")
    assert all("not validated" in repr(view) for view in (t4, t4.report(), t4.table(), scattered.compare(t4)))
    assert "not validated" not in repr(scattered.report())
