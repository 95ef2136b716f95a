"""An index past one axis. The address may still lie inside the array, so only the front end can point it out.

It does so with `mark.index.reads._a.1.2 index, length`: a read of `a` along axis 1 of its 2.
"""

import numpy as np

from gpulab.execution.checking.findings import Finding
from gpulab.execution.faults import and_others
from gpulab.execution.interpreter.groups import Group
from gpulab.launch.lanes import Value
from gpulab.ptx.program import Instruction


def past_an_axis(mark: Instruction, group: Group, index: Value, length: Value) -> Finding | None:
    """As in Python, a negative index counts from the end."""
    index, length = (np.broadcast_to(each, group.width).astype(np.int64) for each in (index, length))
    outside, count = group.within((index >= length) | (index < -length))
    if not count:
        return None
    _, verb, name, axis, axes = mark.modifiers
    name, first = name[1:], outside.nonzero()[0][:1]
    at, size, who = int(index[first[0]]), int(length[first[0]]), group.batch.name_thread(group.batch_lanes(first)[0])
    element = ", ".join(str(at) if each == int(axis) else "…" for each in range(int(axes)))
    extent = f"{name if axes == '1' else f'axis {axis} of {name}'} has {size:,} element{'s' * (size != 1)}"
    what = f"On line {mark.line}, {who} {verb} {name}[{element}], out of bounds: {extent}."
    fix = f"Guard the access with a test of that index against {name}.shape[{axis}], or check the test that is there."
    if axes != "1":
        fix += " Check the order of the indices too. Numba tests none of them, so this may reach another row."
    return Finding(
        "out_of_bounds", "error", (mark.line,), what + and_others(count, group.batch.is_whole_launch), fix, name
    )
