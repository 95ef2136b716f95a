// cuRAND in kernels: from the words of the generators in gpulab/generators.h to the distributions.
// A plain file may include it too, so both keep to C++11.
#pragma once
#define CURAND_KERNEL_H_

#include <curand.h>
#include <gpulab/generators.h>
#include <math.h>

typedef curandStateXORWOW curandStateXORWOW_t, curandState, curandState_t;
typedef curandStatePhilox4_32_10 curandStatePhilox4_32_10_t;

namespace __gpulab { namespace random {

constexpr float two_pi = 6.2831855f, float_step = 1.0f / (1ull << 32);
constexpr double double_step = 1.0 / (1ull << 53);

// Both are above 0, so that they have a logarithm, and may be 1.
GPULAB_BOTH float uniform(unsigned word) { return word * float_step + float_step / 2; }
GPULAB_BOTH double uniform(unsigned low, unsigned high) { return (low ^ Count(high) << 21) * double_step + double_step / 2; }

// The Box-Muller transform: a point at a random angle, at a radius that makes both its coordinates normal.
GPULAB_BOTH float2 normal_pair(unsigned for_radius, unsigned for_angle) {
    float radius = sqrtf(-2 * logf(uniform(for_radius))), angle = for_angle * (two_pi * float_step) + two_pi * float_step / 2;
#ifdef __CUDA_ARCH__
    return {radius * __sinf(angle), radius * __cosf(angle)};
#else
    return {radius * sinf(angle), radius * cosf(angle)};
#endif
}

GPULAB_BOTH double2 normal_pair(uint4 words) {
    double radius = sqrt(-2 * log(uniform(words.x, words.y))), half_turns = 2 * uniform(words.z, words.w);
#ifdef __CUDA_ARCH__
    return {radius * sinpi(half_turns), radius * cospi(half_turns)};
#else
    return {radius * sin(3.141592653589793 * half_turns), radius * cos(3.141592653589793 * half_turns)};
#endif
}

template <class State> GPULAB_BOTH float2 next_normal_pair(State& state) {
    unsigned first = next(state);
    return normal_pair(first, next(state));
}

GPULAB_BOTH float2 log_normal(float2 z, float mean, float deviation) { return {expf(mean + deviation * z.x), expf(mean + deviation * z.y)}; }
GPULAB_BOTH double2 log_normal(double2 z, double mean, double deviation) { return {exp(mean + deviation * z.x), exp(mean + deviation * z.y)}; }

// The spare number, if it is of the kind that is wanted, or else the first of a new pair.
template <class T, class Make> GPULAB_BOTH T one_of_pair(Spares::Kind wanted, Spares::Kind& held, T& spare, Make make) {
    if (held == wanted) return held = Spares::none, spare;
    auto pair = make();
    return held = wanted, spare = pair.y, pair.x;
}

}}  // namespace __gpulab::random

