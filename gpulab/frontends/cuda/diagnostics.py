"""Turns what clang printed into one gpulab error that points at the user's own lines.

clang's messages are good, and are kept. What is dropped is the trail through headers that the user never wrote; what
is added is advice on the mistakes that CUDA beginners make, and the name of any feature that gpulab leaves out.
"""

import re
import unicodedata
from dataclasses import dataclass, field

from gpulab.errors import CompileError, Error, Unsupported
from gpulab.frontends.cuda.source import code_only, template_kernels
from gpulab.toolchain.clang import is_library_file
from gpulab.toolchain.nvidia_libraries import library_refusal

INSTANCE_FILE = "<kernel name>"  # where the line that makes a template instance pretends to be
HEADING = re.compile(r"(?:(.+?):(\d+):(\d+): )?(?:fatal )?(error|warning|note): (.*)")
EXCERPT = re.compile(r" *\d* \|( |$)")
# Warnings of mistakes that change results, and that no run can be sure to show.
SERIOUS = re.compile(
    r"\[-W(\S*uninitialized|return-type|parentheses|empty-body|division-by-zero|shift-count\S*|user-defined-warnings)\]"
)
UNSET_READ = re.compile(r"variable '(.+?)' is uninitialized when used here")
# Where a grid or a block is given: in a launch, or as the value of a dim3.
SHAPES = re.compile(r"<<<([^;]{0,400}?)>>>|\bdim3\s+\w+\s*=([^;]{0,400});")
ERRORS_SHOWN = 3
NOTES_SHOWN = 2
LONGEST_LINE = 300

# What gpulab leaves out: its name, and what to do instead.
LEFT_OUT = {
    "textures": ("textures", "Pass the data as a `const T* __restrict__` array and index it."),
    "surfaces": ("surfaces", "Pass the data as an ordinary array and index it."),
    "dynamic_parallelism": ("dynamic parallelism", "Launch every kernel from the host."),
    "clusters": ("thread block clusters", "Share data within a block, or through global memory."),
    "wide_tiles": ("tiles of more than 32 threads", "Use tiles of a warp or less, or the whole block."),
    "split_pipelines": ("pipelines and barriers for part of a block", "Let every thread of the block take part."),
    "saturating_mma": ("saturating mma_sync", "Leave out its last argument."),
    "maxnreg": ("__maxnreg__", "Use __launch_bounds__, or max_registers."),
    "fp8": ("8-bit floating-point types", "Use half or bfloat16."),
    "driver": ("the driver API", "Use the runtime API (cudaMalloc, <<<...>>>)."),
}

# How clang complains when a source uses one of those.
SYMPTOMS = {
    r"no template named 'texture'|'(cuda_)?texture\w*\.h'|identifier '(tex[123]D|texCube|cuda\w*Tex)": "textures",
    r"no template named 'surface'|'surface\w*\.h'|identifier 'surf[123]D": "surfaces",
    r"__global__ function.* (in|from) __(global|device)__": "dynamic_parallelism",
    r"'cuda(ConfigureCall|DeviceSynchronize)'(?s:.*) (in|from) __(global|device)__": "dynamic_parallelism",
    r"'cudaStream(TailLaunch|FireAndForget)'": "dynamic_parallelism",
    r"__cluster_dims__": "clusters",
    r"__maxnreg__": "maxnreg",
    r"'cuda_fp[46]\.h'|'__nv_(cvt_\w*)?fp8|'__NV_(E4M3|E5M2|SATFINITE)": "fp8",
    r"(type name|identifier) '(CU[a-z]\w*|cu(Init|Ctx|Device|Module|Mem|Launch)\w*)'": "driver",
}

ADVICE = {
    r"to __host__ function .*(in|from) __(global|device)__": (
        "Device code can call only functions marked __device__. If the function is yours, add that to it."
    ),
    r"to __device__ function .*(in|from) __host__": "This needs device code. Is __global__ or __device__ missing?",
    r"to __host__ variable 'c(out|err)'": "Device code prints with printf.",
    r"function '.*' cannot overload": "Give the declaration and the definition the same __host__ and __device__.",
    r"reference to '\w+' is ambiguous": "The C++ library may have that name too. Rename yours, or write :: before it.",
    r"to __host__ variable '(?!c(out|err)')": "Pass it as an argument, or make it const, __constant__ or __device__.",
    r"variable.length array": "Give the array a constant size, or use `extern __shared__` with shared_bytes.",
    r"kernel function type .* must have void return type": "A kernel gives its results through pointer parameters.",
    r"initialization is not supported for __shared__": "Let the threads fill it, then call __syncthreads().",
    r"(type name|identifier) 'half2?'": "Add #include <cuda_fp16.h>.",
    r"ambiguous \(with operand types .*(half|bfloat16)": "Convert one side, as with __half2float or __float2half.",
    r"file not found": "Put the header beside the source, or remove the #include if the kernels do not need it.",
}


