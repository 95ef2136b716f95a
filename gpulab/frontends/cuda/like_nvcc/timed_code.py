"""Code that reads the clock sees differences from nvcc that are too small for a profile to show.

nvcc sinks no work past a reading, into the branch that uses it, and it unrolls a short loop of known length 64 times.
"""

import re

READS_CLOCK = re.compile(r"sreg\.clock|%clock|globaltimer")
OPTIONS = ["-mllvm", "-disable-machine-sink", "-mllvm", "-unroll-partial-threshold=300"]


def options_for(ir: str) -> list[str]:
    """For the back end. They apply to the whole file."""
    return OPTIONS if READS_CLOCK.search(ir) else []
