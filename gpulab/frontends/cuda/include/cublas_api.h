// The calls of cuBLAS that gpulab has. gpulab/host/runtime/libraries carries them out, and reads the enums here.
#pragma once
#define CUBLAS_API_H_

#include <gpulab/library_call.h>

#define CUBLAS_VER_MAJOR 12
#define CUBLAS_VER_MINOR 8
#define CUBLAS_VERSION 120800

typedef enum {
    CUBLAS_STATUS_SUCCESS = 0,
    CUBLAS_STATUS_NOT_INITIALIZED = 1,
    CUBLAS_STATUS_ALLOC_FAILED = 3,
    CUBLAS_STATUS_INVALID_VALUE = 7,
    CUBLAS_STATUS_ARCH_MISMATCH = 8,
    CUBLAS_STATUS_MAPPING_ERROR = 11,
    CUBLAS_STATUS_EXECUTION_FAILED = 13,
    CUBLAS_STATUS_INTERNAL_ERROR = 14,
    CUBLAS_STATUS_NOT_SUPPORTED = 15,
    CUBLAS_STATUS_LICENSE_ERROR = 16,
} cublasStatus_t;

typedef enum { CUBLAS_OP_N = 0, CUBLAS_OP_T = 1, CUBLAS_OP_C = 2 } cublasOperation_t;
typedef enum { CUBLAS_POINTER_MODE_HOST = 0, CUBLAS_POINTER_MODE_DEVICE = 1 } cublasPointerMode_t;
typedef enum { CUBLAS_ATOMICS_NOT_ALLOWED = 0, CUBLAS_ATOMICS_ALLOWED = 1 } cublasAtomicsMode_t;

typedef enum {
    CUBLAS_DEFAULT_MATH = 0,
    CUBLAS_TENSOR_OP_MATH = 1,
    CUBLAS_PEDANTIC_MATH = 2,
    CUBLAS_TF32_TENSOR_OP_MATH = 3,
    CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16,
} cublasMath_t;

typedef enum {
    CUBLAS_COMPUTE_16F = 64,
    CUBLAS_COMPUTE_16F_PEDANTIC = 65,
    CUBLAS_COMPUTE_32F = 68,
    CUBLAS_COMPUTE_32F_PEDANTIC = 69,
    CUBLAS_COMPUTE_64F = 70,
    CUBLAS_COMPUTE_64F_PEDANTIC = 71,
    CUBLAS_COMPUTE_32I = 72,
    CUBLAS_COMPUTE_32I_PEDANTIC = 73,
    CUBLAS_COMPUTE_32F_FAST_16F = 74,
    CUBLAS_COMPUTE_32F_FAST_16BF = 75,
    CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
} cublasComputeType_t;

// A choice of algorithm changes nothing here.
typedef enum {
    CUBLAS_GEMM_DFALT = -1,
    CUBLAS_GEMM_DEFAULT = -1,
    CUBLAS_GEMM_ALGO0 = 0,
    CUBLAS_GEMM_ALGO23 = 23,
    CUBLAS_GEMM_DFALT_TENSOR_OP = 99,
    CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99,
    CUBLAS_GEMM_ALGO0_TENSOR_OP = 100,
    CUBLAS_GEMM_ALGO15_TENSOR_OP = 115,
} cublasGemmAlgo_t;

typedef struct cublasContext* cublasHandle_t;
struct __half;

#define GPULAB_STATUS_TEXTS(say)                                                     \
    say(CUBLAS_STATUS_SUCCESS, "success")                                            \
    say(CUBLAS_STATUS_NOT_INITIALIZED, "the library was not initialized")            \
    say(CUBLAS_STATUS_ALLOC_FAILED, "the resource allocation failed")                \
    say(CUBLAS_STATUS_INVALID_VALUE, "an unsupported value or parameter was passed to the function") \
    say(CUBLAS_STATUS_ARCH_MISMATCH, "the function requires an architectural feature absent from the device") \
    say(CUBLAS_STATUS_MAPPING_ERROR, "an access to GPU memory space failed")         \
    say(CUBLAS_STATUS_EXECUTION_FAILED, "the function failed to launch on the GPU")  \
    say(CUBLAS_STATUS_INTERNAL_ERROR, "an internal operation failed")                \
    say(CUBLAS_STATUS_NOT_SUPPORTED, "the requested functionality is not supported") \
    say(CUBLAS_STATUS_LICENSE_ERROR, "the license check failed")