@dataclass
class Diagnostic:
    file: str
    line: int
    column: int
    level: str
    text: str
    printed: list[str]  # the heading, and the excerpt of the source under it
    notes: list["Diagnostic"] = field(default_factory=list)

    @property
    def is_the_users(self) -> bool:
        return self.line > 0 and not self.file.startswith("<") and not is_library_file(self.file)

    @property
    def place(self) -> "Diagnostic":
        """A fault inside a library's template is the fault of the user's line that asked for it."""
        return next((each for each in (self, *self.notes) if each.is_the_users), self)

    def __str__(self) -> str:
        notes = [note for note in self.notes if note.is_the_users][:NOTES_SHOWN]
        lines = self.printed if self.is_the_users else [f"{self.level}: {self.text}"]
        return "\n".join(line[:LONGEST_LINE] for line in [*lines, *(line for note in notes for line in note.printed)])


def left_out(feature: str, line: int, filename: str) -> Unsupported:
    name, instead = LEFT_OUT[feature]
    return Unsupported(f"{filename}, line {line}: gpulab does not support {name}. {instead}")


def explain(output: str, source: str, filename: str) -> Error:
    """The error to raise for a compilation that failed with `output`."""
    errors = errors_in(output)
    if not errors or "error in backend" in errors[0].text:
        return _compiler_failure(errors[0].text if errors else output, filename)
    first = errors[0]
    if refusal := _unsupported(first):
        return refusal
    if first.file == INSTANCE_FILE:
        known = ", ".join(f"{name}<{taken}>" for name, taken in template_kernels(source).items()) or "none"
        return CompileError(f"Cannot make that kernel instance: {first.text}. The kernel templates here: {known}.")
    where = f"{first.place.file}, line {first.place.line}" if first.place.is_the_users else filename
    parts = [f"{where}: the source does not compile.", *map(str, errors[:ERRORS_SHOWN])]
    return CompileError("\n".join([*parts, *_advice(first, source, filename)]))


def errors_in(output: str) -> list[Diagnostic]:
    return [each for each in _parse(output) if each.level == "error" and "too many errors" not in each.text]


def missing_feature(error: Diagnostic) -> str | None:
    """The key in LEFT_OUT of what the error comes from."""
    evidence = "\n".join([*error.printed, *(note.text for note in error.notes)])
    return next((feature for symptom, feature in SYMPTOMS.items() if re.search(symptom, evidence)), None)


def warnings_in(output: str) -> tuple[str, ...]:
    warnings = (each for each in _parse(output) if each.level == "warning" and each.is_the_users)
    return tuple(str(warning) for warning in warnings if SERIOUS.search(warning.text))


def comma_warnings(source: str, filename: str) -> list[str]:
    """A grid or block written (a, b), which compiles, and launches b."""
    code, warnings = code_only(source), []
    for found in SHAPES.finditer(code):
        for shape in _arguments(found[1] or found[2] or ""):
            sizes = _arguments(shape[1:-1]) if shape.startswith("(") and shape.endswith(")") else []
            if len(sizes) > 1:
                line = code.count("\n", 0, found.start()) + 1
                warnings.append(
                    f"{filename}:{line}: warning: {shape} is C's comma operator, and means only {sizes[-1]}. "
                    f"For a grid or block of several dimensions, write dim3{shape}."
                )
    return warnings


def _arguments(text: str) -> list[str]:
    """The parts between the commas that no bracket encloses. There are none if a bracket closes too soon."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if depth < 0:
            return []
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [" ".join(part.split()) for part in parts]


def unset_reads(output: str, filename: str) -> list[tuple[int, str]]:
    """The line and the variable of each read that clang is sure comes before any write."""
    found = ((each, UNSET_READ.match(each.text)) for each in _parse(output) if each.file == filename)
    return sorted({(each.line, name[1]) for each, name in found if name})


def _parse(output: str) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    latest = None
    for line in output.splitlines():
        if latest and EXCERPT.match(line):
            latest.printed.append(line)
        elif parts := HEADING.match(line):
            file, number, column, level, text = parts.groups("")
            latest = Diagnostic(file, int(number or 0), int(column or 0), level, text, [line])
            (found[-1].notes if latest.level == "note" and found else found).append(latest)
    return found


def _unsupported(error: Diagnostic) -> Unsupported | None:
    place = error.place
    if feature := missing_feature(error):
        return left_out(feature, place.line, place.file)
    if refusal := library_refusal(error.text):
        return Unsupported(f"{place.file}, line {place.line}: {refusal}")
    return None


def _advice(error: Diagnostic, source: str, filename: str) -> list[str]:
    evidence = "\n".join(each.text for each in (error, *error.notes))
    advice = [text for symptom, text in ADVICE.items() if re.search(symptom, evidence)]
    if re.fullmatch(r"\S+\.(cu|cuh|cpp)", source.strip()):
        advice.append("This looks like the name of a file. To read one, use Kernel.from_file.")
    if error.place.file == filename:
        line = "".join(code_only(source).split("\n")[error.place.line - 1 : error.place.line])
        for character in dict.fromkeys(each for each in line if not each.isascii() and not each.isalpha()):
            name = unicodedata.name(character, "unnamed character").lower()
            advice.append(f"The line holds {character!r} (U+{ord(character):04X}, {name}). Type it again in ASCII.")
    return advice


def _compiler_failure(output: str, filename: str) -> Error:
    if re.search("out of memory|bad_alloc|Allocation failed", output):
        return CompileError(
            f"{filename}: the compiler ran out of memory. Look for a macro or template that never ends."
        )
    reason = output.strip().partition("\n")[0][:LONGEST_LINE]
    return Unsupported(
        f"{filename}: clang could not make GPU code of this source ({reason}). Try a plainer form of it."
    )
