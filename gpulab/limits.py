"""How much gpulab will take on. Every limit may be changed: `gpulab.limits.steps = 10**9`."""

from dataclasses import dataclass


@dataclass(slots=True)
class Limits:
    """Past any of these, gpulab stops with an error that names the limit."""

    source_bytes: int = 2 * 2**20
    compile_seconds: float = 30
    steps: int = 200_000_000  # instructions that one thread may run
    open_loop_seconds: float = 8  # CPU time in a loop whose end cannot be foreseen
    run_seconds: float = 3600  # estimated CPU time of one run or check
    call_depth: int = 1000
    memory_bytes: int = 2 * 2**30  # that a launch may take for the threads' stacks, or for the checker's records
    heap_bytes: int = 8 * 2**20  # for malloc and new in a kernel, as on a GPU
    printf_bytes: int = 2**20  # of one launch; the rest is dropped, as on a GPU


limits = Limits()
