"""What a launch computes. It knows nothing of the GPU's time. There is one function for each purpose:

run     every thread, for the results: interpreted, or compiled where that repays
check   every thread, for the bugs that a GPU may hide
trace   a sample of the blocks, for the timing model
steps   one warp, a source line at a time

The last three watch the interpreter through an Observer. A Counter adds up each warp's work, in native code.
"""

from gpulab.execution.checking import Finding, Findings, check
from gpulab.execution.choice import Choice
from gpulab.execution.compiled.counting import Counter, Visits
from gpulab.execution.compiled.values import NotCompiled
from gpulab.execution.estimates import estimate
from gpulab.execution.faults import Fault, FaultHandler, raise_fault
from gpulab.execution.interpreter.batch import LANES_PER_WORK, Batch
from gpulab.execution.interpreter.observer import ALL_SPACES, MemoryAccess, Observer
from gpulab.execution.progress import ProgressBar
from gpulab.execution.running import run, trace
from gpulab.execution.steering import steering_inputs
from gpulab.execution.stepping import Steps, steps

__all__ = [
    "ALL_SPACES",
    "LANES_PER_WORK",
    "Batch",
    "Choice",
    "Counter",
    "Fault",
    "FaultHandler",
    "Finding",
    "Findings",
    "MemoryAccess",
    "NotCompiled",
    "Observer",
    "ProgressBar",
    "Steps",
    "Visits",
    "check",
    "estimate",
    "raise_fault",
    "run",
    "steering_inputs",
    "steps",
    "trace",
]
