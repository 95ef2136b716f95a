import pytest
from hypothesis import given, settings, strategies

from gpulab.errors import LessonError
from gpulab.teaching import LaunchExercise, NumberExercise, Prediction, ProgramExercise

FASTER = Prediction(
    "Is `a<b>` faster?",
    choices={"The chain": "It waits <i>.", "Independent `loads`": "They overlap."},
    answer="Independent `loads`",
    hints=["Count the loads.", "Multiply."],
)
WARPS = NumberExercise("How many?", answer=lambda: 4224, unit="warps", tolerance=0.01, mistakes={32: "One SM only."})
FULL = LaunchExercise(
    "Fill the SM.",
    starter={"block": 32, "registers": 64},
    rules={"Occupancy is 100%": lambda occupancy: occupancy.ratio == 1},
    mistakes={"Occupancy is 100%": "See which limit binds."},
)


@pytest.mark.parametrize(
    ("question", "answer", "status", "words"),
    [
        (FASTER, "B", "passed", "They overlap."),
        (FASTER, " independent loads ", "passed", ""),
        (FASTER, "a", "failed", "It waits"),
        (FASTER, "C", "unanswered", "from A to B"),
        (FASTER, ["A"], "unanswered", ""),
        (FASTER, ..., "unanswered", ""),
        (WARPS, 4200, "passed", ""),
        (WARPS, "4,224 warps", "passed", ""),
        (WARPS, 4300, "failed", "4,300 warps is too high"),
        (WARPS, 32, "failed", "One SM only."),
        (WARPS, "42,24", "failed", "42.24 warps is too low"),
        (WARPS, "4,22,4", "unanswered", "is not one"),
        (WARPS, float("nan"), "unanswered", ""),
        (WARPS, None, "unanswered", ""),
        (FULL, {"block": (16, 16), "registers": 32}, "passed", "64 of 64 warps"),
        (FULL, 256, "failed", "See which limit binds."),
        (FULL, {"block": 2048}, "failed", "may have 1,024 threads"),
        (FULL, {"block": 0}, "failed", "at least 1"),
        (FULL, {"block": ...}, "unanswered", "Give `block` a value"),
        (FULL, {"grid": 4}, "unanswered", "You choose `block`, `registers`"),
    ],
)
def test_verdicts(question, answer, status, words):
    verdict = question.check(answer)
    assert (verdict.status, bool(verdict)) == (status, status == "passed")
    assert words in repr(verdict)


def test_what_is_shown_holds_no_answer_and_no_markup_of_the_authors():
    shown = repr(FASTER) + FASTER._repr_html_() + repr(WARPS) + WARPS._repr_html_()
    assert "overlap" not in shown
    assert "4224" not in shown
    assert "<code>a&lt;b&gt;</code>" in FASTER._repr_html_()
    assert "<i>" not in FASTER.check("A")._repr_html_()


def test_hints_come_one_at_a_time():
    assert [FASTER.hint(), FASTER.hint(2), FASTER.hint(3)] == ["Count the loads.", "Multiply.", "There is no hint 3."]


def test_a_prediction_is_judged_only_once_it_is_committed():
    form = FASTER._widget()
    assert form.button.disabled
    form.entry.value = "The chain"
    assert "Not yet" not in form.feedback.value
    form.button.click()
    assert "It waits" in form.feedback.value


@pytest.mark.parametrize(
    ("question", "right", "other"), [(FASTER, "Independent `loads`", "The chain"), (WARPS, "4224", "4")]
)
def test_a_verdict_goes_when_its_answer_changes(question, right, other):
    form = question._widget()
    form.entry.value = right
    form.button.click()
    assert "Correct" in form.feedback.value
    form.entry.value = other
    assert "Correct" not in form.feedback.value


def number(unit, answer, text="How many sectors, or how many times faster?"):
    return NumberExercise(text, answer=answer, unit=unit, tolerance=0.002)


