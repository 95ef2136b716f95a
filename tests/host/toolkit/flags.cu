// Each word of the output shows whether one of nvcc's flags has had its effect.
#include <cstdio>

__device__ volatile float near_one = 1.0001f, tiny = 1e-38f, huge = 2e38f, minus_two = -2;
__device__ volatile float rounded_square = 1.0001f * 1.0001f;

__global__ void show() {
    float x = near_one;
    printf("fused=%d ", x * x - rounded_square != 0);
    printf("flushed=%d ", __float_as_int(tiny * 0.25f) == 0);
    printf("fast_division=%d ", huge / huge == 0);
    printf("fast_power=%d ", (int)isnan(powf(minus_two, -minus_two)));
    printf("%.3f %.3f %.3f %.3f %.3f %.3f %.3f ", sinf(x), tanf(x), expf(x), logf(3 * x), log10f(3 * x), powf(3 * x, x), sqrtf(2 * x));
#ifdef __CUDA_ARCH__
    printf("arch=%d ", __CUDA_ARCH__);
#endif
}

int main() {
    show<<<1, 1>>>();
    cudaDeviceSynchronize();
    printf("%d %d\n", A, B);
}
