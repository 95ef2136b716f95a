// EXPECT(right answer, expression), and NEAR for results that may be a little off.
#pragma once

__device__ int met[256];  // which lines' expectations were reached
__device__ int nowhere[1], past_the_end = 1;

// v(x) is x, hidden from the optimiser so that the interpreter does the work. With FOLDED, clang may do it.
template <class T> __device__ T v(T x) {
#ifndef FOLDED
    asm volatile("" : : "l"(&x) : "memory");
#endif
    return x;
}

__device__ __noinline__ void judge(bool right, double got, double wanted, int line) {
    atomicOr(&met[line], 1);
    if (right) return;
    printf("line %d, thread %d: %.17g, not %.17g\n", line, threadIdx.x, got, wanted);
    nowhere[past_the_end] = 1;
}

template <class Wanted, class Got> __device__ void expect(Wanted wanted, Got got, int line) {
    judge(got == wanted, got, wanted, line);
}

__device__ void near(double wanted, double got, double tolerance, int line) {
    judge(fabs(got - wanted) <= tolerance * fabs(wanted), got, wanted, line);
}

#define EXPECT(wanted, ...) expect(wanted, (__VA_ARGS__), __LINE__)
#define NEAR(wanted, tolerance, ...) near(wanted, (__VA_ARGS__), tolerance, __LINE__)
