"""What a launch computes: a SIMT interpreter in NumPy, and the checker and stepper built on it. It knows no time.

To read it in order: launch (what is asked), decode (PTX to closures), scheduler (which lanes run next), groups
(divergence), access (memory), and the tables in instructions/.
"""

from gpulab.execution.arguments import RawArguments
from gpulab.execution.checking import Finding, Findings, check
from gpulab.execution.engine import estimate_seconds, execute
from gpulab.execution.faults import Fault
from gpulab.execution.features import require_features
from gpulab.execution.launch import Launch, make_launch
from gpulab.execution.layout import static_shared_bytes
from gpulab.execution.lazy import LazyArray
from gpulab.execution.memory import Allocation, GlobalMemory
from gpulab.execution.observer import Observer
from gpulab.execution.progress import ProgressBar
from gpulab.execution.stepping import Steps, walk
from gpulab.execution.variables import Variables

__all__ = [
    "Allocation",
    "Fault",
    "Finding",
    "Findings",
    "GlobalMemory",
    "Launch",
    "LazyArray",
    "Observer",
    "ProgressBar",
    "RawArguments",
    "Steps",
    "Variables",
    "check",
    "estimate_seconds",
    "execute",
    "make_launch",
    "require_features",
    "static_shared_bytes",
    "walk",
]
