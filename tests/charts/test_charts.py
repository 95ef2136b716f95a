"""Every kind of chart is drawn three ways, has a text equivalent, and keeps its author's text as text."""

import csv
import math
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import gpulab
from gpulab.charts import (
    Axis,
    Bars,
    Box,
    Color,
    Diagram,
    Heading,
    Line,
    Listing,
    Plot,
    Points,
    Readout,
    Readouts,
    Remark,
    Rule,
    Series,
    Table,
    Text,
    Verdict,
    formats,
)
from gpulab.charts.kinds.timeline import WarpTimeline
from gpulab.charts.render import markup, static
from gpulab.timing.profile import Timeline
from gpulab.widgets import Sheet

TEXT = '<img src=x> & "$a_1$"'  # markup in HTML, and mathematics in matplotlib


def every_kind(text):
    timeline = Timeline(0, np.arange(400, dtype=np.uint8).reshape(8, 50) % 4, np.ones((8, 50), np.int32))
    line, points = Line(text, [1, 2, 4], [3, 5, 42]), Points(text, [2], [5], names=[text])
    return [
        Plot(text, Axis(text, log=True), Axis(text), [line, points, Rule(text, y=40)], note=text),
        Bars(
            text, Axis(text), [text, "b"], [Series(text, [42, 7])], measured={"b": 8}, measured_on=text, tips=[text] * 2
        ),
        Diagram(
            text, [Box(0, 0, 90, 20, label=text, tip=text), Text(0, 40, text)], description=f"{text} 42", height=50
        ),
        Table(text, [text, "n"], [[text, 42]]),
        Verdict(text, f"{text} 42", advice=text),
        Heading(text, note=f"{text} 42"),
        Readouts(text, [Readout(text, "42", text, pinned=text)]),
        Listing(text, f"// {text}\nint x;", remarks={2: Remark(f"{text} 42")}),
        WarpTimeline(text, timeline, 4, note="42"),
    ]


every_chart = pytest.mark.parametrize("chart", every_kind(TEXT), ids=lambda chart: type(chart).__name__)


@every_chart
def test_it_saves_as_svg_png_and_pdf(chart, tmp_path):
    for suffix in ("svg", "png", "pdf"):
        chart.save(tmp_path / f"chart.{suffix}")
    assert ElementTree.parse(tmp_path / "chart.svg").getroot().tag.endswith("svg")
    assert (tmp_path / "chart.pdf").read_bytes().startswith(b"%PDF")
    assert np.asarray(Image.open(tmp_path / "chart.png").convert("L")).min() < 100  # it has ink on it


@every_chart
def test_it_has_a_text_equivalent_and_a_table(chart, tmp_path):
    assert TEXT in repr(chart)
    assert "42" in repr(chart)
    chart.save(tmp_path / "chart.csv")
    heading, *rows = csv.reader((tmp_path / "chart.csv").read_text("utf-8").splitlines())
    assert (heading, len(rows)) == (list(chart.table().columns), len(chart.table().rows))
    assert rows


@every_chart
def test_text_stays_text_in_html(chart):
    page = markup.sheet([chart])
    assert "<img" not in page
    assert "&lt;img" in page


def test_a_cell_is_never_a_spreadsheet_formula():
    assert Table("", ["a", "b"], [["=1+1", -2]]).csv().splitlines()[1] == "'=1+1,-2"


@pytest.mark.parametrize(("name", "words"), [("chart.bmp", ".svg, .png or .pdf"), ("none/chart.png", "Cannot write")])
def test_a_bad_path_is_explained(name, words, tmp_path):
    with pytest.raises(gpulab.Error, match=words):
        Verdict("A", "b").save(tmp_path / name)


def test_the_same_chart_gives_the_same_bytes(tmp_path):
    for suffix in ("svg", "pdf"):
        paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
        for path in paths:
            every_kind("t")[0].save(path)
        assert paths[0].read_bytes() == paths[1].read_bytes()


def test_a_saved_notebook_picture_keeps_flat_colours_exactly(tmp_path):
    boxes = [Box(20 * index, 0, 18, 40, color) for index, color in enumerate(Color)]
    (tmp_path / "picture.png").write_bytes(static.snapshot([Diagram("All", boxes, description="", height=40)])[0])
    seen = {color for _, color in Image.open(tmp_path / "picture.png").convert("RGB").getcolors()}
    assert {tuple(bytes.fromhex(color[1:])) for color in Color} <= seen


@pytest.mark.parametrize("values", [[], [0, 0], [math.nan, 1], [math.inf, 1], [-3, 5], [1e-12, 1e15]], ids=str)
@pytest.mark.parametrize("log", [False, True])
def test_awkward_data_still_draws(values, log):
    axis, names = Axis("y", log=log), [str(index) for index in range(len(values))]
    charts = [
        Plot("p", Axis("x"), axis, [Line("l", range(len(values)), values)]),
        Bars("b", axis, names, [Series("s", values)]),
    ]
    assert "nan" not in markup.sheet(charts)
    Sheet(charts).close()


def test_a_pinned_chart_is_drawn_in():
    before, after = (Bars("b", Axis("y"), ["a"], [Series("", [value])]) for value in (1, 2))
    assert after.beside(before).table().rows == [("a", 2, 1)]


def test_numbers_read_well():
    assert [formats.number(x) for x in (0.012345, 12.345, 999.6, 1234567)] == ["0.0123", "12.3", "1,000", "1,234,567"]
    assert [formats.duration(x) for x in (51.24e-6, 999.9e-6)] == ["51.2 µs", "1 ms"]
    assert (formats.size(49152), formats.percent(0.001), formats.count(4194304)) == ("48 KiB", "<1%", "4.19 M")


def test_charts_as_data_load_no_drawing_library():
    code = "import sys, gpulab.charts.profiles.report; print({'bqplot', 'ipywidgets', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
