"""What older GPUs lack. Source is always compiled for the newest, so the instructions themselves are inspected."""

from dataclasses import dataclass

from gpulab.devices import Device
from gpulab.errors import Unsupported
from gpulab.ptx.program import Entry, Instruction, Program


@dataclass(frozen=True)
class Feature:
    name: str
    since: float  # compute capability
    opcodes: tuple[str, ...]
    modifiers: tuple[str, ...] = ()  # any one of them

    def used_by(self, instruction: Instruction) -> bool:
        modified = not self.modifiers or any(modifier in self.modifiers for modifier in instruction.modifiers)
        return instruction.opcode in self.opcodes and modified


FEATURES = (
    Feature("tensor cores (wmma)", 7.0, ("wmma", "mma")),
    Feature("integer tensor cores", 7.5, ("wmma", "mma"), ("s8", "u8")),
    Feature("tensor cores for bfloat16, TF32 or double", 8.0, ("wmma", "mma"), ("bf16", "tf32", "f64")),
    Feature("matrix loads (ldmatrix)", 7.5, ("ldmatrix",)),
    Feature("packed dot products (__dp4a)", 6.1, ("dp4a", "dp2a")),
    Feature("warp matches (__match_any_sync)", 7.0, ("match",)),
    Feature("__nanosleep", 7.0, ("nanosleep",)),
    Feature("atomics on a single half", 7.0, ("atom", "red"), ("f16", "b16")),
    Feature("warp reductions (__reduce_add_sync)", 8.0, ("redux",)),
    Feature("asynchronous copies to shared memory", 8.0, ("cp",)),
    Feature("bfloat16 arithmetic", 8.0, ("add", "sub", "mul", "fma", "atom"), ("bf16", "bf16x2")),
)


def require_features(program: Program, entry: Entry, device: Device) -> None:
    """Raise Unsupported if the kernel uses something that the device does not have."""
    lacking = [feature for feature in FEATURES if float(device.compute_capability) < feature.since]
    functions = program.reachable(entry.function) if lacking else []
    for instruction in (each for function in functions for block in function.blocks for each in block.instructions):
        for feature in lacking:
            if feature.used_by(instruction):
                raise Unsupported(
                    f"Line {instruction.line} uses {feature.name}, which the {device.name} does not have: that needs"
                    f" compute capability {feature.since}, and it has {device.compute_capability}."
                    " Choose a newer device, such as the H100."
                )