@pytest.mark.parametrize(
    ("unit", "answer", "spellings"),
    [
        ("µs", 188, ["188 us", "188μs", "188 US", "0.188 ms", "1.88e-4 s", "188 microseconds", "≈ 188", "188 µs."]),
        ("", 12, ["12 sectors", "12 Sector", "１２", "\ufeff12\r\n", "24/2", "+12"]),
        ("", 1.25, ["1.25x", "1.25 ×", "×1.25", "1,25", "1.25 times faster", "5/4"]),
        ("TFLOP/s", 82.6, ["82.6 TFLOPS", "82.6 tflop/s", "82,600 GFLOP/s", "82.6 teraflops", "82.6 TFLOP per second"]),
        ("threads", 1e5, ["100 000", "100\u202f000", "100'000", "100_000", "100k", "0.1 million threads", "1×10⁵"]),
        ("%", 50, ["50%", "50 percent", "50"]),
        ("GB/s", -2, ["−2", "-2000 MB/s"]),
    ],
)
def test_a_number_as_people_type_it(unit, answer, spellings):
    assert [typed for typed in spellings if not number(unit, answer).check(typed)] == []


@pytest.mark.parametrize(
    ("unit", "typed", "words"),
    [
        ("ms", "12 GB", "Give the answer in ms"),
        ("ms", "12 m", "Give the answer in ms"),
        ("threads", "12 warps", "Give the answer in threads"),
        ("", "12%", "ambiguous"),
        ("", "12 KB", "ambiguous"),
        ("", "12 warps", "does not ask for 'warps'"),
        ("", "12 or 13", "is not one"),
        ("", "12/0", "is not one"),
        ("", "1e999", "is not one"),
        ("", "1" * 10_000, "is not one"),
    ],
)
def test_a_number_that_could_mean_something_else_is_not_judged(unit, typed, words):
    verdict = number(unit, 12).check(typed)
    assert verdict.status == "unanswered" and words in verdict.explanation


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    strategies.text("0123456789.,eE+-−/x×^ _'%kµms⁵½٣\n") | strategies.text(), strategies.sampled_from(["", "ms", "%"])
)
def test_any_text_gets_a_verdict(typed, unit):
    assert number(unit, 12).check(typed).status in ("passed", "failed", "unanswered")


def test_the_right_figure_in_another_unit_is_named_as_that():
    question = NumberExercise(
        "?", answer=1.19, unit="ms", tolerance=0.03, mistakes={0.00121: "Arithmetic", 1190: "Mine"}
    )
    assert "right figure in seconds" in question.check(0.00119).explanation
    assert question.check(0.00121).explanation == "Arithmetic"
    assert question.check(1190).explanation == "Mine"


def test_a_withheld_answer_is_neither_right_nor_wrong():
    choice = Prediction("?", choices={"a": "", "b": ""}, answer=...)
    assert [choice.check("a").status, NumberExercise("?", answer=...).check(3).status] == ["recorded"] * 2


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: Prediction("?", choices={"a": "", "b": ""}, answer="c"), "not one of the choices"),
        (lambda: LaunchExercise("?", starter={"block": 1}), "Any answer would pass"),
        (lambda: LaunchExercise("?", starter={"block": 1}, limits={"conflicts": 0}), "no limit called 'conflicts'"),
        (lambda: LaunchExercise("?", starter={"n": 1}, rules={"r": lambda m: m}).check(n=2), "asks for 'm'"),
        (lambda: NumberExercise("?", answer=4, weight=-1), "points in a gradebook"),
        (lambda: NumberExercise("?", answer="4"), "no quotes"),
        (lambda: NumberExercise("?", answer=4, tolerance=5), "0.05 for 5%"),
        (lambda: ProgramExercise("?", starter="", prints=3), "text in quotes"),
        (lambda: WARPS.verify(1), "does not pass"),
        (lambda: WARPS.verify(4224, [4225]), "wrong answer passes"),
        (lambda: WARPS.verify(4224, {1: "One SM"}), "without the words"),
        (lambda: LaunchExercise("?", starter={"n": 1}, rules={"r": lambda n: n}).verify(2), "starter already passes"),
    ],
)
def test_an_authors_mistake_is_named(mistake, words):
    with pytest.raises(LessonError, match=words):
        mistake()
