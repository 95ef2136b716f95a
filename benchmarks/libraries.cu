// Times calls of cuBLAS and cuRAND, and grid.sync(), with events. Run it on a GPU and under gpulab to compare the two:
//   nvcc -arch=native libraries.cu -lcublas -lcurand -o libraries && ./libraries
//   gpulab profile --sample --launch-count 0 libraries.cu
#include <cooperative_groups.h>
#include <cublas_v2.h>
#include <curand_kernel.h>
#include <stdio.h>

#include <initializer_list>

__global__ void wait_often(int times) {
    for (int i = 0; i < times; i++) cooperative_groups::this_grid().sync();
}

__global__ void set_up(curandState* states) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    curand_init(1234, i, 0, &states[i]);
}

// The mean of five calls in a row, after one to warm up.
template <class Call> void time(const char* name, int size, Call call) {
    cudaEvent_t start, stop;
    cudaEventCreate(&start), cudaEventCreate(&stop);
    call();
    cudaDeviceSynchronize();
    cudaEventRecord(start);
    for (int i = 0; i < 5; i++) call();
    cudaEventRecord(stop), cudaEventSynchronize(stop);
    float milliseconds;
    cudaEventElapsedTime(&milliseconds, start, stop);
    printf("%s %d: %.1f us\n", name, size, milliseconds * 200);
}

int main() {
    const int most = 1 << 26;
    const cublasOperation_t N = CUBLAS_OP_N;
    float *a, *b, *c, one = 1, zero = 0, sum;
    double wide_one = 1, wide_zero = 0;
    cudaMalloc(&a, most * 4), cudaMalloc(&b, most * 4), cudaMalloc(&c, most * 4);
    cublasHandle_t handle, tf32;
    cublasCreate(&handle), cublasCreate(&tf32), cublasSetMathMode(tf32, CUBLAS_TF32_TENSOR_OP_MATH);
    curandGenerator_t xorwow, philox;
    curandCreateGenerator(&xorwow, CURAND_RNG_PSEUDO_XORWOW), curandCreateGenerator(&philox, CURAND_RNG_PSEUDO_PHILOX4_32_10);
    for (int n : {1 << 12, 1 << 16, 1 << 20, 1 << 23, most}) {
        time("XORWOW normal", n, [&] { curandGenerateNormal(xorwow, a, n, 0, 1); });
        time("Philox normal", n, [&] { curandGenerateNormal(philox, b, n, 0, 1); });
        time("XORWOW uniform", n, [&] { curandGenerateUniform(xorwow, a, n); });
        time("Philox uniform", n, [&] { curandGenerateUniform(philox, b, n); });
        time("Saxpy", n, [&] { cublasSaxpy(handle, n, &one, a, 1, c, 1); });
        time("Sdot", n, [&] { cublasSdot(handle, n, a, 1, b, 1, &sum); });
    }
    for (int n : {64, 256, 512, 1000, 2048, 4096}) {
        time("Sgemv", n, [&] { cublasSgemv(handle, N, n, n, &one, a, n, b, 1, &zero, c, 1); });
        time("Sgemm", n, [&] { cublasSgemm(handle, N, N, n, n, n, &one, a, n, b, n, &zero, c, n); });
        time("Sgemm TF32", n, [&] { cublasSgemm(tf32, N, N, n, n, n, &one, a, n, b, n, &zero, c, n); });
        time("Dgemm", n, [&] { cublasDgemm(handle, N, N, n, n, n, &wide_one, (double*)a, n, (double*)b, n, &wide_zero, (double*)c, n); });
        time("GemmEx half", n, [&] {
            cublasGemmEx(handle, N, N, n, n, n, &one, a, CUDA_R_16F, n, b, CUDA_R_16F, n, &zero, c, CUDA_R_32F, n,
                         CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
        });
    }
    int times = 100;
    void* arguments[] = {&times};
    for (int blocks : {8, 132, 528, 1056}) {
        time("100 grid.sync", blocks, [&] { cudaLaunchCooperativeKernel(wait_often, blocks, 256, arguments); });
        time("curand_init", blocks, [&] { set_up<<<blocks, 256>>>((curandState*)c); });
    }
}
