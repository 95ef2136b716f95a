"""The families of the language, each as a small kernel and the values that its threads must leave in `out`."""

import numpy as np
import pytest

import gpulab

T = np.arange(64)
LANE, WARP = T % 32, T // 32

HELPERS = """
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
namespace cg = cooperative_groups;
const unsigned ALL = ~0u;
__device__ int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
__device__ __noinline__ bool is_odd(int n);
__device__ __noinline__ bool is_even(int n) { return n == 0 || is_odd(n - 1); }
__device__ __noinline__ bool is_odd(int n) { return n != 0 && is_even(n - 1); }
__device__ int twice(int x) { return 2 * x; }
__device__ int square(int x) { return x * x; }
__device__ int (*table[])(int) = {twice, square, fib};
struct Shape { __device__ virtual int area() const = 0; __device__ virtual ~Shape() {} };
struct Square : Shape { int a; __device__ Square(int a) : a(a) {} __device__ int area() const { return a * a; } };
struct Strip : Shape { int a; __device__ Strip(int a) : a(a) {} __device__ int area() const { return 3 * a; } };
struct Mixed { char c; double d; short s[3]; };
__device__ __noinline__ Mixed bump(Mixed m, bool up) { m.c += up; m.d *= 2; m.s[m.c % 3] += 10; return m; }
__device__ __noinline__ void add_to(int* p, int x) { *p += x; }
__device__ __noinline__ int mirrored(int x) {
    __shared__ int s[64];
    s[threadIdx.x] = x; __syncthreads(); x = s[63 - threadIdx.x]; __syncthreads();
    return x;
}
__device__ void quicksort(int* a, int n) {
    if (n < 2) return;
    int k = 0;
    for (int i = 0; i < n; i++) if (a[i] < a[n - 1] || i == n - 1) { int x = a[i]; a[i] = a[k]; a[k++] = x; }
    quicksort(a, k - 1); quicksort(a + k, n - k);
}
__constant__ int primes[] = {2, 3, 5, 7};
__device__ int numbers[64] = {5, 6, 7};
__device__ const char* word = "warp";
"""


def collatz(n):
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


def fib(n):
    return round(((1 + 5**0.5) / 2) ** n / 5**0.5)


