"""What does not compile, or is left out, gets an error with the line, the cause and the fix."""

import pytest

import gpulab

KERNEL = "__global__ void k(int* out) { *out = 7; }\n"


def in_a_kernel(code, before=""):
    """The code is on line 3."""
    return f"{before}\n__global__ void k(float* out) {{\n{code}\n}}"


LEFT_OUT = [
    ("textures", in_a_kernel("*out = tex2D<float>(cudaTextureObject_t(1), 0, 0);")),
    ("textures", "\n\ntexture<float, 2> picture;\n" + KERNEL),
    ("surfaces", in_a_kernel("surf2Dwrite(1.0f, cudaSurfaceObject_t(1), 0, 0);")),
    ("dynamic parallelism", in_a_kernel("k<<<1, 1>>>(out);")),
    ("dynamic parallelism", in_a_kernel("cudaDeviceSynchronize();")),
    ("clusters", "\n\n__global__ void __cluster_dims__(2, 1, 1) k() {}"),
    ("cuFFT.*numpy.fft", "\n\n#include <cufft.h>\n" + KERNEL),
    ("first API.*cublas_v2.h", "\n\n#include <cublas.h>\n" + KERNEL),
    ("curandStateMRG32k3a.*curandState", in_a_kernel("curandStateMRG32k3a state;", "#include <curand_kernel.h>")),
    ("curand_poisson", in_a_kernel("curandState s; *out = curand_poisson(&s, 3);", "#include <curand_kernel.h>")),
    ("driver API", "#include <cuda.h>\n\nCUmemAllocationProp properties;\n" + KERNEL),
    ("8-bit", in_a_kernel("__nv_fp8_e4m3 x(*out);", "#include <cuda_fp8.h>")),
]


@pytest.mark.parametrize(("feature", "source"), LEFT_OUT, ids=[feature for feature, _ in LEFT_OUT])
def test_what_is_left_out_is_named(feature, source):
    with pytest.raises(gpulab.Unsupported, match=f"line 3: .*{feature}"):
        gpulab.Kernel(source)


def test_the_other_kernels_of_such_a_file_load():
    source = KERNEL + "__global__ void parent(int* out) {\n    k<<<1, 1>>>(out);\n}"
    assert gpulab.Kernel(source, "k").name == "k"
    with pytest.raises(gpulab.Unsupported, match=r"line 3: .*dynamic parallelism"):
        gpulab.Kernel(source, "parent")


MISTAKES = {
    "undeclared identifier 'n'": in_a_kernel("*out = n;"),
    "marked __device__": in_a_kernel("*out = f();", "float f() { return 1; }"),
    "Pass it as an argument": in_a_kernel("*out = scale;", "float scale = 2;"),
    "extern __shared__": in_a_kernel("float a[int(*out)];"),
    "#include <cuda_fp16.h>": in_a_kernel("half h;"),
    "no definition": in_a_kernel("*out = f();", "__device__ float f();"),
    "cannot read the inline PTX": in_a_kernel('asm volatile("bra nowhere;");'),
    "__global__ or __device__ missing": "\nvoid k(int* out) {\natomicAdd(out, 1);\n}",
    "beside the source": '\n\n#include "absent.h"\n' + KERNEL,
    "expected ';'": KERNEL + "int main() {\nint x = 1 }",
}


@pytest.mark.parametrize(("advice", "source"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_is_explained_at_its_line(advice, source):
    with pytest.raises(gpulab.CompileError) as caught:
        gpulab.Kernel(source)
    assert "line 3" in str(caught.value).lower()
    assert advice in str(caught.value)
    assert "site-packages" not in str(caught.value)


SEVERAL = """
namespace maths { __global__ void scale(float* x) {} }
__global__ void fill(int* x) {}
__global__ void fill(float* x) {}
template <class T, int N = 4> __global__ void reduce(T* x) {}
"""


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (None, r'3 such kernels.*"fill\(int\*\)"'),
        ("scael", "no kernel named.*maths::scale"),
        ("reduce", "template, with the parameters <class T, int N = 4>"),
        ("reduce<4, float>", "Cannot make that kernel instance"),
        (7, "name must be"),
    ],
)
def test_a_wrong_name_gets_the_choices(name, message):
    with pytest.raises(gpulab.CompileError, match=message):
        gpulab.Kernel(SEVERAL, name)


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("scale", "maths::scale(float* x)"),
        ("fill(int *)", "fill(int* x)"),
        ("reduce<char>", "reduce<char, 4>(char* x)"),
    ],
)
def test_names_that_work(name, shown):
    assert repr(gpulab.Kernel(SEVERAL, name)) == f"Kernel {shown}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": ""}, "no kernel"),
        ({"source": b"bytes"}, "in a string"),
        ({"source": "lab.cu"}, "from_file"),
        ({"source": KERNEL, "defines": ["N"]}, "defines must map"),
        ({"source": KERNEL, "defines": {"-o x": 1}}, "not a macro's name"),
        ({"source": KERNEL, "defines": {"N": "1\n#error"}}, "one line"),
        ({"source": KERNEL + " " * gpulab.limits.source_bytes}, "limits.source_bytes"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(gpulab.CompileError, match=message):
        gpulab.Kernel(**arguments)


def test_bad_files(tmp_path):
    (tmp_path / "program").write_bytes(bytes(range(256)))
    for name, message in {"absent.cu": "Check the path", ".": "Check the path", "program": "not a text file"}.items():
        with pytest.raises(gpulab.CompileError, match=message):
            gpulab.Kernel.from_file(tmp_path / name)


def test_a_compiler_that_runs_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr(gpulab.limits, "compile_seconds", 0.3)
    doublings = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))
    with pytest.raises(gpulab.CompileError, match=r"stopped after 0\.3 s.*limits\.compile_seconds"):
        gpulab.Kernel(f"#define M0 ;\n{doublings}__global__ void k() {{ M40 }}")
