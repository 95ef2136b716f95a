"""The libraries of NVIDIA's toolkit: where Thrust and CUB are, and what to say of those that are not here."""

import importlib.util
import re
from pathlib import Path

from gpulab.limits import limits

FOR_EACH = "cub::for_each"  # the kernel that does nothing but call the user's function, as for thrust::transform
CCCL_COMPILE_FACTOR = 5  # each algorithm of Thrust or CUB is a second's worth of templates

OWN_PRODUCT = "Use cublasGemmEx, or write the kernel with wmma."
OWN_KERNEL = "Write that step as a kernel of your own."
ONLY_KERNELS = "Leave out the bindings, and launch the kernels with gpulab.Kernel on NumPy arrays."

# By how a header's name starts: the library, and what to use in its place.
LEFT_OUT_HEADERS = {
    "cublas.h": ("cuBLAS's first API", "Include <cublas_v2.h>, and pass each call a handle."),
    "cublas": ("cuBLASLt and cuBLASXt", "Use cublasGemmEx, from <cublas_v2.h>."),
    "curand": ("this part of cuRAND", "Use XORWOW or Philox, from <curand_kernel.h> or <curand.h>."),
    "cufft": ("cuFFT", "Transform on the host, as with numpy.fft, or write the transform as a kernel."),
    "cusparse": ("cuSPARSE", "Write the sparse product as a kernel, or use cuBLAS on a dense matrix."),
    "cusolver": ("cuSOLVER", "Solve on the host, as with numpy.linalg."),
    "cudnn": ("cuDNN", "Write the layers as kernels, or as products with cuBLAS."),
    "cutensor": ("cuTENSOR", OWN_PRODUCT),
    "cutlass/": ("CUTLASS", OWN_PRODUCT),
    "cute/": ("CuTe", OWN_PRODUCT),
    "nccl": ("NCCL", "It simulates one GPU: copy with cudaMemcpy."),
    "npp": ("NPP", OWN_KERNEL),
    "nvml": ("NVML", "Ask cudaGetDeviceProperties or cudaMemGetInfo."),
    "nvfunctional": ("nvstd::function", "Pass a lambda as a template argument, or use a function pointer."),
    "nvrtc": ("NVRTC", "Compile the kernel's text with gpulab.Kernel."),
    "nvtx": ("this part of NVTX", "Use the ranges of <nvtx3/nvToolsExt.h>."),
    "nvToolsExt": ("this part of NVTX", "Use the ranges of <nvtx3/nvToolsExt.h>."),
    "cuda_gl_": ("OpenGL interoperability", "Copy the picture to the host, and write it to a file."),
    "helper_": ("the CUDA samples' helpers", "They are not part of CUDA: name the folder of your copy with -I."),
    **dict.fromkeys(("torch/", "ATen/", "c10/"), ("PyTorch", ONLY_KERNELS)),
}
CCCL_HEADERS = {"thrust/": "Thrust", "cub/": "CUB", "cuda/": "libcu++"}

# A precision's letter and a routine's name, as against a variable called cublasStatus.
BLAS_ROUTINE = r"cublas(I[sdcz]|[SDCZ](?!tat|tream|et|estroy|reate|all|heck))[a-z]{2}\w*"
# What is missing from the headers that gpulab has.
LEFT_OUT_NAMES = {
    rf"{BLAS_ROUTINE}|cublas\w+Ex|cublas(Fill|Side|Diag)\w+_t": (
        "cuBLAS",
        f"It has gemm, gemv, ger, geam and the routines on vectors, for real numbers. {OWN_KERNEL}",
    ),
    r"curand_(poisson|discrete)\w*|curandGenerate(Poisson|LongLong|Binomial)\w*": (
        "cuRAND",
        "Make the distribution from uniform numbers.",
    ),
    r"curand(State(MRG|Mtgp|Sobol|Scrambled)|DirectionVectors|SetQuasi)\w*": (
        "cuRAND",
        "Use XORWOW (curandState) or Philox (curandStatePhilox4_32_10_t).",
    ),
}


def cccl_folders() -> list[Path]:
    """The folder of NVIDIA's own Thrust, CUB and libcu++, if the extra `cccl` is installed."""
    package = importlib.util.find_spec("nvidia")  # all of NVIDIA's wheels share it
    places = (package and package.submodule_search_locations) or ()
    return [folder for place in places if (folder := Path(place, "cuda_cccl", "include")).is_dir()][:1]


def compile_seconds(source: str) -> float:
    """How long the compiler may take."""
    return limits.compile_seconds * (CCCL_COMPILE_FACTOR if re.search(r"\b(thrust|cub)(::|/)", source) else 1)


def library_refusal(error: str) -> str | None:
    """What to say, if clang's error comes from a library or a part of one that is not here."""
    if missing := re.match(r"'(.+)' file not found", error):
        return _header_refusal(missing[1])
    unknown = re.search(r"(?:undeclared identifier|unknown type name) '(\w+)'", error)
    for pattern, (library, instead) in LEFT_OUT_NAMES.items():
        if unknown and re.fullmatch(pattern, unknown[1]):
            return f"gpulab's {library} has no {unknown[1]}. {instead}"
    return None


def _header_refusal(header: str) -> str | None:
    for prefix, (library, instead) in LEFT_OUT_HEADERS.items():
        if header.startswith(prefix):
            return f"gpulab does not support {library} (<{header}>). {instead} If it is not used, remove the #include."
    for prefix, library in CCCL_HEADERS.items():
        if header.startswith(prefix) and not cccl_folders():
            return f'{library} (<{header}>) comes with an extra, which is not installed: pip install "gpulab[cccl]".'
    return None


def short_kernel_name(name: str) -> str:
    """Of a kernel of CUB or Thrust, whose full name can fill a page: "cub::DeviceScanKernel", "thrust::ReduceAgent"."""
    inner = re.search(r"_kernel_agent<([\w:]+)", name)
    words = (inner[1] if inner else name.partition("<")[0]).split("::")
    return FOR_EACH if "for_each" in words else f"{words[0]}::{words[-1]}"
