import pytest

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
        (WARPS, "42,24", "unanswered", "is not one"),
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
    _, choices, button, feedback, _ = FASTER._widget().children
    assert button.disabled
    choices.value = "The chain"
    assert "Not yet" not in feedback.value
    button.click()
    assert "It waits" in feedback.value


def test_the_number_form():
    _, row, feedback, _ = WARPS._widget().children
    row.children[0].value = "4224"
    assert "Correct" in feedback.value


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: Prediction("?", choices={"a": "", "b": ""}, answer="c"), "not one of the choices"),
        (lambda: LaunchExercise("?", starter={"block": 1}), "Any answer would pass"),
        (lambda: LaunchExercise("?", starter={"block": 1}, limits={"conflicts": 0}), "no limit called 'conflicts'"),
        (lambda: LaunchExercise("?", starter={"n": 1}, rules={"r": lambda m: m}).check(n=2), "asks for 'm'"),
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
