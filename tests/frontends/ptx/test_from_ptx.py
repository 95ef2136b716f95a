"""Kernels given as PTX: their types, their lines, their counts of registers, and what is refused."""

import numpy as np
import pytest

import gpulab
from gpulab import Kernel, silicon

STORE = """.visible .entry store(.param .u64 store_param_0, .param .b32 store_param_1) BOUNDS {
    .reg .b32 %r<3>;  .reg .b64 %rd<3>;
    ld.param.u64 %rd1, [store_param_0];
    ld.param.b32 %r1, [store_param_1];  /* two
    lines */ mov.u32 %r2, %tid.x;
    mad.wide.u32 %rd2, %r2, 4, %rd1;
    WORK
    st.global.b32 [%rd2], %r1;
    ret;
}"""
CUDA = """__constant__ float weights[2];
__global__ void reverse(float* x, float by, int n, long long wide) {
    __shared__ float tile[64];
    tile[threadIdx.x] = x[threadIdx.x] * by + weights[1] + wide;
    __syncthreads();
    x[threadIdx.x] = tile[n - 1 - threadIdx.x];
}
template <int N> __global__ void fill(int* x) { *x = N; }
template __global__ void fill<1>(int*);
template __global__ void fill<2>(int*);"""


def store(work="", bounds="", **options):
    return Kernel.from_ptx(STORE.replace("WORK", work).replace("BOUNDS", bounds), **options)


def stored(kernel, value, dtype):
    out = np.zeros(1, dtype)
    kernel.run(1, 1, [out, value])
    return out[0]


def profile(kernel, **options):
    return kernel.profile(2, 128, [gpulab.LazyArray(128, np.int32), 1], **options)


def test_a_compilers_ptx_runs_checks_steps_and_profiles_as_its_source_does():
    original = Kernel(CUDA, "reverse")
    kernel, x = Kernel.from_ptx(original.ptx, "reverse", source=CUDA), np.arange(64, dtype=np.float32)
    kernel.variables["weights"].view(np.float32)[1] = 0.5
    kernel.run(1, 64, [x, 2, 64, -1])
    assert list(x) == [2 * n - 0.5 for n in reversed(range(64))]
    (finding,) = kernel.check(1, 64, [x, 2, 65, 0])
    assert 6 in finding.lines and "tile" in finding.message
    assert len(kernel.steps(1, 64, [x, 2, 64, 0])) > 2
    ours, theirs = (each.profile(1, 64, [x, 2, 64, 0]) for each in (kernel, original))
    assert (ours.seconds, ours.lines) == (theirs.seconds, theirs.lines)


def test_instances_of_a_template_go_by_their_symbols():
    kernel, out = Kernel.from_ptx(Kernel(CUDA, "reverse").ptx, "reverse"), np.zeros(1, np.int32)
    with pytest.raises(gpulab.CompileError, match="_Z4fillILi2EEvPi"):
        kernel.sibling("fill")
    kernel.sibling("_Z4fillILi2EEvPi").run(1, 1, [out])
    assert out[0] == 2


def test_a_number_has_the_type_that_the_code_uses_or_else_the_arguments():
    assert stored(store("add.f32 %r1, %r1, %r1;"), 2, np.float32) == 4
    assert [stored(store(), *case) for case in ((2.5, "f4"), (-2, "i4"), (2**32 - 1, "u4"))] == [2.5, -2, 2**32 - 1]
    with pytest.raises(gpulab.LaunchError, match="param_1 is a whole number"):
        stored(store("add.s32 %r1, %r1, 1;"), 2.5, np.int32)


def test_without_source_lines_are_those_of_the_ptx():
    (finding,) = store().check(1, 32, [np.zeros(31, np.int32), 1])
    assert finding.lines == (8,)


def test_inlined_code_takes_the_line_of_the_outermost_call():
    work = """.loc 1 3 1
        .loc 2 70 1, function_name $L__info_string0, inlined_at 1 4 9
        .loc 3 90 1, function_name $L__info_string1, inlined_at 2 70 1
        add.s32 %r1, %r1, 1;
        // begin inline asm
        .loc 1 6 1
        xor.b32 %r1, %r1, 2;
        .loc 1 7 1
        xor.b32 %r1, %r1, %r2;
        // end inline asm"""
    debugging = '\n.file 1 "/home/a/k.py"\n.section .debug_str\n{\n$L__info_string0:\n.b8 95,0\n}\n.section .a { }'
    kernel = Kernel.from_ptx(STORE.replace("WORK", work).replace("BOUNDS", "") + debugging, source="\n" * 9)
    assert {line.line for line in profile(kernel).lines} == {4, 6}


def test_bytes_as_they_are_saved_or_as_nvrtc_gives_them():
    text = store().ptx.replace("\n", "\r\n")
    for given in (text.encode("utf-8-sig"), text.encode("utf-16"), text.encode() + b"\0"):
        assert stored(Kernel.from_ptx(given), 7, np.int32) == 7


def test_bounds_count_every_axis():
    with pytest.raises(gpulab.LaunchError, match="at most 64"):
        profile(store(bounds=".reqntid 32, 2, 1"))


def test_known_counts_replace_the_estimates_unless_a_cap_is_lower():
    known = profile(store(registers=128, spill_bytes=16))
    assert (known.registers, known.spill_bytes, known.occupancy.blocks_per_sm) == (128, 16, 4)
    assert profile(store(registers=5)).registers == 5
    assert profile(store(registers=128), registers=200).registers == 200
    assert profile(store(registers=128, max_registers=32)).registers < 32


def test_a_known_count_refuses_a_block_that_it_does_not_fit():
    with pytest.raises(gpulab.LaunchError, match="registers"):
        store(registers=72).profile(1, 1024, [gpulab.LazyArray(1024, np.int32), 1])


def test_a_known_frame_holds_the_spills_however_many_are_estimated():
    source = silicon.source("pressure")
    ptx = Kernel(source, defines={"VALUES": 48}).ptx
    args = [gpulab.LazyArray(48 * 32, np.float32), gpulab.LazyArray(32, np.float32), 32, 4]
    few, many = (Kernel.from_ptx(ptx, registers=32, spill_bytes=size).profile(1, 32, args) for size in (4, 160))
    assert (few.spill_bytes, many.spill_bytes) == (4, 160)
    assert few.seconds < many.seconds


REFUSED = {
    "no kernel": lambda: Kernel.from_ptx("kernel.ptx"),
    "use Kernel\\(source\\)": lambda: Kernel.from_ptx(CUDA),
    "a cubin": lambda: Kernel.from_ptx(b"\x7fELF\2\1"),
    "must be text, not int": lambda: Kernel.from_ptx(3),
    "Line 7 of the PTX: cannot read `bra nowhere`": lambda: store("bra nowhere;"),
    "no .loc": lambda: store(source="x = 1"),
    "32-bit addresses": lambda: Kernel.from_ptx(".address_size 32\n" + STORE),
    "from 1 to 255": lambda: store(registers=256),
    "needs registers too": lambda: store(spill_bytes=8),
    "uses elsewhere": lambda: store("call.uni elsewhere, ();"),
}


@pytest.mark.parametrize(("message", "make"), REFUSED.items(), ids=REFUSED)
def test_refusals_name_their_cause(message, make):
    with pytest.raises(gpulab.Error, match=message):
        make()
