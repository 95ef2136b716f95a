"""Questions that check themselves, and the tools that save, test and grade lessons made of them.

Every question has `check(answer)`, which returns a `Verdict` and needs no browser.
"""

from gpulab.teaching.judging.advice import Advice
from gpulab.teaching.judging.launches import Call
from gpulab.teaching.questions.base import Question
from gpulab.teaching.questions.exercises import KernelExercise, LaunchExercise
from gpulab.teaching.questions.number import NumberExercise
from gpulab.teaching.questions.prediction import Prediction
from gpulab.teaching.questions.programs import ProgramExercise
from gpulab.teaching.verdict import Point, Verdict

__all__ = [
    "Advice",
    "Call",
    "KernelExercise",
    "LaunchExercise",
    "NumberExercise",
    "Point",
    "Prediction",
    "ProgramExercise",
    "Question",
    "Verdict",
]
