"""Mistakes in calls of cuBLAS and cuRAND, their place in streams, and their times."""

import re

import numpy as np
import pytest

import gpulab
from gpulab.host import run_source
from gpulab.host.runtime.libraries import products

# Each case is one line of main(), chosen by the program's argument.
OPENING = """#include <cooperative_groups.h>
#include <cublas_v2.h>
#include <curand.h>
#define N CUBLAS_OP_N
#define CASE(name) if (!strcmp(argv[1], name))
__global__ void wait() { cooperative_groups::this_grid().sync(); }
int main(int, char** argv) {
    float *a, *b, *c, *shared, one = 1, zero = 0, ms, host[1024] = {};
    cublasHandle_t h; cublasCreate(&h);
    curandGenerator_t g; curandCreateGenerator(&g, CURAND_RNG_PSEUDO_DEFAULT);
    cudaStream_t s, t; cudaStreamCreate(&s); cudaStreamCreate(&t);
    cudaEvent_t start, stop; cudaEventCreate(&start); cudaEventCreate(&stop);
    cudaMalloc(&a, 4096); cudaMalloc(&b, 4096); cudaMalloc(&c, 4096); cudaMallocManaged(&shared, 4096);
    curandGenerateUniform(g, a, 1024); cudaMemset(b, 0, 4096);
"""
# The line, and words of its explanation.
MISTAKES = {
    "row_major": ("cublasSgemm(h, N, N, 8, 4, 2, &one, a, 2, b, 4, &zero, c, 4);", "A is stored as 8 × 2.*C = B × A"),
    "host_array": ("cublasSaxpy(h, 8, &one, host, 1, b, 1);", "host pointer as `x`.*cudaErrorIllegalAddress"),
    "host_output": ("curandGenerateUniform(g, host, 8);", "host pointer as `outputPtr`"),
    "device_alpha": ("cublasSscal(h, 8, a, b, 1);", "device pointer as `alpha`.*CUBLAS_POINTER_MODE_DEVICE"),
    "host_alpha": (
        "cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE); cublasSscal(h, 8, &one, b, 1);",
        "no device pointer as `alpha`",
    ),
    "overrun": ("cublasSscal(h, 1025, &one, a, 1);", "4 bytes past the end of `x`.*may let this pass"),
    "far_overrun": ("curandGenerate(g, (unsigned*)a, -1);", "past the end of `outputPtr`.*kernel stops"),
    "freed": ("cudaFree(b); cublasScopy(h, 8, a, 1, b, 1);", "after it was freed: `y`"),
    "destroyed": ("cublasDestroy(h); cublasSscal(h, 8, &one, a, 1);", "never created, or has been destroyed"),
    "swapped": ("cublasGetVector(8, 4, host, 1, a, 1);", "no device pointer as its source"),
    "odd": ("curandGenerateNormal(g, a, 7, 0, 1);", "in pairs"),
    "no_wait": ("cublasScopy(h, 1024, a, 1, shared, 1); one = shared[0];", "cublasScopy may still be writing"),
}
OTHERS = {
    "unset": "cublasSgemm(h, N, N, 8, 8, 8, &one, a, 8, b, 8, &one, c, 8);",
    "set": "cublasSgemm(h, N, N, 8, 8, 8, &one, a, 8, b, 8, &zero, c, 16); cublasGetMatrix(8, 8, 4, c, 16, host, 8);",
    "race": "cublasSetStream(h, s), curandSetStream(g, t), "
    " curandGenerateUniform(g, a, 8), cublasSscal(h, 8, &one, a, 1);",
    "plain_launch": "wait<<<2, 32>>>();",
    "sobol": "curandCreateGenerator(&g, CURAND_RNG_QUASI_SOBOL32);",
    "huge": "cublasSgemmStridedBatched(h, N, N, 32, 32, 32, &one, a, 32, 0, b, 32, 0, &zero, c, 32, 0, 1 << 30);",
    "repeats": (
        "{ for (int i = 0; i < 9; i++) cublasSaxpy(h, 8, &one, a, 1, b, 1), cublasScopy(h, 8, b, 1, c, 1);"
        ' cublasSasum(h, 8, a, 1, &one); cublasSasum(h, 8, c, 1, &ms); printf("%.3f ", ms / one); }'
    ),
    "streams": (
        "{ cublasSetStream(h, s); cudaEventRecord(start, s); cublasSscal(h, 8, &one, a, 1); cudaEventRecord(stop, s);"
        ' cudaEventSynchronize(stop); cudaEventElapsedTime(&ms, start, stop); printf("%g ", ms); }'
    ),
}
LINES = {name: line for name, (line, _) in MISTAKES.items()} | OTHERS
SOURCE = (
    OPENING
    + "".join(f'    CASE("{name}") {{ {line} }}\n' for name, line in LINES.items())
    + '    printf("%s", cudaGetErrorName(cudaDeviceSynchronize()));\n}'
)


