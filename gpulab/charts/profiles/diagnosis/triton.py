"""Advice for a Triton kernel, whose author chooses tiles and offsets, and has no say over lanes or shared memory."""

from dataclasses import replace

from gpulab.charts.kinds.panels import Verdict

ADVICE = {  # by what the kernel is limited by
    "scattered accesses": "Let a tile's offsets be consecutive along one axis, and start at a multiple of 16 bytes.",
    "misaligned accesses": "Start each tile at a multiple of 32 bytes, as by padding the rows.",
    "bank conflicts": "Triton lays out shared memory itself: try another shape of tile, or another num_warps.",
    "atomics": "Sum over a larger tile first, so that each program makes fewer.",
    "a small grid": "Use smaller tiles, or split the loop among several programs.",
    "idle lanes": "Use a larger tile or fewer num_warps, and a tile that the mask mostly keeps.",
    "accidental doubles": "Stay in tl.float32.",
    "accurate maths": "If a small error will do, use / and tl.sqrt, which are approximate; or compute it less often.",
}


def in_its_terms(verdict: Verdict) -> Verdict:
    return replace(verdict, advice=ADVICE.get(verdict.title.removeprefix("Limited by "), verdict.advice))
