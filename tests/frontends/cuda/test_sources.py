"""Source as people save it, paste it, and write it for nvcc."""

import numpy as np
import pytest

import gpulab
from gpulab.frontends.cuda import compile_source

CLEAN = """#define SEVEN \\
    7
__global__ void k(int* out) {
    // COMMENT
    *out = SEVEN;
}
"""
KERNEL = "__global__ void k(int* out) { *out = 7; }\n"


def result(kernel):
    out = np.zeros(1, np.int32)
    kernel.run(1, 1, [out])
    return out[0]


def saying(comment):
    return CLEAN.replace("COMMENT", comment)


SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "end-of-file mark": CLEAN.encode() + b"\x1a",
    "chinese in utf-8": saying("每个线程处理一个元素").encode(),
    "chinese in gbk": saying("每个线程处理一个元素").encode("gbk"),
    "gbk that ends in a backslash's byte": saying("乗").replace("\n", "\r\n").encode("gbk"),
    "shift-jis that ends in a backslash's byte": saying("表").encode("shift_jis"),
    "windows-1252": saying("naïve, 5 µs").replace("    ", "\u00a0 ").encode("cp1252"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-16, cut short": CLEAN.encode("utf-16") + "// end".encode("utf-16-le")[:-1],
    "utf-32": CLEAN.encode("utf-32"),
    "no-break spaces between words": CLEAN.replace("__ void ", "__\u00a0void\u00a0").encode("cp1252"),
    "a name in windows-1252": CLEAN.replace("// COMMENT", "int größe = 1; *out = größe;").encode("cp1252"),
    "wide spaces in gbk": CLEAN.replace("    ", "\u3000").encode("gbk"),
    "wide spaces in shift-jis": CLEAN.replace("    ", "\u3000").encode("shift_jis"),
    "shift-jis whose last bytes are also utf-8": saying("結果の表").replace("\n", "\r").encode("shift_jis"),
    "shift-jis in strings": CLEAN.replace("// COMMENT", 'printf("表示 %s", "可能");').encode("shift_jis"),
}


@pytest.mark.parametrize("contents", SAVED.values(), ids=SAVED)
def test_a_saved_file_runs_as_the_clean_one(contents, tmp_path):
    (tmp_path / "k.cu").write_bytes(contents)
    kernel = gpulab.Kernel.from_file(tmp_path / "k.cu")
    assert result(kernel) == 7
    assert kernel.source.split("\n")[4].strip() == "*out = SEVEN;"


@pytest.mark.parametrize(("encoding", "micro"), [("utf-8", "µ"), ("utf-16", "µ"), ("cp1252", "\ufffd")])
def test_no_encoding_is_guessed_for_comments_and_strings(encoding, micro, tmp_path):
    source = CLEAN.replace("// COMMENT", r'printf("5 µs, \"5 µ\", 5 µ\n");  // in µs')
    (tmp_path / "k.cu").write_bytes(source.encode(encoding))
    assert gpulab.Kernel.from_file(tmp_path / "k.cu").source == source.replace("µ", micro)


@pytest.mark.parametrize("start", [b"\x7fELF\2\1\1\0", b"\0\0\0\x18ftypmp42", b"\xff\xfe\0\0", b"P\0"])
def test_a_binary_file_is_not_taken_for_wide_text(start, tmp_path, rng):
    (tmp_path / "k.cu").write_bytes(start + rng.bytes(2000))
    with pytest.raises(gpulab.CompileError, match="not a text file"):
        gpulab.Kernel.from_file(tmp_path / "k.cu")


def test_a_dash_that_does_not_decode_is_not_dropped(tmp_path):
    (tmp_path / "k.cu").write_bytes(KERNEL.replace("7", "–7").encode("cp1252"))
    with pytest.raises(gpulab.CompileError, match="en dash"):
        gpulab.Kernel.from_file(tmp_path / "k.cu")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_so_does_a_header(encoding, tmp_path):
    (tmp_path / "k.cuh").write_bytes(saying("每个线程处理一个元素").replace("\n", "\r\n").encode(encoding))
    (tmp_path / "k.cu").write_text('#include "k.cuh"\n')
    if encoding == "utf-16":
        with pytest.raises(gpulab.CompileError, match="UTF-16"):
            gpulab.Kernel.from_file(tmp_path / "k.cu")
    else:
        assert result(gpulab.Kernel.from_file(tmp_path / "k.cu")) == 7


def test_pasted_spaces_are_spaces_except_in_strings(capsys):
    source = '\ufeff__global__\u00a0void k(int*\u200b out)\u3000{\r\n*out = 7; printf("a\u00a0b"); }'
    assert result(gpulab.Kernel(source)) == 7
    assert capsys.readouterr().out == "a\u00a0b"


@pytest.mark.parametrize(
    ("code", "name"),
    [("printf(“hi”);", "left double quotation mark"), ("*out = 8 − 1;", "minus sign"), ("*out = 7；", "semicolon")],
)
def test_other_pasted_characters_are_named(code, name):
    with pytest.raises(gpulab.CompileError, match=f"(?s)line 2.*{name}"):
        gpulab.Kernel(f"__global__ void k(int* out) {{\n{code}\n}}")


