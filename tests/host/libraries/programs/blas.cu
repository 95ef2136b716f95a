// cuBLAS on small whole numbers, whose sums are exact in any order.
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <initializer_list>

const int SIZE = 4096;
const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;
cublasHandle_t handle;

template <class Number> Number* numbers(int seed) {
    Number values[SIZE], *on_device;
    for (int i = 0; i < SIZE; i++) values[i] = Number(float((i * i + seed * i + seed) % 11 - 4));
    cudaMalloc(&on_device, sizeof values);
    cublasSetVector(SIZE, sizeof(Number), values, 1, on_device, 1);
    return on_device;
}

template <class Number> void show(const char* name, cublasStatus_t status, const Number* on_device) {
    Number values[SIZE];
    cublasGetVector(SIZE, sizeof(Number), on_device, 1, values, 1);
    double digest = 0;
    for (int i = 0; i < SIZE; i++) digest += (i % 97 + 1) * double(float(values[i]));
    printf("%s %d: %g %g %.17g\n", name, status, float(values[0]), float(values[1]), digest);
}
#define SHOW(result, name, ...) show(#name, cublas##name(handle, __VA_ARGS__), result)
#define STATUS(call) printf("%s: %s\n", #call, cublasGetStatusName(call))

#define ROUTINES(S, s, Number) {                                                                  \
    Number *a = numbers<Number>(1), *b = numbers<Number>(2), *c = numbers<Number>(3), two = 2, minus = -1, zero = 0, dot, sum, norm; \
    int largest, smallest;                                                                        \
    SHOW(c, S##axpy, 100, &two, a, 3, c, -2);                                                     \
    SHOW(c, S##scal, 50, &minus, c, 2);                                                           \
    SHOW(c, S##copy, 30, a, -1, c, 5);                                                            \
    SHOW(b, S##swap, 40, b, 2, c, 3);                                                             \
    cublas##S##dot(handle, 1000, a, 2, b, -3, &dot), cublas##S##asum(handle, 999, c, 2, &sum);    \
    cublas##S##nrm2(handle, 500, c, 1, &norm);                                                    \
    cublasI##s##amax(handle, 200, c, 3, &largest), cublasI##s##amin(handle, 200, c, 3, &smallest); \
    printf("%g %g %.3f %d %d\n", dot, sum, norm, largest, smallest);                              \
    SHOW(c, S##gemv, N, 7, 9, &two, a, 10, b, 2, &minus, c, 1);                                   \
    SHOW(c, S##gemv, T, 7, 9, &two, a, 10, b, -1, &zero, c, 3);                                   \
    SHOW(c, S##ger, 7, 9, &two, a, 1, b, 2, c, 8);                                                \
    SHOW(c, S##geam, T, N, 7, 9, &two, a, 9, &minus, b, 8, c, 7);                                 \
    SHOW(c, S##geam, T, N, 7, 9, &two, a, 9, &zero, nullptr, 7, c, 7);                            \
    for (int ways = 0; ways < 4; ways++)                                                          \
        SHOW(c, S##gemm, ways & 1 ? T : N, ways & 2 ? T : N, 5, 6, 7, &two, a, 8, b, 9, &minus, c, 10); \
    SHOW(c, S##gemm, N, N, 5, 6, 0, &two, a, 8, b, 9, &minus, c, 10);                             \
    SHOW(c, S##gemmStridedBatched, N, T, 5, 6, 7, &two, a, 5, 0, b, 6, 50, &two, c, 5, 40, 3);    \
    Number *lists[] = {a, a + 64, b + 128, b, c + 512, c}, **on_device;                           \
    cudaMalloc(&on_device, sizeof lists), cudaMemcpy(on_device, lists, sizeof lists, cudaMemcpyHostToDevice); \
    SHOW(c, S##gemmBatched, N, N, 4, 4, 4, &two, on_device, 4, on_device + 2, 4, &minus, on_device + 4, 4, 2); \
    cudaMemset(c, 0xff, 30 * sizeof(Number));  /* with a beta of 0, these NaNs are not read */    \
    SHOW(c, S##gemm, N, N, 5, 6, 7, &two, a, 8, b, 9, &zero, c, 5);                               \
}

int main() {
    cublasCreate(&handle);
    ROUTINES(S, s, float)
    ROUTINES(D, d, double)

    float *a = numbers<float>(1), *b = numbers<float>(2), *c = numbers<float>(3), one = 1, two = 2;
    half *ha = numbers<half>(1), *hb = numbers<half>(2), *hc = numbers<half>(3), half_one = 1.0f;
    nv_bfloat16 *ba = numbers<nv_bfloat16>(1), *bc = numbers<nv_bfloat16>(3);
    signed char* bytes = numbers<signed char>(1);
    int *sums = numbers<int>(3), whole_two = 2;
    const cublasGemmAlgo_t any = CUBLAS_GEMM_DEFAULT;
    SHOW(hc, Hgemm, N, T, 8, 8, 8, &half_one, ha, 8, hb, 8, &half_one, hc, 8);
    SHOW(c, SgemmEx, N, N, 8, 8, 8, &one, ha, CUDA_R_16F, 8, hb, CUDA_R_16F, 8, &two, c, CUDA_R_32F, 8);
    SHOW(c, GemmEx, T, N, 8, 8, 8, &one, ha, CUDA_R_16F, 8, hb, CUDA_R_16F, 8, &two, c, CUDA_R_32F, 8, CUDA_R_32F, any);
    SHOW(bc, GemmEx, N, N, 8, 8, 4, &one, ba, CUDA_R_16BF, 8, ba, CUDA_R_16BF, 8, &two, bc, CUDA_R_16BF, 8, CUBLAS_COMPUTE_32F, any);
    SHOW(sums, GemmEx, T, N, 8, 8, 16, &whole_two, bytes, CUDA_R_8I, 16, bytes, CUDA_R_8I, 16, &whole_two, sums, CUDA_R_32I, 8, CUBLAS_COMPUTE_32I, any);
    SHOW(c, GemmStridedBatchedEx, N, N, 8, 8, 8, &one, a, CUDA_R_32F, 8, 64, b, CUDA_R_32F, 8, 64, &two, c, CUDA_R_32F, 8, 64, 4,
         CUBLAS_COMPUTE_32F_FAST_TF32, any);

    float corner[12] = {}, pattern[6] = {1, 2, 3, 4, 5, 6};
    cublasSetMatrix(2, 2, sizeof(float), pattern, 3, c, 5), cublasGetMatrix(3, 3, sizeof(float), c, 5, corner, 4);
    cublasSetVector(3, sizeof(float), pattern, 2, c, 3), cublasGetVector(3, sizeof(float), c, 3, corner + 3, 4);
    for (float value : corner) printf("%g ", value);
    printf("\n");

    cudaStream_t stream, same;
    cudaStreamCreate(&stream), cublasSetStream(handle, stream), cublasGetStream(handle, &same);
    cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
    SHOW(c, Sdot, 100, a, 1, b, 1, c + 1);
    SHOW(b, Saxpy, 100, c + 1, a, 1, b, 1);
    cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST);
    printf("the same stream: %d\n", same == stream);

    STATUS(cublasSgemm(handle, N, N, 8, 8, 8, &one, a, 7, b, 8, &one, c, 8));
    STATUS(cublasSgemm(handle, N, T, 4, 8, 2, &one, a, 4, b, 2, &one, c, 4));
    STATUS(cublasSgemm(handle, N, N, -1, 8, 8, &one, a, 8, b, 8, &one, c, 8));
    STATUS(cublasSgemm(handle, N, N, 0, 8, 8, &one, a, 8, b, 8, &one, c, 8));
    STATUS(cublasSgemm(handle, (cublasOperation_t)'N', N, 8, 8, 8, &one, a, 8, b, 8, &one, c, 8));
    STATUS(cublasSgemm(handle, N, N, 8, 8, 8, nullptr, a, 8, b, 8, &one, c, 8));
    STATUS(cublasSgemm(nullptr, N, N, 8, 8, 8, &one, a, 8, b, 8, &one, c, 8));
    STATUS(cublasSgemv(handle, N, 8, 8, &one, a, 8, b, 0, &one, c, 1));
    STATUS(cublasSaxpy(handle, -1, &one, a, 1, b, 1));
    STATUS(cublasGemmEx(handle, N, N, 8, 8, 8, &one, ha, CUDA_R_16F, 8, b, CUDA_R_32F, 8, &two, c, CUDA_R_32F, 8, CUBLAS_COMPUTE_32F, any));
    STATUS(cublasSetVector(4, sizeof(float), pattern, 0, c, 1));
    STATUS(cublasSetVector(2 * SIZE, sizeof(float), b, 1, c, 1));
    STATUS(cublasSetMatrix(3, 2, sizeof(float), pattern, 2, c, 3));
    for (int status : {0, 1, 3, 7, 8, 11, 13, 14, 15, 16}) printf("%s\n", cublasGetStatusString((cublasStatus_t)status));

    STATUS(cublasSaxpy(handle, 4, &one, (float*)malloc(16), 1, c, 1));
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
    STATUS(cublasSaxpy(handle, 4, &one, a, 1, c, 1));
}
