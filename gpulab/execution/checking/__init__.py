"""Finding the bugs that a GPU may hide.

The interpreter itself notices bad addresses and endless loops. The rest is found by watching it: races (races, with
happens_before, shadow and roles), reads of shared memory that nobody wrote (races too), other values that come from
nowhere (undefined_values, with probes), and divergent barriers (barriers).
"""

from gpulab.execution.checking.checker import check
from gpulab.execution.checking.findings import Finding, Findings

__all__ = ["Finding", "Findings", "check"]