def test_a_whole_program_has_usable_kernels():
    source = """
        #include <stdio.h>
        #include <iostream>
        #include <cuda_runtime.h>
        #include <cuda_fp16.h>
        #include "device_launch_parameters.h"
        #include <omp.h>
        using namespace std;
        __device__ int count = 3;
        template <int N> __global__ void add(int* out) { *out = min(N, 9) + count; }
        static void report(cudaError_t e) { if (e) cerr << cudaGetErrorString(e) << omp_get_thread_num() << endl; }
        int main() {
            int* out;
            report(cudaMalloc(&out, 4));
            add<4> << <dim3(1), 1 >> > (out);
        }
    """
    assert result(gpulab.Kernel(source)) == result(gpulab.Kernel(source, "add")) == 7


ACCEPTED_BY_NVCC = {
    "tight linkage": 'extern "C"' + KERNEL,
    "names of the C library": "__global__ void k(int* out) { uint a = 6; ushort b = FLT_MAX > M_PI; *out = a + b; }",
    "std::min without its header": KERNEL.replace("7", "std::min(7, std::numeric_limits<int>::max())"),
    "a special register with one %": r"""
        #define LANE(to) asm("{ .reg .u32 t; mov.u32 t, %tid.x; add.u32 %0, t, %laneid; }" : "=r"(to))
        __global__ void k(int* out) { LANE(*out); *out += 7; }""",
    "shared, spelled twice": "__global__ void k(int* out) { __device__ __shared__ int s; s = 7; *out = s; }",
    "alignas": "__global__ void k(int* out) { extern __shared__ alignas(16) char s[]; *out = 7; }",
    "a stray pragma": "__global__ void k(int* out) {\n#pragma unroll\nint n = 7;\n*out = n; }",
    "narrowing": "__global__ void k(int* out) { register float x = *out + 7; int a[] = {x}; *out = a[0]; }",
    "a method defined without its keywords": """
        struct A { __host__ __device__ int seven(); };
        int A::seven() { return 7; }
        __global__ void k(int* out) { *out = A().seven(); }""",
    "macros with common names": """
        #define N 7
        #define T int
        #define min(a, b) ((a) < (b) ? (a) : (b))
        #include <mma.h>
        __global__ void k(T* out) { *out = half(min(N, 8)); }""",
    "its own reduce": """
        #include <cooperative_groups.h>
        using namespace cooperative_groups;
        __device__ int reduce(thread_group group, int* space, int value) { return value; }
        __global__ void k(int* out) { *out = reduce(this_thread_block(), out, 7); }""",
    "variables named like PTX": "__global__ void k(int* out) { int red = *out + 7, f32 = red; *out = f32; }",
}


@pytest.mark.parametrize("source", ACCEPTED_BY_NVCC.values(), ids=ACCEPTED_BY_NVCC)
def test_habits_of_real_programs(source):
    assert result(gpulab.Kernel(source)) == 7


def test_respelling_leaves_strings_and_comments_alone(capsys):
    result(gpulab.Kernel('__global__ void k(int* out) { printf("k << <1, 1 >> >()"); }  // << <'))
    assert capsys.readouterr().out == "k << <1, 1 >> >()"


def test_host_code_that_gpulab_cannot_compile_is_set_aside_with_a_warning():
    source = "int main() {\n#define VALUE 7\n    cudaBrandNewCall();\n}\n" + KERNEL.replace("7", "VALUE")
    assert result(gpulab.Kernel(source)) == 7
    (warning,) = compile_source(source).warnings
    assert "kernel.cu:3" in warning
    assert "cudaBrandNewCall" in warning


def test_device_code_is_never_set_aside():
    source = "#define BOTH __host__ __device__\nBOTH int f() { return missing; }\n" + KERNEL.replace("7", "f()")
    with pytest.raises(gpulab.CompileError, match=r"(?s)line 2.*missing"):
        gpulab.Kernel(source)


def test_defines():
    source = "__global__ void k(int* out) { *out = A * B + TWICE(C) + D; }"
    assert (
        result(gpulab.Kernel(source, defines={"A": np.int64(3), "B": True, "C": 1.5, "TWICE(x)": "2*x", "D": None}))
        == 7
    )


def test_a_changed_header_is_read_again(tmp_path):
    (tmp_path / "k.cu").write_text('#include "value.h"\n' + KERNEL.replace("7", "VALUE"))
    for value in (1, 2):
        (tmp_path / "value.h").write_text(f"#define VALUE {value}\n")
        assert result(gpulab.Kernel.from_file(tmp_path / "k.cu")) == value


def test_printf_and_assert(capsys):
    source = r"""__global__ void k(int* out) {
        printf("%d %5.2f %s %c %llx|%-3u|\n", *out - 1, 2.5f, "text", 'x', 1ull << 40, threadIdx.x);
        assert(*out == 1 && "must be one");
    }"""
    with pytest.raises(gpulab.KernelError, match=r"(?s)ine 3.*must be one"):
        result(gpulab.Kernel(source))
    assert capsys.readouterr().out == "-1  2.50 text x 10000000000|0  |\n"
    assert result(gpulab.Kernel(source, defines={"NDEBUG": None})) == 0
