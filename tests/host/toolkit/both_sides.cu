// What a function may call on the host and on the device alike.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdio>

#ifdef USING_STD
using namespace std;
#endif

#ifdef __CUDA_ARCH__
#define CALLABLE __host__ __device__
#else
#define CALLABLE
#endif

#define ONE(name) +name(x) + name(d) + name(i) + name##f(x)
#define TWO(name) +name(x, x) + name(d, d) + name(x, d) + name(x, i) + name(i, i) + name##f(x, x)

__host__ __device__ void show(float x, double d, int i) {
    float sine, cosine;
    int exponent;
    sincos(x, &sine, &cosine), sincospi(x, &sine, &cosine);
    printf("%.3f ", 0 ONE(sqrt) ONE(sin) ONE(exp2) ONE(log) ONE(fabs) ONE(round) ONE(erf) ONE(cbrt) ONE(lround));
    printf("%.3f ", 0 TWO(pow) TWO(fmin) TWO(atan2) TWO(fmod) TWO(hypot) TWO(copysign));
    printf("%.3f ", min(x, x) + max(d, d) + min(x, d) + min(i, i) + max(1u, 2u) + abs(x) + abs(i) + fma(x, x, x));
    printf("%.3f ", isnan(x) + isfinite(d) + ldexp(x, i) + frexp(x, &exponent) + std::pow(x, 2) + std::abs(x) + sine);
    printf("%.3f ", rsqrt(x) + rsqrt(d) + rsqrtf(x) + sinpi(x) + cospif(x) + exp10(x) + exp10(d) + rcbrt(x) + normcdf(x));
    printf("%.9f %.9f %.9f %.9f ", normcdfinv(d * 1e-20), erfinv(d), erfinv(d - 1.24), erfcinv(d));
    printf("%.4f %.4f\n", __half2float(__float2half(x / 7)), __bfloat162float(__float2bfloat16(x / 7)));
}

CALLABLE int twice(int x) { return 2 * x; }

__global__ void on_device() { show(0.5f, 0.25, twice(1)); }

int main() {
    show(0.5f, 0.25, twice(1));
    on_device<<<1, 1>>>();
    cudaDeviceSynchronize();
}
