"""`%%cuda`: a notebook cell of CUDA, whose kernels become Python variables.

    %load_ext gpulab

    %%cuda -D TILE=16
    __global__ void transpose(const float* in, float* out, int n) { ... }

A cell with a main() also runs as a program, and the variable `program` then holds its launches and profiles.
`%%gpulab` is the same magic, for notebooks in which another extension has taken the first name.
"""

import keyword
import shlex
import sys
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, cell_magic, magics_class
from IPython.core.magic_arguments import MagicArgumentParser

from gpulab import host
from gpulab.cell_variables import CellVariables
from gpulab.errors import CompileError, Error, stoppable
from gpulab.frontends.cuda import compile_source
from gpulab.frontends.cuda.lookup import bare_name, shortest_name
from gpulab.frontends.cuda.source import template_kernels
from gpulab.kernel import Kernel
from gpulab.toolchain.native import host_target

__all__ = ["load_ipython_extension"]

FILENAME = "cell.cu"
OPTIONS = MagicArgumentParser(prog="%%cuda")
OPTIONS.add_argument("-D", dest="defines", metavar="NAME[=VALUE]", action="append", default=[])
OPTIONS.add_argument("-I", dest="include_dirs", metavar="FOLDER", action="append", default=[])
OPTIONS.add_argument("-maxrregcount", "--maxrregcount", dest="max_registers", metavar="N", type=int)
OPTIONS.add_argument("--device", default="H100")
OPTIONS.add_argument("--check", action="store_true")
OPTIONS.add_argument("--sample", action="store_true")
OPTIONS.add_argument("--no-run", action="store_true")
OPTIONS.add_argument("arguments", metavar="-- ARGUMENT", nargs="*")


@dataclass
class Cell:
    """A cell's source and options. Its kernels share their __device__ and __constant__ variables."""

    source: str
    options: Namespace
    first_kernel: Kernel | None = None

    @property
    def defines(self) -> dict[str, str]:
        parts = (define.partition("=") for define in self.options.defines)
        return {name: value if equals else "1" for name, equals, value in parts}

    @property
    def include_dirs(self) -> list[Path]:
        return [Path(folder).absolute() for folder in (".", *self.options.include_dirs)]

    def kernel(self, name: str) -> Kernel:
        if self.first_kernel is not None:
            return self.first_kernel.sibling(name)
        registers = self.options.max_registers
        self.first_kernel = Kernel(
            self.source, name, self.defines, registers, include_dirs=self.include_dirs, filename=FILENAME
        )
        return self.first_kernel

    def is_program(self) -> bool:
        return not self.options.no_run and "main" in self.source and host.has_main(self.source)

    def run(self) -> "host.ProgramRun":
        options = self.options
        flags = [f"-D{define}" for define in options.defines] + [f"-I{folder}" for folder in options.include_dirs]
        flags += [] if options.max_registers is None else ["-maxrregcount", str(options.max_registers)]
        return host.run_source(
            self.source,
            options.arguments,
            flags=flags,
            filename=FILENAME,
            device=options.device,
            check=options.check,
            sample=options.sample,
        )


class KernelFamily:
    """The kernels that share a name. `reduce["float", 256]` is a template's instance, `scale["int*"]` an overload."""

    def __init__(self, cell: Cell, name: str, members: list[str], template_parameters: str | None) -> None:
        self._cell = cell
        self._name = name
        self._members = members
        self._template_parameters = template_parameters

    def __getitem__(self, key: object) -> Kernel:
        arguments = ", ".join(_as_cpp(argument) for argument in (key if isinstance(key, tuple) else (key,)))
        if arguments in self._members:
            return self._cell.kernel(arguments)
        is_template = self._template_parameters or any("<" in member for member in self._members)
        return self._cell.kernel(f"{self._name}<{arguments}>" if is_template else f"{self._name}({arguments})")

    def __getattr__(self, attribute: str) -> object:
        """Where the cell itself makes just one instance, the family stands for it."""
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        if len(self._members) != 1:
            raise CompileError(repr(self))
        return getattr(self._cell.kernel(self._members[0]), attribute)

    def __repr__(self) -> str:
        if self._template_parameters:
            return (
                f"{self._name} is a kernel template with the parameters <{self._template_parameters}>. "
                f'Put its arguments in square brackets, types as strings, as in reduce["float", 256].'
            )
        choices = " or ".join(f'{self._name}["{member}"]' for member in self._members)
        return f"{self._name} names several kernels. Choose one: {choices}."


