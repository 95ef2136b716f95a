"""%%cuda in a real IPython shell."""

import numpy as np
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import gpulab
from gpulab.teaching import KernelExercise

TWO_KERNELS = """
__device__ int total;
__global__ void add(int n) { atomicAdd(&total, n); }
__global__ void lambda(int* out) { *out = total * SCALE; }
"""
FAMILIES = """
template <class T, int N> __global__ void fill(T* out) { *out = T(N) / 2; }
template <int N> __global__ void only(int* out) { *out = N; }
template __global__ void only<9>(int*);
__global__ void mark(int* out) { *out = 1; }
__global__ void mark(float* out) { *out = 2; }
"""
PROGRAM = """
__global__ void fill(int* out) { out[threadIdx.x] = VALUE; }
int main(int count, char** words) {
    int* out;
    cudaMallocManaged(&out, 32 * sizeof(int));
    fill<<<1, 32>>>(out);
    cudaDeviceSynchronize();
    printf("%d %s\\n", out[31], words[1]);
    return 3;
}
"""


@pytest.fixture(scope="module")
def ipython():
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.run_cell("%load_ext gpulab").raise_error()
    yield shell
    InteractiveShell.clear_instance()


@pytest.fixture
def shell(ipython):
    ipython.reset()
    return ipython


def cell(shell, text):
    shell.run_cell(text).raise_error()
    return shell.user_ns


def result(kernel, dtype=np.int32):
    out = np.zeros(1, dtype)
    kernel.run(1, 1, [out])
    return out[0]


@pytest.mark.parametrize("magic", ["cuda", "gpulab"])
def test_kernels_become_variables_that_later_cells_launch(shell, magic):
    cell(shell, f"%%{magic} -D SCALE=10" + TWO_KERNELS)
    names = cell(shell, "import numpy as np\nout = np.zeros(1, np.int32)\nadd.run(1, 4, [2])\nlambda_.run(1, 1, [out])")
    assert isinstance(names["add"], gpulab.Kernel)
    assert names["out"][0] == 80


def test_options_take_python_values(shell):
    cell(shell, "scale = 3")
    names = cell(shell, "%%cuda -DSCALE={scale} -maxrregcount=32" + TWO_KERNELS)
    assert (names["add"].defines, names["add"].max_registers) == ({"SCALE": "3"}, 32)


def test_an_unknown_option_is_named(shell):
    with pytest.raises(UsageError, match="--fast"):
        cell(shell, "%%cuda --fast" + TWO_KERNELS)


def test_templates_and_overloads_are_chosen_in_brackets(shell):
    names = cell(shell, "%%cuda" + FAMILIES)
    assert result(names["fill"]["float", 5], np.float32) == result(names["fill"][np.float64, 5], np.float64) == 2.5
    assert result(names["fill"][int, 5]) == 2
    assert result(names["only"]) == 9
    assert (result(names["mark"]["int*"]), result(names["mark"]["float*"], np.float32)) == (1, 2)
    with pytest.raises(gpulab.CompileError, match="class T, int N"):
        result(names["fill"])


def test_an_error_names_the_cells_own_line_and_shows_no_python(shell, capsys):
    outcome = shell.run_cell("%%cuda\n\n__global__ void k(int* out) {\n    *out = missing;\n}")
    printed = capsys.readouterr().out
    assert isinstance(outcome.error_in_exec, gpulab.CompileError)
    assert "line 4" in printed
    assert "    4 |     *out = missing;" in printed
    assert ".py" not in printed


def test_a_fault_names_the_cells_own_line(shell):
    names = cell(shell, "%%cuda\n__global__ void k(int* out) {\n    out[5] = 1;\n}")
    with pytest.raises(gpulab.KernelError, match="ine 3"):
        result(names["k"])


def test_a_refused_kernel_leaves_the_others_usable(shell):
    with pytest.raises(gpulab.Unsupported, match=r"line 2: .*textures"):
        cell(
            shell,
            "%%cuda\n__global__ void a(cudaTextureObject_t t, float* out) { *out = tex1D<float>(t, 0); }\n"
            "__global__ void b(int* out) { *out = 7; }",
        )
    assert result(shell.user_ns["b"]) == 7


def test_likely_mistakes_are_pointed_out(shell, capsys):
    cell(shell, "%%cuda\n__global__ void k(int* out) { int sum; *out = sum + 1; }")
    cell(shell, "%%cuda\n__device__ int f() { return 1; }")
    printed = capsys.readouterr().err
    assert "'sum' is uninitialized" in printed
    assert "has no kernel" in printed