#define GPULAB_RANDOM __gpulab::random
#define GPULAB_ONE_OF_PAIR(T, kind, pair)                                                                          \
    auto& spares = GPULAB_RANDOM::spares_of(*state);                                                               \
    return GPULAB_RANDOM::one_of_pair(GPULAB_RANDOM::Spares::kind, spares.T##_kind, spares.for_##T, [&]() GPULAB_HIDDEN { return pair; });

// What both generators have.
#define GPULAB_DISTRIBUTIONS(State)                                                                                \
    GPULAB_BOTH void curand_init(unsigned long long seed, unsigned long long subsequence, unsigned long long offset, State* state) { \
        State fresh;                                                                                               \
        GPULAB_RANDOM::start(fresh, seed, subsequence, offset);                                                    \
        *state = fresh;                                                                                            \
    }                                                                                                              \
    GPULAB_BOTH void skipahead(unsigned long long n, State* state) { GPULAB_RANDOM::skip(*state, n); }             \
    GPULAB_BOTH void skipahead_sequence(unsigned long long n, State* state) { GPULAB_RANDOM::skip_subsequences(*state, n); } \
    GPULAB_BOTH unsigned curand(State* state) { return GPULAB_RANDOM::next(*state); }                              \
    GPULAB_BOTH float curand_uniform(State* state) { return GPULAB_RANDOM::uniform(curand(state)); }               \
    GPULAB_BOTH float2 curand_normal2(State* state) { return GPULAB_RANDOM::next_normal_pair(*state); }            \
    GPULAB_BOTH double2 curand_normal2_double(State* state) { return GPULAB_RANDOM::normal_pair(GPULAB_RANDOM::next_four(*state)); } \
    GPULAB_BOTH float2 curand_log_normal2(State* state, float mean, float stddev) {                                \
        return GPULAB_RANDOM::log_normal(curand_normal2(state), mean, stddev);                                     \
    }                                                                                                              \
    GPULAB_BOTH double2 curand_log_normal2_double(State* state, double mean, double stddev) {                      \
        return GPULAB_RANDOM::log_normal(curand_normal2_double(state), mean, stddev);                              \
    }                                                                                                              \
    GPULAB_BOTH float curand_normal(State* state) { GPULAB_ONE_OF_PAIR(float, normal, curand_normal2(state)) }     \
    GPULAB_BOTH double curand_normal_double(State* state) { GPULAB_ONE_OF_PAIR(double, normal, curand_normal2_double(state)) } \
    GPULAB_BOTH float curand_log_normal(State* state, float mean, float stddev) {                                  \
        GPULAB_ONE_OF_PAIR(float, log_normal, curand_log_normal2(state, mean, stddev))                             \
    }                                                                                                              \
    GPULAB_BOTH double curand_log_normal_double(State* state, double mean, double stddev) {                        \
        GPULAB_ONE_OF_PAIR(double, log_normal, curand_log_normal2_double(state, mean, stddev))                     \
    }

GPULAB_DISTRIBUTIONS(curandStateXORWOW)
GPULAB_DISTRIBUTIONS(curandStatePhilox4_32_10)

GPULAB_BOTH double curand_uniform_double(curandStateXORWOW* state) {
    unsigned low = curand(state);
    return GPULAB_RANDOM::uniform(low, curand(state));
}

// Philox's own. Its single double has only 32 random bits.
GPULAB_BOTH double curand_uniform_double(curandStatePhilox4_32_10* state) { return (curand(state) + 1.0) * GPULAB_RANDOM::float_step; }
GPULAB_BOTH uint4 curand4(curandStatePhilox4_32_10* state) { return GPULAB_RANDOM::next_four(*state); }

GPULAB_BOTH float4 curand_uniform4(curandStatePhilox4_32_10* state) {
    using GPULAB_RANDOM::uniform;
    uint4 words = curand4(state);
    return {uniform(words.x), uniform(words.y), uniform(words.z), uniform(words.w)};
}

GPULAB_BOTH double2 curand_uniform2_double(curandStatePhilox4_32_10* state) {
    uint4 words = curand4(state);
    return {GPULAB_RANDOM::uniform(words.x, words.y), GPULAB_RANDOM::uniform(words.z, words.w)};
}

GPULAB_BOTH float4 curand_normal4(curandStatePhilox4_32_10* state) {
    uint4 words = curand4(state);
    float2 first = GPULAB_RANDOM::normal_pair(words.x, words.y), second = GPULAB_RANDOM::normal_pair(words.z, words.w);
    return {first.x, first.y, second.x, second.y};
}

GPULAB_BOTH float4 curand_log_normal4(curandStatePhilox4_32_10* state, float mean, float stddev) {
    float4 z = curand_normal4(state);
    return {expf(mean + stddev * z.x), expf(mean + stddev * z.y), expf(mean + stddev * z.z), expf(mean + stddev * z.w)};
}

GPULAB_BOTH double4 curand_uniform4_double(curandStatePhilox4_32_10* state) {
    double2 first = curand_uniform2_double(state), second = curand_uniform2_double(state);
    return {first.x, first.y, second.x, second.y};
}

GPULAB_BOTH double4 curand_normal4_double(curandStatePhilox4_32_10* state) {
    double2 first = curand_normal2_double(state), second = curand_normal2_double(state);
    return {first.x, first.y, second.x, second.y};
}

#undef GPULAB_DISTRIBUTIONS
#undef GPULAB_ONE_OF_PAIR
#undef GPULAB_RANDOM
