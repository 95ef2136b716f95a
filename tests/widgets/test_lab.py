"""What every lab inherits, tried on one that needs no engine."""

import logging

import ipywidgets
import pytest

import gpulab
from gpulab.charts import Axis, Bars, Box, Diagram, Line, Plot, Readout, Readouts, Series
from gpulab.widgets import Choice, Lab, Slider, Steps, Switch


class Toy(Lab):
    title = "Toy <i>"
    size = Slider("Size", 0, 20, value=2)
    double = Switch("Double")
    cap = Steps("Cap", {"ten": 10, "none": None}, value=None)
    name = Choice("Name", ["a", "<b>"])
    fault = Choice("Fault", ["none", "in a tab"])

    def draw(self):
        if self.size == 0:
            raise gpulab.LaunchError("Size <0> is nothing.")
        if self.size == 13:
            raise KeyError("unlucky")
        logging.getLogger("gpulab.progress").info("Compiling the toy")
        value, fault = min(self.size * (1 + self.double), self.cap or 99), self.fault

        def curve():
            if fault != "none":
                raise gpulab.LaunchError("No curve.")
            return [Plot("Curve", Axis("x"), Axis("y"), [Line("l", [0, 1], [0, value])])]

        picker = Diagram("Pick", [Box(0, 0, 9, 9, key=7)], description="", height=9, selects="size")
        bars = Bars("Bar", Axis("y"), [self.name], [Series("", [value])])
        return [Readouts("", [Readout("Value", str(value))]), picker, {"Bar": [bars], "Curve": curve}]


@pytest.fixture
def lab():
    lab = Toy()
    yield lab
    lab.close()


def descendants(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from descendants(child)


def find(lab, kind, description=None):
    return next(
        w for w in descendants(lab) if isinstance(w, kind) and description in (None, getattr(w, "description", 0))
    )


def page(lab):
    return "".join(widget.value for widget in descendants(lab) if isinstance(widget, ipywidgets.HTML))


def test_trait_widget_and_charts_follow_each_other(lab):
    slider = find(lab, ipywidgets.IntSlider)
    lab.size = 5
    assert (slider.value, "Value: 5" in repr(lab)) == (5, True)
    slider.value = 8
    assert (lab.size, "Value: 8" in repr(lab)) == (8, True)
    lab.set(double=True, cap=10)
    assert (lab.double, "Value: 10" in repr(lab)) == (True, True)
    lab.cap = None
    assert "Value: 16" in repr(lab)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"size": 21}, "0 to 20"),
        ({"size": 2.5}, "whole number"),
        ({"cap": 3}, "10, None"),
        ({"sise": 1}, "It has: size"),
    ],
)
def test_a_bad_setting_is_refused_and_nothing_moves(lab, settings, words):
    before = repr(lab)
    with pytest.raises(gpulab.Error, match=words):
        lab.set(double=True, **settings)
    assert repr(lab) == before


def test_an_error_is_shown_and_the_next_move_recovers(lab):
    lab.size = 0
    assert "This launch cannot run. Size <0> is nothing." in repr(lab)
    assert "Size &lt;0&gt;" in page(lab)
    assert (lab.charts, "gl-failed" in lab._dom_classes) == ({}, True)
    lab.size = 3
    assert (lab.error, "gl-failed" in lab._dom_classes, "Value: 3" in repr(lab)) == (None, False, True)


def test_a_tab_that_cannot_be_drawn_says_why_and_leaves_the_rest(lab):
    lab.fault = "in a tab"
    find(lab, ipywidgets.Tab).selected_index = 1
    assert lab.error is None
    assert "No curve." in repr(lab)


def test_a_crash_is_shown_and_fails_the_sweep():
    class Unlucky(Toy):
        size = Slider("Size", 1, 13)

    lab = Unlucky()
    with pytest.raises(KeyError, match="unlucky"):
        lab.sweep()
    assert lab.size == 1
    lab.size = 13
    assert "own code failed" in repr(lab)


def test_a_sweep_tries_both_ends_and_six_steps_between(lab):
    sizes = []
    lab.observe(lambda change: sizes.append(change["new"]), "size")
    assert lab.sweep() == 8 + 4 * 2
    assert sizes == [0, 3, 6, 9, 11, 14, 17, 20, 2]


def test_pin_keeps_the_old_figures_beside_the_new(lab):
    find(lab, ipywidgets.ToggleButton, "Pin").value = True
    lab.size = 9
    assert "Value: 9 (pinned: 2)" in repr(lab)
    assert "Pinned: size 2" in page(lab)
    assert [list(line.y) for line in lab.charts["Curve"].series] == [[0, 2], [0, 9]]
    lab.unpin()
    assert "pinned" not in repr(lab)


def test_a_still_ignores_what_the_student_moved_and_puts_it_back(lab):
    lab.set(size=9, double=True)
    assert "Value: 4" in repr(lab.at(size=4))
    assert "(1, 2)" in repr(lab.at("Curve"))
    assert (lab.size, lab.double, "Value: 18" in repr(lab)) == (9, True, True)
    with pytest.raises(gpulab.Error, match="It has: 'Curve'"):
        lab.at("Curv")


def test_as_text_replaces_each_picture_by_its_table(lab):
    find(lab, ipywidgets.ToggleButton, "As text").value = True
    assert page(lab).count("<table>") == 3
    find(lab, ipywidgets.Tab).selected_index = 1
    assert page(lab).count("<table>") == 4


def test_a_click_on_a_diagram_moves_its_control(lab):
    next(widget for widget in descendants(lab) if hasattr(widget, "svg"))._handle_custom_msg({"shape": 0}, [])
    assert lab.size == 7


def test_it_says_what_it_is_doing_while_it_works(lab):
    said = []
    lab._status.observe(lambda change: said.append((change["new"], "gl-busy" in lab._dom_classes)), "value")
    lab.size = 4
    assert ("Compiling the toy" in said[-1][0], said[-1][1], "gl-busy" in lab._dom_classes) == (True, True, False)


def test_text_stays_text(lab):
    lab.set(name="<b>")
    lab.pin()
    lab.name = "a"
    assert "Toy &lt;i&gt;" in page(lab)
    assert "name &lt;b&gt;" in page(lab)


def test_moving_a_slider_makes_no_widgets(lab):
    made = []
    original = ipywidgets.Widget._widget_construction_callback
    ipywidgets.Widget.on_widget_constructed(made.append)
    try:
        for size in (3, 0, 4, 5):
            lab.size = size
    finally:
        ipywidgets.Widget.on_widget_constructed(original)
    assert made == []