#define GPULAB_NAME(code, text) status == code ? #code :
#define GPULAB_TEXT(code, text) status == code ? text :
static inline const char* cublasGetStatusName(cublasStatus_t status) { return GPULAB_STATUS_TEXTS(GPULAB_NAME) "<unknown>"; }
static inline const char* cublasGetStatusString(cublasStatus_t status) { return GPULAB_STATUS_TEXTS(GPULAB_TEXT) "<unknown>"; }

#define GPULAB_CUBLAS(name, ...) __GPULAB_LIBRARY_CALL(cublasStatus_t, cublas##name, __VA_ARGS__)

// Handles
GPULAB_CUBLAS(Create, (cublasHandle_t* out), out)
GPULAB_CUBLAS(Destroy, (cublasHandle_t handle), handle)
GPULAB_CUBLAS(GetVersion, (cublasHandle_t handle, int* out), handle, out)
GPULAB_CUBLAS(SetWorkspace, (cublasHandle_t handle, void* workspace, size_t bytes), handle)

#define GPULAB_SETTING(name, T)                                              \
    GPULAB_CUBLAS(Set##name, (cublasHandle_t handle, T value), handle, value) \
    GPULAB_CUBLAS(Get##name, (cublasHandle_t handle, T* out), handle, out)

GPULAB_SETTING(Stream, cudaStream_t)
GPULAB_SETTING(PointerMode, cublasPointerMode_t)
GPULAB_SETTING(MathMode, cublasMath_t)
GPULAB_SETTING(AtomicsMode, cublasAtomicsMode_t)

// Copies
#define GPULAB_COPIES(way)                                                                                              \
    GPULAB_CUBLAS(way##Vector, (int n, int size, const void* x, int incx, void* y, int incy), n, size, x, incx, y, incy) \
    GPULAB_CUBLAS(way##VectorAsync, (int n, int size, const void* x, int incx, void* y, int incy, cudaStream_t stream),  \
                  n, size, x, incx, y, incy, stream)                                                                    \
    GPULAB_CUBLAS(way##Matrix, (int rows, int columns, int size, const void* A, int lda, void* B, int ldb),              \
                  rows, columns, size, A, lda, B, ldb)                                                                  \
    GPULAB_CUBLAS(way##MatrixAsync, (int rows, int columns, int size, const void* A, int lda, void* B, int ldb,          \
                                     cudaStream_t stream),                                                              \
                  rows, columns, size, A, lda, B, ldb, stream)

GPULAB_COPIES(Set)
GPULAB_COPIES(Get)

// Matrix products
#define GPULAB_SHAPE cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k
#define GPULAB_SHAPE_VALUES handle, transa, transb, m, n, k

#define GPULAB_PRODUCTS(S, T)                                                                                           \
    GPULAB_CUBLAS(S##gemm, (GPULAB_SHAPE, const T* alpha, const T* A, int lda, const T* B, int ldb, const T* beta,       \
                            T* C, int ldc),                                                                             \
                  GPULAB_SHAPE_VALUES, alpha, A, lda, B, ldb, beta, C, ldc)                                             \
    GPULAB_CUBLAS(S##gemmBatched, (GPULAB_SHAPE, const T* alpha, const T* const A[], int lda, const T* const B[],        \
                                   int ldb, const T* beta, T* const C[], int ldc, int count),                           \
                  GPULAB_SHAPE_VALUES, alpha, A, lda, B, ldb, beta, C, ldc, count)                                      \
    GPULAB_CUBLAS(S##gemmStridedBatched, (GPULAB_SHAPE, const T* alpha, const T* A, int lda, long long strideA,          \
                                          const T* B, int ldb, long long strideB, const T* beta, T* C, int ldc,         \
                                          long long strideC, int count),                                                \
                  GPULAB_SHAPE_VALUES, alpha, A, lda, strideA, B, ldb, strideB, beta, C, ldc, strideC, count)

GPULAB_PRODUCTS(S, float)
GPULAB_PRODUCTS(D, double)
GPULAB_PRODUCTS(H, struct __half)

