"""The toolkit's headers, in the languages and orders in which NVIDIA's can be included."""

import shutil
import subprocess

import pytest

from gpulab.host import run_source
from gpulab.toolchain.clang import HEADERS

FOR_C = """cuda.h cuda_runtime.h cuda_runtime_api.h driver_types.h driver_functions.h vector_types.h vector_functions.h
    builtin_types.h device_launch_parameters.h channel_descriptor.h cuda_profiler_api.h cuComplex.h math_constants.h
    cuda_fp16.h nvtx3/nvToolsExt.h math.h stdlib.h stdint.h""".split()
FOR_CPP = [*FOR_C, "cuda_bf16.h", "cmath", "algorithm"]
# As the samples' helper_cuda.h has it.
PROGRAM = """
#include <stdio.h>
#if defined(__DRIVER_TYPES_H__) && defined(__CUDA_RUNTIME_H__)
int main(void) {
    struct cudaDeviceProp properties;
    enum cudaError error = cudaGetDeviceProperties(&properties, 0);
    float4 vector = make_float4(1, 2, 3, 4);
    struct cudaExtent extent = make_cudaExtent(5, 6, 7);
    cudaProfilerStart();
    printf("%d %d %g %d %g %s", error, properties.warpSize, vector.w, (int)extent.depth,
           cuCabsf(make_cuComplex(3, 4)), cudaGetErrorName(cudaErrorInvalidPtx));
    return 0;
}
#endif
"""
needs_gcc = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


def including(headers):
    return "".join(f"#include <{name}>\n" for name in headers)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("filename", "headers"), [("a.c", FOR_C), ("a.cpp", FOR_CPP), ("a.cu", FOR_CPP)])
def test_a_program_includes_them_in_either_order(filename, headers, order):
    run = run_source(including(headers[::order]) + PROGRAM, filename=filename, echo=False)
    assert run.output == "0 32 4 7 5 cudaErrorInvalidPtx"


def test_the_bundled_c_library_declares_rsqrt_itself(monkeypatch):
    monkeypatch.setenv("GPULAB_HOST_COMPILER", "bundled")
    assert run_source(including(FOR_CPP[::-1]) + PROGRAM, filename="a.cpp", echo=False).exit_code == 0


@needs_gcc
@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++20")])
def test_gcc_reads_each_alone_and_all_together(language, standard, tmp_path):
    headers = FOR_C if language == "c" else FOR_CPP
    texts = [*(including([name]) + "int x;" for name in headers), including(headers) + PROGRAM]
    for number, text in enumerate(texts):
        (tmp_path / str(number)).write_text(text)
    command = ["gcc", "-fsyntax-only", "-Wall", "-pedantic", f"-std={standard}", f"-I{HEADERS}", "-x", language]
    done = subprocess.run([*command, *tmp_path.iterdir()], capture_output=True, text=True)
    assert done.stderr == ""


def test_a_plain_file_converts_16_bit_floats_as_cuda_code_does():
    source = """#include <cuda_bf16.h>
        #include <math.h>
        #include <stdio.h>
        int main() {
            float values[] = {0, -0.f, 1.0f / 3, -2049, 2051, 65519, 65520, 6.1e-5f, 3e-8f, 2e-8f, 1.99999f, INFINITY};
            for (float x : values) {
                half h = __float2half(x);
                nv_bfloat16 b = __float2bfloat16(x);
                printf("%x %g ", __half_as_ushort(h), __half2float(h));
                printf("%x %g ", __bfloat16_as_ushort(b), __bfloat162float(b));
            }
        }"""
    plain, cuda = (run_source(source, filename=name, echo=False).output for name in ("a.cpp", "a.cu"))
    assert plain == cuda and plain.startswith("0 0 0 0 8000 -0 8000 -0 3555 0.333252 3eab 0.333984")