CASES = {
    # Control flow.
    "loop_lengths_differ": (
        "for (int n = t + 1; n != 1; r++) n = n % 2 ? 3 * n + 1 : n / 2;",
        [collatz(t + 1) for t in T],
    ),
    "break_and_continue": (
        "for (int i = 0;; i++) { if (i % 3 == 0) continue; if (i > t) break; r += i; }",
        [sum(i for i in range(t + 1) if i % 3) for t in T],
    ),
    "switch_falls_through": (
        "switch (t % 8) { case 0: r += fib(t % 3); case 1: r += 2; break; case 2: r = t * t; break; case 3: r = -t;"
        " case 4: r *= 5; break; case 5: r = primes[t & 3]; break; case 6: r = numbers[1]; break; default: r = 9; }",
        [(fib(t % 3) + 2, 2, t * t, -5 * t, 0, 3, 6, 9)[t % 8] for t in T],
    ),
    "jump_into_a_loop": (
        "int i = 0; if (t & 1) goto middle; for (; i < t; i++) { r += numbers[0]; middle: r += numbers[1]; }",
        11 * T - 5 * (T & 1),
    ),
    "waiting_for_the_clock": (
        "long long start = clock64(); while (clock64() - start < 2000000000) {} r = clock64() - start >= 2000000000;",
        [1] * 64,
    ),
    # Functions.
    "recursion": ("r = fib(t % 12);", [fib(t % 12) for t in T]),
    "mutual_recursion": ("r = is_even(t);", 1 - T % 2),
    "recursion_on_a_local_array": (
        "int a[7]; for (int i = 0; i < 7; i++) a[i] = (t + 3) * (i + 5) % 11; quicksort(a, 7); r = a[2];",
        [sorted((t + 3) * (i + 5) % 11 for i in range(7))[2] for t in T],
    ),
    "function_pointers": ("r = table[t % 3](t % 7);", [(2 * (t % 7), (t % 7) ** 2, fib(t % 7))[t % 3] for t in T]),
    "virtual_calls": (
        "Square a(t); Strip b(t); Shape* s = t % 3 ? (Shape*)&a : &b; r = s->area();",
        np.where(T % 3, T * T, 3 * T),
    ),
    "new_and_delete": (
        "Shape* s = t & 1 ? (Shape*)new Square(t) : new Strip(t); r = s->area(); delete s;",
        np.where(T & 1, T * T, 3 * T),
    ),
    "malloc_and_free": (
        "int* p = (int*)malloc(4 * t + 4); for (int i = 0; i <= t; i++) p[i] = i; r = p[numbers[9] + t / 2]; free(p);",
        T // 2,
    ),
    "freed_memory_is_used_again": (
        "void* volatile kept = malloc(1); for (int i = 0; i < 40; i++) { int* volatile p = (int*)malloc(9000 + t);"
        " p[2249] = t; r += p[2249]; free(p); } void* volatile none = malloc(1 << 30); r += !none; free(kept);",
        40 * T + 1,
    ),
    "struct_through_a_call": (
        "Mixed m = bump({char(t), t + .5, {1, 2, 3}}, t & 1); r = m.c + m.d + m.s[0];",
        [t + t % 2 + 2 * t + 1 + (11 if (t + t % 2) % 3 == 0 else 1) for t in T],
    ),
    "barrier_in_a_function": ("r = mirrored(t) + mirrored(2 * t);", 3 * (63 - T)),
    "one_pointer_to_three_spaces": (
        "__shared__ int s[64]; int mine = 1; s[t] = 2; out[t] = 3;"
        " int* p = t % 3 == 0 ? &mine : t % 3 == 1 ? s + t : out + t; add_to(p, t); r = *p;",
        T + T % 3 + 1,
    ),
    # Memory.
    "initialised_variables": (
        "r = primes[t % 4] + numbers[t] + word[t % 4];",
        [(2, 3, 5, 7)[t % 4] + (5 + t) * (t < 3) + b"warp"[t % 4] for t in T],
    ),
    "local_table": (
        "int a[5] = {4, 1, 3}; a[t % 5] += t; r = a[(t * t) % 5];",
        [(4, 1, 3, 0, 0)[t * t % 5] + t * (t * t % 5 == t % 5) for t in T],
    ),
    "union_and_bit_fields": (
        "union { unsigned u; struct { int low : 4; unsigned high : 12; } f; } x; x.u = t * 37; r = x.f.low + x.f.high;",
        (T * 37 + 8) % 16 - 8 + (T * 37 >> 4),
    ),
    "bytes_read_as_a_vector": (
        "__shared__ __align__(4) unsigned char s[64]; s[t] = t; __syncthreads(); "
        "uchar4 v = ((uchar4*)s)[t / 4]; r = v.x + v.w;",
        T // 4 * 8 + 3,
    ),
    "memcpy_and_memset": (
        "char a[40], b[40]; memset(a, t, t % 30 + 2); memcpy(b, a, t % 30 + 1); r = b[t % 30];",
        T,
    ),
    "asynchronous_copy": (
        "__shared__ int s[64]; __pipeline_memcpy_async(s + t, numbers + t, 4); __pipeline_commit();"
        " __pipeline_wait_prior(0); __syncthreads(); r = s[t % 3];",
        5 + T % 3,
    ),
    # Warps and blocks.
    "shuffle": (
        "r = __shfl_sync(ALL, t, 5) + 100 * __shfl_sync(ALL, t, t + 1, 8);",
        32 * WARP + 5 + 100 * (T // 8 * 8 + (T + 1) % 8),
    ),
    "shuffle_up": ("r = __shfl_up_sync(ALL, t, 3, 16);", np.where(T % 16 < 3, T, T - 3)),
    "shuffle_down_a_double": ("r = __shfl_down_sync(ALL, t + 1e10, 30) - 1e10;", np.where(LANE < 2, T + 30, T)),
    "shuffle_xor": ("r = __shfl_xor_sync(ALL, t, 9);", T ^ 9),
    "shuffle_in_both_arms": (
        "if (t & 1) r = __shfl_xor_sync(ALL, fib(t % 5), 1); else r = -__shfl_xor_sync(ALL, t, 1);",
        [t - 1 if t & 1 else -fib((t + 1) % 5) for t in T],
    ),
    "shuffle_of_some_lanes": (
        "unsigned m = __ballot_sync(ALL, t % 32 < 10); if (t % 32 < 10) r = __shfl_sync(m, t, 9);",
        np.where(LANE < 10, 32 * WARP + 9, 0),
    ),
    "votes": (
        "r = __all_sync(ALL, t < 40) + 2 * __any_sync(ALL, t == 40) + 4 * __ballot_sync(ALL, t % 32 < 3);",
        29 + WARP,
    ),
    "active_mask": ("if (t % 32 < 4) r = __activemask();", 15 * (LANE < 4)),
    "matches": (
        "int same; __match_all_sync(ALL, t / 40, &same); r = same + __popc(__match_any_sync(ALL, t % 32 / 5));",
        1 - WARP + np.where(LANE < 30, 5, 2),
    ),
    "warp_reductions": (
        "r = __reduce_add_sync(ALL, t) + __reduce_min_sync(ALL, -t);",
        496 + 1024 * WARP - 31 - 32 * WARP,
    ),
    "block_votes": (
        "r = __syncthreads_count(t % 3 == 0) + 100 * __syncthreads_or(t == 63) + 1000 * __syncthreads_and(t);",
        [122] * 64,
    ),
    "tiles": (
        "auto tile = cg::tiled_partition<8>(cg::this_thread_block());"
        " r = cg::reduce(tile, t, cg::plus<int>()) + tile.shfl(t, 1) + cg::inclusive_scan(tile, 1);",
        64 * (T // 8) + 28 + T // 8 * 8 + 1 + T % 8 + 1,
    ),
    "coalesced_group": (
        "if (t % 4 == 1) { auto g = cg::coalesced_threads(); r = 10 * g.size() + g.thread_rank(); }",
        (80 + LANE // 4) * (T % 4 == 1),
    ),
    # Atomics.
    "atomics_give_each_a_turn": (
        "__shared__ int n, seen[64]; if (!t) n = 0; __syncthreads(); "
        "seen[atomicAdd(&n, 1)] = 1; __syncthreads(); r = seen[t] + n;",
        [65] * 64,
    ),
    "every_integer_atomic": (
        "__shared__ unsigned s[8]; if (t < 8) s[t] = 100; __syncthreads(); atomicSub(s, 1); atomicMin(s + 1, t + 3);"
        " atomicMax(s + 2, 2 * t); atomicAnd(s + 3, ~(t & 4)); atomicOr(s + 4, t); atomicXor(s + 5, t / 63);"
        " atomicInc(s + 6, 9); atomicDec(s + 7, 9); __syncthreads(); r = s[t % 8];",
        [36, 3, 126, 96, 127, 101, 3, 6] * 8,
    ),
    "floating_point_atomics": (
        "__shared__ double d; __shared__ float f; __shared__ half h[2]; "
        "if (!t) d = f = h[0] = h[1] = 0; __syncthreads();"
        " atomicAdd(&d, t); atomicAdd(&f, .5f); atomicAdd(h + t % 2, half(1)); __syncthreads(); "
        "r = d + f + (float)h[1];",
        [2016 + 32 + 32] * 64,
    ),
    # Inline PTX.
    "special_registers": (
        'int m; asm("mov.u32 %0, %%laneid;" : "=r"(r)); asm("mov.u32 %0, %%lanemask_lt;" : "=r"(m)); r += __popc(m);',
        2 * LANE,
    ),
    "predicated_ptx": (
        'asm("{ .reg .pred p; setp.lt.s32 p, %1, 9; @p add.s32 %0, %1, 5; @!p bfe.u32 %0, %1, 2, 3; }"'
        ' : "+r"(r) : "r"(t));',
        np.where(T < 9, T + 5, T >> 2 & 7),
    ),
    "carry_in_ptx": (
        'unsigned low; asm("add.cc.u32 %0, %2, -10; addc.u32 %1, 7, 0;" : "=r"(low), "=r"(r) : "r"(t));',
        7 + (T >= 10),
    ),
    "named_barrier": (
        '__shared__ int s[32]; if (t < 32) { s[t] = t; asm volatile("bar.arrive 1, 64;" ::: "memory"); }'
        ' else { asm volatile("bar.sync 1, 64;" ::: "memory"); r = s[63 - t]; }',
        (63 - T) * WARP,
    ),
}
SOURCE = HELPERS + "\n".join(
    f"__global__ void {name}_(int* out) {{ int t = threadIdx.x, r = 0; {{ {body} }} out[t] = r; }}"
    for name, (body, _) in CASES.items()
)


@pytest.mark.parametrize("name", CASES)
def test_family(name, run_correct):
    out = np.zeros(64, np.int32)
    run_correct(SOURCE, f"{name}_", 1, 64, [out])
    assert out.tolist() == list(CASES[name][1])


def test_indices_in_three_dimensions(run_correct):
    source = """__global__ void k(int3* out) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        int z = blockIdx.z * blockDim.z + threadIdx.z;
        out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] = make_int3(z, y, x);
    }"""
    out = np.zeros((8, 9, 10, 3), np.int32)
    run_correct(source, None, (2, 3, 4), (5, 3, 2), [out])
    assert (out == np.moveaxis(np.indices((8, 9, 10)), 0, -1)).all()


VARIABLES = """
__constant__ float weights[2][2];
__device__ int launches = 40;
__global__ void apply(float* x) { x[threadIdx.x] *= weights[1][threadIdx.x]; if (threadIdx.x == 0) launches++; }
__global__ void report(int* out) { *out = launches; }
"""


def test_variables_are_read_and_written_from_python():
    kernel, x, seen = gpulab.Kernel(VARIABLES, "apply"), np.ones(2, np.float32), np.zeros(1, np.int32)
    kernel.variables["weights"] = [[1, 2], [3, 4]]
    kernel.run(1, 2, [x])
    kernel.check(1, 2, [x])
    kernel.run(1, 2, [x])
    kernel.sibling("report").run(1, 1, [seen])
    assert (x.tolist(), kernel.variables["launches"], seen[0]) == ([9, 16], 42, 42)
    assert gpulab.Kernel(VARIABLES, "apply").variables["launches"] == 40


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [("weight", 1, "It has weights, launches"), ("weights", [1] * 5, "holds 4 values"), ("launches", 0.5, "int32")],
)
def test_a_variable_refuses_what_does_not_fit(name, value, words):
    with pytest.raises(gpulab.LaunchError, match=words):
        gpulab.Kernel(VARIABLES, "apply").variables[name] = value


def test_printf(capsys):
    source = r"""__global__ void k(float x) {
        printf("%d|%5.2f|%-4s|%c|%#x|%lld|%e|%03u|%g|100%%\n",
               -(int)threadIdx.x, x, "é", 'A', 255, 1ll << 40, 1.5, 7, x);
    }"""
    gpulab.Kernel(source).run(1, 2, [2.5])
    assert capsys.readouterr().out == "".join(
        f"{t}| 2.50|é  |A|0xff|1099511627776|1.500000e+00|007|2.5|100%\n" for t in (0, -1)
    )


def test_printf_stops_at_its_limit(capsys, limits):
    limits.printf_bytes = 100
    gpulab.Kernel('__global__ void k() { printf("0123456789"); }').run(1000, 1000, [])
    assert (
        capsys.readouterr().out == "0123456789" * 11 + "\n[printf stops here, after gpulab.limits.printf_bytes = 100]\n"
    )


def test_a_failed_assertion_names_the_thread_and_undoes_the_run():
    kernel = gpulab.Kernel("__global__ void k(int* x) {\n x[threadIdx.x] = 1;\n assert(threadIdx.x != 5);\n}")
    x = np.zeros(8, np.int32)
    for method in (kernel.run, kernel.check):
        with pytest.raises(
            gpulab.KernelError, match=r"line 3, thread 5 of block 0 fails the assertion `threadIdx.x != 5`"
        ):
            method(1, 8, [x])
    assert not x.any()


def test_an_unknown_instruction_is_refused_by_name():
    with pytest.raises(gpulab.Unsupported, match=r"ine 2 .*wgmma"):
        gpulab.Kernel('__global__ void k() {\n asm volatile("wgmma.fence.sync.aligned;"); }').run(1, 128, [])


def test_printf_between_two_equal_conditions_keeps_the_order_of_the_lanes(capsys):
    body = 'if (threadIdx.x == 0) printf("["); printf("%d", threadIdx.x); if (threadIdx.x == 0) printf("]");'
    gpulab.Kernel(f"__global__ void k() {{ {body} }}").run(1, 4, [])
    assert capsys.readouterr().out == "[0123]"
