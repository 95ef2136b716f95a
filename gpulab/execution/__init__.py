"""What a launch computes: a SIMT interpreter in NumPy, and the checker and stepper built on it. It knows no time."""

from gpulab.execution.checking import Finding, Findings, check
from gpulab.execution.engine import estimate_seconds, execute
from gpulab.execution.faults import Fault
from gpulab.execution.observer import Observer
from gpulab.execution.progress import ProgressBar
from gpulab.execution.stepping import Steps, walk

__all__ = [
    "Fault",
    "Finding",
    "Findings",
    "Observer",
    "ProgressBar",
    "Steps",
    "check",
    "estimate_seconds",
    "execute",
    "walk",
]
