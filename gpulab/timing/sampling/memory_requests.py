"""From 32 addresses to what the memory system sees: lines and sectors, banks and wavefronts.

Global and local memory move in 32-byte sectors, four to a line, so a request costs what it touches, not what it uses.
The storage behind shared memory and L1 has 32 banks of 4 bytes, each good for one word a cycle. One such cycle is a
wavefront, and lanes that want different words of one bank need a wavefront each.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpulab.devices import WARP_SIZE
from gpulab.timing.jit import compiled, step, wrapped
from gpulab.timing.tables import LINE_BYTES, SECTOR_BYTES, Access, Space

Addresses = NDArray[np.int64]
Mask = NDArray[np.bool_]
WORD_BYTES = 4
TAG_BANKS = 4


@compiled
def coalesce(
    addresses: Addresses, mask: Mask, size: int, like: Any, requests: Any, touches: Any, used: Any, scratch: Any
) -> None:
    """Append a request for each warp with an active lane. `used` counts the requests and the touches."""
    first_warp, visit, access, space, kind = like
    for warp in range(len(mask) // WARP_SIZE):
        active = scratch[0]
        lanes = 0
        for lane in range(WARP_SIZE):
            active[lane] = addresses[warp * WARP_SIZE + lane] if mask[warp * WARP_SIZE + lane] else -1
            lanes += active[lane] >= 0
        if lanes == 0:
            continue
        request = requests[used[0]]
        used[0] += 1
        request.warp, request.visit, request.access = first_warp + warp, visit, access
        request.space, request.kind, request.bytes, request.first_touch = space, kind, lanes * size, used[1]
        request.weight = request.touches = request.sectors = request.wavefronts = request.ideal_wavefronts = 0
        request.continued = False
        if space == Space.CONST:
            request.wavefronts = distinct(active)
        elif space == Space.LOCAL:
            touch_local(request, active, size, touches)
        else:
            count_wavefronts(request, active, size, scratch[1], scratch[2])
        if space == Space.GLOBAL:
            touch_global(request, active, size, touches)
            if kind >= Access.ATOMIC:
                count_passes(request, active, touches, scratch[1])
        request.tag_cycles = count_tag_cycles(request, touches, scratch[1])
        used[1] += request.touches


@step
def touch_global(request: Any, active: Addresses, size: int, touches: Any) -> None:
    for address in active:
        if address >= 0:
            touch(request, address, size, touches)


@step
def touch_local(request: Any, active: Addresses, size: int, touches: Any) -> None:
    """Local memory is interleaved: each word of the stack is a line, which holds that word of all 32 lanes."""
    for word in range(max(size // WORD_BYTES, 1)):
        for lane in range(WARP_SIZE):
            if active[lane] >= 0:
                line = active[lane] // WORD_BYTES + word
                touch(request, line * LINE_BYTES + lane * WORD_BYTES, min(size, WORD_BYTES), touches)
    request.wavefronts = max(size // WORD_BYTES, 1)


@step
def touch(request: Any, address: int, size: int, touches: Any) -> None:
    line, sector = address >> 7, 1 << ((address >> 5) & 3)
    end = request.first_touch + request.touches
    at = end - 1
    while at >= request.first_touch and touches[at].line != line:
        at -= 1
    if at < request.first_touch:
        at = end
        request.touches += 1
        touches[at].line, touches[at].sectors, touches[at].bytes, touches[at].passes = line, 0, 0, 0
    request.sectors += touches[at].sectors & sector == 0
    touches[at].sectors |= sector
    touches[at].bytes += size


@step
def count_tag_cycles(request: Any, touches: Any, depth: Any) -> int:
    """Each bank of L1's tags looks up a line a cycle. Neighbours are in different banks; others fall by a hash."""
    depth[:TAG_BANKS] = 0
    deepest = 0
    for at in range(request.first_touch, request.first_touch + request.touches):
        line = touches[at].line
        scrambled = wrapped(line // TAG_BANKS * 0x1E3779B97F4A7C15)
        bank = (line ^ (scrambled ^ scrambled >> 29) * 0x3F58476D1CE4E5B9 >> 40) & (TAG_BANKS - 1)
        depth[bank] += 1
        deepest = max(deepest, depth[bank])
    return deepest


@step
def count_wavefronts(request: Any, active: Addresses, size: int, depth: Any, first_word: Any) -> None:
    """A wavefront carries 128 bytes, so wide accesses are served in groups of lanes, each with its own conflicts."""
    shift = 4 if size > 8 else 3 if size > 4 else 2
    banks = LINE_BYTES >> shift
    group = banks
    may_pair = group < WARP_SIZE and request.kind == Access.LOAD and request.space == Space.SHARED
    if may_pair and (paired(active, 1) or paired(active, 2)):
        group *= 2
    take_turns = request.kind == Access.ATOMIC or request.kind == Access.RETRIED_ATOMIC
    for start in range(0, WARP_SIZE, group):
        deepest = 0
        depth[:] = 0
        for lane in range(start, start + group):
            if active[lane] < 0:
                continue
            word = active[lane] >> shift
            bank = word & (banks - 1)
            if depth[bank] == 0:
                first_word[bank] = word
            elif not take_turns and (word == first_word[bank] or asked_before(active, start, lane, shift)):
                continue
            depth[bank] += 1
            deepest = max(deepest, depth[bank])
        request.wavefronts += deepest
        request.ideal_wavefronts += deepest > 0


@step
def paired(active: Addresses, distance: int) -> bool:
    """Whether each lane reads what its partner reads, so that the two count as one."""
    unpaired = 0
    for lane in range(WARP_SIZE):
        mine, partners = active[lane], active[lane ^ distance]
        unpaired += mine >= 0 and partners >= 0 and mine != partners
    return unpaired == 0


@step
def asked_before(active: Addresses, start: int, lane: int, shift: int) -> bool:
    earlier = lane - 1
    while earlier >= start and active[earlier] >> shift != active[lane] >> shift:
        earlier -= 1
    return earlier >= start


@step
def distinct(active: Addresses) -> int:
    """The constant cache serves one address at a time."""
    count = 0
    for lane in range(WARP_SIZE):
        count += active[lane] >= 0 and not asked_before(active, 0, lane, 0)
    return count


@step
def count_passes(request: Any, active: Addresses, touches: Any, depth: Any) -> None:
    """L2 updates a sector at a time, and each word of it once. Lanes that share a word need a pass each."""
    words = SECTOR_BYTES // WORD_BYTES
    for at in range(request.first_touch, request.first_touch + request.touches):
        depth[:] = 0
        for address in active:
            if address >> 7 == touches[at].line:
                depth[(address >> 2) & 31] += 1
        for first in range(0, WARP_SIZE, words):
            deepest = 0
            for word in range(first, first + words):
                deepest = max(deepest, depth[word])
            touches[at].passes += min(deepest, 1) if request.kind == Access.COMBINED_ATOMIC else deepest