def test_headers_beside_the_notebook_are_found(shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sizes.h").write_text("#define N 12\n")
    assert result(cell(shell, '%%cuda\n#include "sizes.h"\n__global__ void k(int* out) { *out = N; }')["k"]) == 12


def test_a_cell_with_main_runs_as_a_program(shell, capsys):
    names = cell(shell, "%%cuda -D VALUE=7 --device A100 -- -hello" + PROGRAM)
    assert "7 -hello" in capsys.readouterr().out
    program = names["program"]
    assert (program.exit_code, [launch.kernel for launch in program.launches]) == (3, ["fill"])
    assert program.profiles[0].seconds > 0
    assert result(names["fill"]) == 7


def test_no_run_only_defines_the_kernels(shell):
    names = cell(shell, "%%cuda -D VALUE=7 --no-run" + PROGRAM)
    assert "program" not in names
    assert result(names["fill"]) == 7


ONE = "%%cuda\n__global__ void one(int* out) { *out = 1; }"
STORE_A_ONE = KernelExercise(
    "?", starter="", inputs=lambda _: {"out": np.zeros(1, np.int32)}, block=1, reference=lambda: {"out": 1}
)


@pytest.mark.parametrize(
    "broken",
    [
        ONE.replace(";", ""),
        ONE.replace("__global__", "__globl__"),
        ONE.replace("%%cuda", "%%cuda --no-such-option"),
        ONE.replace("%%cuda", "%%cdua"),
        ONE.replace("%%cuda", ""),
    ],
)
def test_the_last_kernel_does_not_pass_for_a_cell_that_failed(shell, broken):
    assert STORE_A_ONE.check(cell(shell, ONE)["one"])
    assert not shell.run_cell(broken).success
    verdict = STORE_A_ONE.check(shell.user_ns["one"])
    assert verdict.status == "failed" and "The cell that defined `one`" in repr(verdict)
    with pytest.raises(gpulab.CompileError, match="Repair that cell"):
        result(shell.user_ns["one"])
    assert STORE_A_ONE.check(cell(shell, ONE)["one"])


def test_a_failed_cell_takes_its_program_too_but_no_variable_of_the_users(shell):
    cell(shell, f"%%cuda -D VALUE=1 -- word{PROGRAM}")
    shell.user_ns["printf"] = "mine"
    shell.run_cell(f"%%cuda{PROGRAM}")
    assert "did not compile" in repr(shell.user_ns["program"])
    assert shell.user_ns["printf"] == "mine"


def test_a_kernel_that_its_cell_no_longer_defines_is_gone(shell, monkeypatch):
    monkeypatch.setattr("gpulab.jupyter.cell_id", lambda: "the same cell")
    cell(shell, ONE)
    assert "no longer does" in repr(STORE_A_ONE.check(cell(shell, ONE.replace("one(", "two("))["one"]))
    monkeypatch.setattr("gpulab.jupyter.cell_id", lambda: "another cell")
    assert STORE_A_ONE.check(cell(shell, ONE)["two"])


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("one.run(1, 1, [np.zeros(0, np.int32)])", "KernelError"),
        ("import gpulab; gpulab.device('H9000')", "DeviceError"),
        ("one.run(1, 1, [stops])", "Stopped before it had finished"),
    ],
)
def test_an_error_or_a_stop_shows_none_of_gpulabs_frames(shell, capsys, code, shown):
    def stop(_):
        raise KeyboardInterrupt

    cell(shell, "%%cuda\n__global__ void one(int* out) { *out += 1; }")
    shell.push({"np": np, "stops": gpulab.LazyArray(1, np.int32, stop)})
    shell.run_cell(code)
    output = capsys.readouterr().out
    assert shown in output and ".py" not in output and len(output.splitlines()) < 5


READS = """
__global__ void hi() { printf("hi "); }
int main() { int a = 0, b = 0; scanf("%d %d", &a, &b); if (a) hi<<<a, b>>>(); cudaDeviceSynchronize(); }
"""


@pytest.mark.parametrize("line", ['--input "1 3"', "--input 3 --input 1", "--input-file in.txt", "< in.txt"])
def test_a_program_can_be_given_input(shell, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text("3\r\n1\r\n", "utf-8-sig")
    shell.run_cell_magic("cuda", line, READS)
    assert (shell.user_ns["program"].output, shell.user_ns["program"].mistakes) == ("hi hi hi ", ())


def test_a_program_that_reads_input_it_lacks_is_told_how_to_get_it(shell):
    shell.run_cell_magic("cuda", "", READS)
    (mistake,) = shell.user_ns["program"].mistakes
    assert mistake.kind == "no_input" and "--input" in mistake.message


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ('-c "-DVALUE=5 -lm" -t', "the GPU's work ends after"),
        ('--compiler-args=-DVALUE=5 -p -l nsys -a "--stats=true"', "fill<<<1, 32>>>"),
        ("-DOTHER=1,VALUE=5 -std=c++17 -lineinfo -Xptxas -dlcm=cg", "-dlcm=cg has no effect"),
    ],
)
def test_nvccs_and_nvcc4jupyters_options(shell, capsys, line, printed):
    shell.run_cell_magic("cuda", f"{line} word", PROGRAM)
    assert shell.user_ns["program"].output == "5 word\n"
    assert printed in capsys.readouterr().out


def test_flags_reach_the_kernels_of_a_cell(shell, tmp_path):
    (tmp_path / "first.h").write_text("#define QUARTER 0.25f")
    source = "__global__ void k(float* x) { x[0] *= QUARTER; x[1] = __CUDA_ARCH__; }"
    shell.run_cell_magic("cuda", f"-ftz=true -arch=sm_75 -include {tmp_path / 'first.h'}", source)
    shell.user_ns["k"].run(1, 1, [x := np.array([2e-38, 0], np.float32)])
    assert list(x) == [0, 750]