def run(name, **options):
    return run_source(SOURCE, [name], **{"echo": False, "profile": False} | options)


def where(name):
    return f"program.cu:{OPENING.count(chr(10)) + 1 + list(LINES).index(name)}"


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_explained_at_its_line(name):
    result = run(name)
    (mistake,) = result.mistakes
    assert mistake.where == where(name)
    assert re.search(MISTAKES[name][1], mistake.message)
    assert result.output.endswith("cudaErrorIllegalAddress" if "stops" in mistake.message else "cudaSuccess")


@pytest.mark.parametrize(
    ("name", "kinds"),
    [("unset", ["uninitialized_read"]), ("set", []), ("race", ["race"]), ("overrun", ["out_of_bounds"])],
)
def test_checking_knows_what_a_call_reads_and_writes(name, kinds):
    assert [mistake.kind for mistake in run(name, check=True).errors] == kinds


def test_a_plain_launch_that_reaches_grid_sync_fails():
    result = run("plain_launch")
    assert result.output == "cudaErrorLaunchFailure"
    assert "Launch the kernel with cudaLaunchCooperativeKernel" in result.errors[0].message


def test_what_is_left_out_is_refused_by_name():
    with pytest.raises(gpulab.Unsupported, match=f"{where('sobol')}.*QUASI_SOBOL32. Use CURAND_RNG_PSEUDO_DEFAULT"):
        run("sobol")
    with pytest.raises(gpulab.Unsupported, match=r"line 2: gpulab's cuBLAS has no cublasStrsm\. It has gemm"):
        run_source("#include <cublas_v2.h>\nint main() { cublasStrsm(0); }")


def test_a_call_that_would_take_too_long_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(gpulab.limits, "run_seconds", 60)
    with pytest.raises(gpulab.LaunchError, match="cublasSgemmStridedBatched would take about"):
        run("huge")


def test_a_repeated_call_is_skipped_only_if_nothing_has_changed():
    assert run("repeats").output == "9.000 cudaSuccess"


def test_a_call_takes_time_in_its_stream_and_that_is_called_an_estimate(capsys):
    result = run("streams", echo=True)
    (span,) = (span for span in result.timeline if span.label == "cublasSscal (estimate)")
    assert span.stream == 1
    assert float(result.output.split()[0]) * 1e-3 >= span.seconds > 0
    assert "the time of cublasSscal is a rough estimate" in capsys.readouterr().out


def test_a_product_of_several_tiles(monkeypatch):
    monkeypatch.setattr(products, "TILE", 4)
    a, b, c = (np.random.default_rng(1).integers(9, size=(3, *shape)) * 1.0 for shape in ((9, 6), (6, 5), (9, 5)))
    expected = 2 * a @ b - c
    products.multiply(a, b, c, 2, -1, products.Precision("fp64"))
    assert np.array_equal(c, expected)


def test_tensor_cores_round_floats_to_nearest_even():
    """The results are an H200's, from cublasSgemm in CUBLAS_TF32_TENSOR_OP_MATH."""
    a, c = np.float32([[1 + 1.5 * 2**-11], [1 + 2**-11], [1 + 3 * 2**-11], [1e6]]), np.zeros((4, 1), np.float32)
    products.multiply(a, np.ones((1, 1), np.float32), c, 1, 0, products.Precision("tf32", input_digits=11))
    assert c.ravel().tolist() == [1 + 2**-10, 1, 1 + 2**-9, 999936]