def _as_cpp(argument: object) -> str:
    if isinstance(argument, np.dtype) or (isinstance(argument, type) and issubclass(argument, np.generic)):
        name = np.dtype(argument).name
        return {"float16": "__half", "float32": "float", "float64": "double", "bool": "bool"}.get(name, f"{name}_t")
    if isinstance(argument, type):
        return argument.__name__
    return str(argument).lower() if isinstance(argument, bool) else str(argument)


@magics_class
class CudaMagics(Magics):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self.variables = CellVariables(shell, kinds=(Kernel, KernelFamily, host.ProgramRun))

    @cell_magic
    def cuda(self, line: str, body: str) -> None:
        """Compiles the cell as CUDA, and makes each of its kernels a Python variable of the same name.

        -D NAME=VALUE defines a macro, -I FOLDER adds a folder of headers, -maxrregcount N caps a thread's registers.

        A cell with a main() runs as a program, whose result is the variable `program`. --device NAME chooses the GPU,
        --check checks every launch, --sample only profiles them, and --no-run just defines the kernels.
        Words after -- are the program's arguments.
        """
        # The magic's own line stays, as a comment, so that line numbers are the ones the notebook shows.
        source = f"// %%cuda\n{body}"
        with stoppable(), self.variables.redefined_by(source) as define:
            cell = Cell(source, _read_options(line))
            if cell.is_program():
                host_target()  # on Windows, this refuses before anything is compiled
            kernels, refusals = _kernels(cell)
            define(kernels)
            if cell.is_program():
                define({"program": cell.run()})
            elif not kernels and not refusals:
                print("This cell has no kernel: no function is declared `__global__ void`.", file=sys.stderr)
            if refusals:
                raise refusals[0]


def _kernels(cell: Cell) -> tuple[dict[str, Kernel | KernelFamily], list[Error]]:
    """By variable name. A kernel that gpulab refuses does not keep the cell's others from being defined."""
    program = compile_source(cell.source, defines=cell.defines, include_dirs=cell.include_dirs, filename=FILENAME)
    for warning in program.warnings:
        print(warning, file=sys.stderr)
    templates = template_kernels(program.source)
    members: dict[str, list[str]] = {name: [] for name in templates}
    for entry in program.kernels:
        members.setdefault(bare_name(entry.name), []).append(shortest_name(entry, program))
    kernels: dict[str, Kernel | KernelFamily] = {}
    refusals = []
    for name, found in members.items():
        variable = f"{name}_" if keyword.iskeyword(name) else name
        try:
            if len(found) == 1 and "<" not in found[0] and name not in templates:
                kernels[variable] = cell.kernel(found[0])
            else:
                kernels[variable] = KernelFamily(cell, name, found, templates.get(name))
        except Error as error:
            refusals.append(error)
    return kernels, refusals


def _read_options(line: str) -> Namespace:
    try:
        return OPTIONS.parse_args(shlex.split(line))
    except (UsageError, ValueError) as error:
        raise UsageError(f"{error}\nRun %%cuda? to see the options.") from None


def load_ipython_extension(shell: InteractiveShell) -> None:
    magics = CudaMagics(shell)
    shell.register_magics(magics)
    shell.register_magic_function(shell.find_cell_magic("cuda"), "cell", "gpulab")
    shell.events.register("post_run_cell", magics.variables.after_any_cell)
