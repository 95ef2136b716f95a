"""The checker's view of a launch. Unlike an observer, it sees only the lanes that act, and how they synchronise."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gpulab.execution.interpreter.groups import Group
from gpulab.launch.address_space import Region
from gpulab.launch.lanes import Index, Value
from gpulab.ptx.program import Instruction

if TYPE_CHECKING:
    from gpulab.execution.interpreter.access import Piece, Site
    from gpulab.execution.interpreter.batch import Batch


class Monitor:
    """Override the events of interest."""

    spaces: tuple[str, ...] = ("global", "shared", "local", "const")  # it need not be shown accesses to others

    def begin(self, batch: Batch) -> None:
        """A batch starts."""

    def touch(self, site: Site, region: Region, piece: Piece, lanes: Index, stored: Value) -> None:
        """These lanes of the batch are about to access the region. A plain store gives its values."""

    def barrier(self, arrivals: list[Group]) -> None:
        """These groups pass a block barrier together."""

    def warp_barrier(self, group: Group, members: Value) -> None:
        """Each lane has waited for the lanes of its warp that its `members` name."""

    def fence(self, group: Group, instruction: Instruction) -> None:
        """The group passes a memory fence, or commits or waits for its asynchronous copies."""
