"""How narrow a chart can be shown."""

import pytest

from gpulab.charts import Axis, Box, Diagram, Path, Text
from gpulab.charts.kinds.diagram import text_width
from gpulab.charts.kinds.fitting import least_width, narrowed


def diagram(*shapes, **options):
    return Diagram("", shapes, description="", width=800, height=60, **options)


def test_a_label_must_fit_its_box():
    label = "shared memory"
    assert least_width(diagram(Box(0, 0, 100, 20, label=label))) == pytest.approx(8 * text_width(label, 11), abs=9)


def test_labels_limit_each_other_only_when_they_are_level():
    first = Text(300, 10, "a first label")
    assert least_width(diagram(first, Text(400, 10, "next"))) == pytest.approx(8 * text_width(first.text), abs=9)
    assert least_width(diagram(first, Text(400, 40, "next"))) == 200


def test_text_under_ten_pixels_needs_the_room_of_ten():
    small, ten = (diagram(Box(0, 0, 100, 20, label="registers", size=size)) for size in (7, 10))
    assert least_width(small) == least_width(ten)


def test_labels_that_already_touch_keep_the_whole_width():
    assert least_width(diagram(Text(300, 10, "a first label"), Text(310, 10, "next"))) == 800


def test_a_column_of_names_and_a_dot_keep_their_size():
    wide = diagram(Text(90, 10, "Warp 0", anchor="end"), Box(100, 0, 700, 20), Box(446, 30, 8, 8, radius=4))
    name, bar, dot = narrowed(wide, 450).shapes
    assert (name.x, bar.x, bar.width) == (90, 100, 350)
    assert (dot.x, dot.width) == (271, 8)


def test_words_in_the_right_margin_move_with_the_edge():
    line, words = narrowed(diagram(Path([(0, 5), (700, 5)]), Text(710, 5, "end"), margins=(0, 100)), 450).shapes
    assert (line.points[-1], words.x) == ((350, 5), 360)


def test_ticks_are_dropped_evenly_where_their_labels_would_touch():
    scale = Axis("").fit([5000], headroom=0)
    assert list(scale.thinned(400).ticks) == [0, 1000, 2000, 3000, 4000, 5000]
    assert list(scale.thinned(100).ticks) == [0, 2000, 4000]
