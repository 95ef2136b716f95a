"""The `__device__` and `__constant__` variables of a source file, which keep their values between launches."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from gpulab.errors import LaunchError
from gpulab.launch.address_space import HEAP, Allocation, constant_address, variable_address
from gpulab.limits import limits, machine_memory_bytes
from gpulab.ptx.program import Program, Symbol, Variable

FIRST_FUNCTION_ADDRESS = 0x10_0000
FUNCTION_SPACING = 16


class Variables(Mapping[str, np.ndarray]):
    """By name, each as a NumPy array that shares the variable's memory. Assigning to a name fills the variable."""

    def __init__(self, program: Program, heap_bytes: int | None = None) -> None:
        self._heap_bytes = heap_bytes or limits.heap_bytes
        self._allocations: dict[str, Allocation] = {}
        self._functions: list[str] = []
        self._named = {
            variable.name: variable
            for variable in program.variables.values()
            if variable.space in ("global", "const")
            and variable.name.replace("::", "_").isidentifier()
            and not variable.name.startswith("_Z")  # a mangled name is left only to what a library keeps for itself
        }
        self._loaded: dict[Program, list[Allocation]] = {}
        self.load(program)

    def load(self, program: Program) -> list[Allocation]:
        """The allocations that a build of the source needs. Builds share the variables that they have in common."""
        if program not in self._loaded:
            self._functions += [symbol for symbol in program.functions if symbol not in self._functions]
            inner = [variable for function in program.functions.values() for variable in function.variables]
            stored = [v for v in (*program.variables.values(), *inner) if v.space in ("global", "const")]
            fresh = [variable for variable in stored if variable.symbol not in self._allocations]
            for variable in fresh:
                self._allocate(variable)
            for variable in fresh:
                self._link(variable)
            if re.search(r"\b(malloc|free)\b", program.ptx) and HEAP not in self._allocations:
                self._allocate(Variable(HEAP, HEAP, "global", self._heap_bytes, 16))
            self._loaded[program] = list(self._allocations.values())
        return self._loaded[program]

    def _allocate(self, variable: Variable) -> None:
        try:
            if variable.size_bytes > machine_memory_bytes():
                raise MemoryError
            data = np.zeros(variable.size_bytes, np.uint8)
        except MemoryError:
            raise LaunchError(
                f"{variable.name} takes {variable.size_bytes:,} bytes, which gpulab cannot get from this computer. "
                "Declare it smaller."
            ) from None
        data[: len(variable.initial)] = np.frombuffer(variable.initial, np.uint8)
        base = (constant_address if variable.space == "const" else variable_address)(len(self._allocations))
        self._allocations[variable.symbol] = Allocation(
            variable.name, base, data, variable.space, dtype=variable.dtype, shape=variable.shape
        )

    def _link(self, variable: Variable) -> None:
        for offset, target in variable.pointers:
            self._bytes(variable.symbol)[offset : offset + 8].view(np.int64)[0] = self.address(target)

    def _bytes(self, symbol: str) -> np.ndarray:
        return np.asarray(self._allocations[symbol].data)

    def allocation(self, symbol: str) -> Allocation:
        return self._allocations[symbol]

    def address(self, symbol: Symbol) -> int:
        """The generic address of a variable or function; 0 for a function that the source only declares."""
        if symbol.name in self._allocations:
            return self._allocations[symbol.name].base + symbol.offset
        if symbol.name in self._functions:
            return FIRST_FUNCTION_ADDRESS + FUNCTION_SPACING * self._functions.index(symbol.name)
        return 0

    def function_at(self, address: int) -> str | None:
        number, inside = divmod(address - FIRST_FUNCTION_ADDRESS, FUNCTION_SPACING)
        return self._functions[number] if inside == 0 and 0 <= number < len(self._functions) else None

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._named:
            known = f"It has {', '.join(self._named)}." if self._named else "It has none."
            raise _UnknownVariable(f"The source has no __device__ or __constant__ variable called {name!r}. {known}")
        variable = self._named[name]
        data = self._bytes(variable.symbol)
        return data if variable.dtype is None else np.ndarray(variable.shape, variable.dtype, data)

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        """Fewer values than the variable holds fill its start, as cudaMemcpyToSymbol would."""
        target = self[name]
        try:
            given = np.asarray(values, target.dtype if target.dtype.names else None)
            converted = given.astype(target.dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise LaunchError(f"{name} holds {target.dtype} values, and these do not convert: {error}") from None
        if target.dtype.kind in "iub" and not np.array_equal(converted, given):
            raise LaunchError(f"{name} holds {target.dtype} values, and some of these are not. Round or scale them.")
        if given.size > target.size:
            raise LaunchError(f"{name} holds {target.size:,} values, not {given.size:,}. Declare it larger.")
        if given.ndim == 0:
            target[...] = converted
        else:
            target.reshape(-1)[: given.size] = converted.ravel()

    def __iter__(self) -> Iterator[str]:
        return iter(self._named)

    def __len__(self) -> int:
        return len(self._named)

    def __repr__(self) -> str:
        return repr(dict(self))


class _UnknownVariable(LaunchError, KeyError):
    """Also a KeyError, so that `in` and `get` work."""

    __str__ = LaunchError.__str__
