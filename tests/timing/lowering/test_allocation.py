"""How many registers a kernel gets, and what is recomputed or spilled."""

import numpy as np

import gpulab
from gpulab.frontends.cuda import compile_source, find_kernel
from gpulab.frontends.ptx import read_program
from gpulab.timing.lowering import lower
from gpulab.timing.tables import NONE

H100 = gpulab.device("H100")
PRODUCT = """__global__ void k(const float* a, const float* b, float* c, int n) {
    __shared__ float left[128 * 8], right[8 * 128];
    int t = threadIdx.x, x = t % 16 * 8, y = t / 16 * 8;
    float sums[64] = {};
    for (int first = 0; first < n; first += 8) {
        for (int at = 0; at < 1024; at += 256) left[at + t] = a[first + at + t], right[at + t] = b[first + at + t];
        __syncthreads();
        PRAGMA
        for (int k = 0; k < 8; ++k)
            for (int i = 0; i < 64; ++i) sums[i] += left[(y + i / 8) * 8 + k] * right[k * 128 + x + i % 8];
        __syncthreads();
    }
    for (int i = 0; i < 64; ++i) c[i * 256 + t] = sums[i];
}"""
TWO_LOOPS = """__global__ void k(float* x, int n) {
    float calm[8], busy[40];
    x += threadIdx.x;
    for (int k = 0; k < 8; ++k) calm[k] = x[32 * k];
#pragma unroll 1
    for (int s = 0; s < n; ++s) for (int k = 0; k < 8; ++k) calm[k] = calm[k] * calm[(k + 1) % 8] + 1;
    for (int k = 0; k < 40; ++k) busy[k] = x[32 * (k + 8)];
#pragma unroll 1
    for (int s = 0; s < n; ++s) for (int k = 0; k < 40; ++k) busy[k] = busy[k] * busy[(k + 1) % 40] + 1;
    for (int k = 0; k < 40; ++k) x[32 * k] = busy[k] + calm[k % 8];
}"""


def machine(source, cap=None):
    program = compile_source(source)
    return lower(program, find_kernel(program), H100, cap, None)


def spills_on(line, lowered):
    return int(np.sum((lowered.ops["line"] == line) & (lowered.ops["spill"] != NONE)))


def test_shared_loads_merge_across_the_trips_of_a_large_loop_only_if_the_source_unrolls_it():
    rolled, unrolled = (machine(PRODUCT.replace("PRAGMA", pragma)) for pragma in ("", "#pragma unroll"))
    assert rolled.kinds.count("load_shared") == 8 * (8 + 2)
    assert unrolled.kinds.count("load_shared") < 8 * 5
    assert rolled.registers <= 128


def test_a_loose_cap_is_leave_to_take_more_registers():
    source = """__global__ void k(const float* a, float* out) {
        float sum = 0;
        for (int k = 0; k < 96; ++k) sum += a[threadIdx.x + 32 * k];
        out[threadIdx.x] = sum;
    }"""
    assert machine(source).registers == 32
    assert 48 < machine(source, cap=96).registers <= 96
    assert machine(source.replace("void", "void __launch_bounds__(256)")).registers == 32
    assert machine(source.replace("void", "void __launch_bounds__(256, 2)")).registers > 48


def test_values_near_the_thread_index_are_recomputed_where_loaded_ones_are_spilled():
    source = """__global__ void k(const int* in, int* out, int n) {
        __shared__ int tile[2048];
        int places[24];
        for (int k = 0; k < 24; ++k) places[k] = PLACE;
    #pragma unroll 1
        for (int s = 0; s < n; ++s) {
            for (int k = 0; k < 24; ++k) tile[places[k]] = s;
            __syncthreads();
        }
        out[threadIdx.x] = tile[n];
    }"""
    cheap, loaded = (machine(source.replace("PLACE", each), 24) for each in ("threadIdx.x ^ k", "in[threadIdx.x + k]"))
    assert cheap.spill_words == 0 < loaded.spill_words


def test_a_loop_with_room_has_no_spills_though_its_values_wait_in_memory_through_another():
    lowered = machine(TWO_LOOPS, cap=32)
    assert spills_on(6, lowered) == 0 < spills_on(9, lowered)


def test_values_that_only_wait_are_spilled_first():
    lowered = machine(TWO_LOOPS, cap=52)
    assert lowered.spill_words > 0 == spills_on(9, lowered)


def test_the_upper_half_of_a_shared_address_costs_nothing():
    ptx = """.visible .entry k() {
        .reg .b32 %r<3>;  .reg .b64 %rd<4>;  .shared .b32 tile[64];
        mov.u32 %r1, %tid.x;
        WORK
        ret;
    }"""
    narrow = "and.b32 %r2, %r1, 252; add.s32 %r2, %r2, 4; st.shared.b32 [%r2], %r1;"
    wide = "cvt.u64.u32 %rd1, %r1; and.b64 %rd2, %rd1, 252; add.s64 %rd3, %rd2, 4; st.shared.b32 [%rd3], %r1;"
    programs = (read_program(ptx.replace("WORK", work)) for work in (narrow, wide))
    first, second = (lower(program, program.kernels[0], H100, None, None) for program in programs)
    assert first.kinds == second.kinds


def test_a_rotation_and_an_addition_are_one_instruction():
    source = """__global__ void k(unsigned* x) {
        unsigned a = x[0], b = x[1], c = x[2];
        x[0] = b + c + (a << 7 | a >> 25);
    }"""
    lowered = machine(source)
    assert sum(kind in ("int", "imad") for kind in lowered.kinds) == 2