// Older code gives a cudaDataType for the arithmetic, where newer gives a cublasComputeType_t. An int takes both.
GPULAB_CUBLAS(SgemmEx, (GPULAB_SHAPE, const float* alpha, const void* A, cudaDataType Atype, int lda, const void* B,
                        cudaDataType Btype, int ldb, const float* beta, void* C, cudaDataType Ctype, int ldc),
              GPULAB_SHAPE_VALUES, alpha, A, Atype, lda, B, Btype, ldb, beta, C, Ctype, ldc)
GPULAB_CUBLAS(GemmEx, (GPULAB_SHAPE, const void* alpha, const void* A, cudaDataType Atype, int lda, const void* B,
                       cudaDataType Btype, int ldb, const void* beta, void* C, cudaDataType Ctype, int ldc,
                       int computeType, cublasGemmAlgo_t algo),
              GPULAB_SHAPE_VALUES, alpha, A, Atype, lda, B, Btype, ldb, beta, C, Ctype, ldc, computeType)
GPULAB_CUBLAS(GemmStridedBatchedEx, (GPULAB_SHAPE, const void* alpha, const void* A, cudaDataType Atype, int lda,
                                     long long strideA, const void* B, cudaDataType Btype, int ldb, long long strideB,
                                     const void* beta, void* C, cudaDataType Ctype, int ldc, long long strideC,
                                     int count, int computeType, cublasGemmAlgo_t algo),
              GPULAB_SHAPE_VALUES, alpha, A, Atype, lda, strideA, B, Btype, ldb, strideB, beta, C, Ctype, ldc, strideC,
              count, computeType)

// Everything else
#define GPULAB_REDUCTION(name, T, Result) \
    GPULAB_CUBLAS(name, (cublasHandle_t handle, int n, const T* x, int incx, Result* result), handle, n, x, incx, result)

#define GPULAB_ROUTINES(S, s, T)                                                                                        \
    GPULAB_REDUCTION(S##nrm2, T, T) GPULAB_REDUCTION(S##asum, T, T)                                                     \
    GPULAB_REDUCTION(I##s##amax, T, int) GPULAB_REDUCTION(I##s##amin, T, int)                                           \
    GPULAB_CUBLAS(S##dot, (cublasHandle_t handle, int n, const T* x, int incx, const T* y, int incy, T* result),         \
                  handle, n, x, incx, y, incy, result)                                                                  \
    GPULAB_CUBLAS(S##scal, (cublasHandle_t handle, int n, const T* alpha, T* x, int incx), handle, n, alpha, x, incx)    \
    GPULAB_CUBLAS(S##axpy, (cublasHandle_t handle, int n, const T* alpha, const T* x, int incx, T* y, int incy),         \
                  handle, n, alpha, x, incx, y, incy)                                                                   \
    GPULAB_CUBLAS(S##copy, (cublasHandle_t handle, int n, const T* x, int incx, T* y, int incy),                         \
                  handle, n, x, incx, y, incy)                                                                          \
    GPULAB_CUBLAS(S##swap, (cublasHandle_t handle, int n, T* x, int incx, T* y, int incy), handle, n, x, incx, y, incy)  \
    GPULAB_CUBLAS(S##gemv, (cublasHandle_t handle, cublasOperation_t trans, int m, int n, const T* alpha, const T* A,    \
                            int lda, const T* x, int incx, const T* beta, T* y, int incy),                              \
                  handle, trans, m, n, alpha, A, lda, x, incx, beta, y, incy)                                           \
    GPULAB_CUBLAS(S##ger, (cublasHandle_t handle, int m, int n, const T* alpha, const T* x, int incx, const T* y,        \
                           int incy, T* A, int lda),                                                                    \
                  handle, m, n, alpha, x, incx, y, incy, A, lda)                                                        \
    GPULAB_CUBLAS(S##geam, (cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n,     \
                            const T* alpha, const T* A, int lda, const T* beta, const T* B, int ldb, T* C, int ldc),    \
                  handle, transa, transb, m, n, alpha, A, lda, beta, B, ldb, C, ldc)

GPULAB_ROUTINES(S, s, float)
GPULAB_ROUTINES(D, d, double)

#undef GPULAB_STATUS_TEXTS
#undef GPULAB_NAME
#undef GPULAB_TEXT
#undef GPULAB_CUBLAS
#undef GPULAB_SETTING
#undef GPULAB_COPIES
#undef GPULAB_SHAPE
#undef GPULAB_SHAPE_VALUES
#undef GPULAB_PRODUCTS
#undef GPULAB_REDUCTION
#undef GPULAB_ROUTINES
