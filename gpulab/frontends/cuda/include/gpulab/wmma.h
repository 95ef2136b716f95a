// Warp matrix functions: a warp loads tiles into fragments, multiplies them on the tensor cores, and stores the sum.
#pragma once

#include "small_floats.h"

namespace __gpulab::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision { struct tf32; }
enum layout_t { mem_row_major, mem_col_major };

// How many elements each lane holds. Factors in half are held twice over, or more.
template <class Use, int M, int N, int K, class T> constexpr int __elements_per_lane =
    __is_same(Use, accumulator) ? M * N / 32 : __is_same(T, __half) ? 16 : (__is_same(Use, matrix_a) ? M : N) * K / 32;

template <class T> struct __stored { using type = T; };
template <> struct __stored<precision::tf32> { using type = float; };

template <class Use, int M, int N, int K, class T, class Layout = void> struct __align__(8) fragment {
    using element_type = T;
    using storage_element_type = typename __stored<T>::type;
    static constexpr int num_elements = __elements_per_lane<Use, M, N, K, T>;
    static constexpr int num_storage_elements = num_elements;
    storage_element_type x[num_elements];
};

template <class Use, int M, int N, int K, class T, class Layout, class Value>
GPULAB_DEVICE void fill_fragment(fragment<Use, M, N, K, T, Layout>& tile, Value value) {
#pragma unroll
    for (int i = 0; i < tile.num_elements; ++i) tile.x[i] = value;
}

GPULAB_DEVICE float __float_to_tf32(float x) { return __int_as_float(__nvvm_f2tf32_rna(x)); }

// clang's builtins take registers as arrays of `Word`, and layouts as constants: 0 by rows, 1 by columns.
template <class Layout> constexpr int __by_columns = __is_same(Layout, col_major);

#define GPULAB_FACTOR(Use, M, N, K, T, Word, load)                                                                     \
    template <class Layout>                                                                                            \
    GPULAB_DEVICE void load_matrix_sync(fragment<Use, M, N, K, T, Layout>& tile, const __stored<T>::type* from, unsigned stride) { \
        load((Word*)tile.x, (const Word*)from, stride, __by_columns<Layout>);                                            \
    }

#define GPULAB_ACCUMULATOR(M, N, K, T, Word, load, store)                                                              \
    GPULAB_DEVICE void load_matrix_sync(fragment<accumulator, M, N, K, T>& tile, const T* from, unsigned stride, layout_t layout) { \
        if (layout == mem_row_major) load((Word*)tile.x, (const Word*)from, stride, 0);                                \
        else load((Word*)tile.x, (const Word*)from, stride, 1);                                                        \
    }                                                                                                                  \
    GPULAB_DEVICE void store_matrix_sync(T* to, const fragment<accumulator, M, N, K, T>& tile, unsigned stride, layout_t layout) { \
        if (layout == mem_row_major) store((Word*)to, (Word*)tile.x, stride, 0);                                       \
        else store((Word*)to, (Word*)tile.x, stride, 1);                                                               \
    }

#define GPULAB_PRODUCT(M, N, K, T, Word, D, DWord, C, CWord, multiply)                                                 \
    template <class LayoutA, class LayoutB>                                                                            \
    GPULAB_DEVICE void mma_sync(fragment<accumulator, M, N, K, D>& d, const fragment<matrix_a, M, N, K, T, LayoutA>& a, \
                                const fragment<matrix_b, M, N, K, T, LayoutB>& b,                                      \
                                const fragment<accumulator, M, N, K, C>& c, bool saturate = false) {                   \
        if (saturate) GPULAB_UNSUPPORTED(saturating_mma);                                                              \
        multiply((DWord*)d.x, (const Word*)a.x, (const Word*)b.x, (const CWord*)c.x,                                   \
                 2 * __by_columns<LayoutA> + __by_columns<LayoutB>, 0);                                                    \
    }

#define GPULAB_FACTORS(M, N, K, T, Word, builtin, suffix)           \
    GPULAB_FACTOR(matrix_a, M, N, K, T, Word, builtin##_ld_a##suffix) \
    GPULAB_FACTOR(matrix_b, M, N, K, T, Word, builtin##_ld_b##suffix)

#define GPULAB_SHAPE(M, N, K, shape)                                                                    \
    GPULAB_FACTORS(M, N, K, __half, int, __hmma_##shape, )                                              \
    GPULAB_FACTORS(M, N, K, __nv_bfloat16, int, __mma_bf16_##shape, )                                   \
    GPULAB_FACTORS(M, N, K, signed char, int, __imma_##shape, _s8)                                      \
    GPULAB_FACTORS(M, N, K, unsigned char, int, __imma_##shape, _u8)                                    \
    GPULAB_ACCUMULATOR(M, N, K, __half, int, __hmma_##shape##_ld_c_f16, __hmma_##shape##_st_c_f16)      \
    GPULAB_ACCUMULATOR(M, N, K, float, float, __hmma_##shape##_ld_c_f32, __hmma_##shape##_st_c_f32)     \
    GPULAB_ACCUMULATOR(M, N, K, int, int, __imma_##shape##_ld_c, __imma_##shape##_st_c_i32)             \
    GPULAB_PRODUCT(M, N, K, __half, int, __half, int, __half, int, __hmma_##shape##_mma_f16f16)         \
    GPULAB_PRODUCT(M, N, K, __half, int, __half, int, float, float, __hmma_##shape##_mma_f16f32)        \
    GPULAB_PRODUCT(M, N, K, __half, int, float, float, __half, int, __hmma_##shape##_mma_f32f16)        \
    GPULAB_PRODUCT(M, N, K, __half, int, float, float, float, float, __hmma_##shape##_mma_f32f32)       \
    GPULAB_PRODUCT(M, N, K, __nv_bfloat16, int, float, float, float, float, __mma_bf16_##shape##_mma_f32) \
    GPULAB_PRODUCT(M, N, K, signed char, int, int, int, int, int, __imma_##shape##_mma_s8)              \
    GPULAB_PRODUCT(M, N, K, unsigned char, int, int, int, int, int, __imma_##shape##_mma_u8)

GPULAB_SHAPE(16, 16, 16, m16n16k16)
GPULAB_SHAPE(32, 8, 16, m32n8k16)
GPULAB_SHAPE(8, 32, 16, m8n32k16)

GPULAB_FACTORS(16, 16, 8, precision::tf32, int, __mma_tf32_m16n16k8, )
GPULAB_ACCUMULATOR(16, 16, 8, float, float, __mma_tf32_m16n16k8_ld_c, __mma_m16n16k8_st_c_f32)
GPULAB_PRODUCT(16, 16, 8, precision::tf32, int, float, float, float, float, __mma_tf32_m16n16k8_mma_f32)

GPULAB_FACTORS(8, 8, 4, double, double, __dmma_m8n8k4, )
GPULAB_ACCUMULATOR(8, 8, 4, double, double, __dmma_m8n8k4_ld_c, __dmma_m8n8k4_st_c_f64)
GPULAB_PRODUCT(8, 8, 4, double, double, double, double, double, double, __dmma_m8n8k4_mma_f64)

}  // namespace __gpulab::wmma
