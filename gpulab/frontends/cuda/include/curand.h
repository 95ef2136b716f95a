// cuRAND's generators for the host to call. gpulab/host/runtime/libraries/curand.py carries out the calls.
#pragma once
#define CURAND_H_

#include <gpulab/library_call.h>

#define CURAND_VERSION 10309

typedef enum curandStatus {
    CURAND_STATUS_SUCCESS = 0,
    CURAND_STATUS_VERSION_MISMATCH = 100,
    CURAND_STATUS_NOT_INITIALIZED = 101,
    CURAND_STATUS_ALLOCATION_FAILED = 102,
    CURAND_STATUS_TYPE_ERROR = 103,
    CURAND_STATUS_OUT_OF_RANGE = 104,
    CURAND_STATUS_LENGTH_NOT_MULTIPLE = 105,
    CURAND_STATUS_DOUBLE_PRECISION_REQUIRED = 106,
    CURAND_STATUS_LAUNCH_FAILURE = 201,
    CURAND_STATUS_PREEXISTING_FAILURE = 202,
    CURAND_STATUS_INITIALIZATION_FAILED = 203,
    CURAND_STATUS_ARCH_MISMATCH = 204,
    CURAND_STATUS_INTERNAL_ERROR = 999,
} curandStatus_t;

// gpulab has XORWOW, which is the default, and Philox. It refuses the others when they are created.
typedef enum curandRngType {
    CURAND_RNG_PSEUDO_DEFAULT = 100,
    CURAND_RNG_PSEUDO_XORWOW = 101,
    CURAND_RNG_PSEUDO_MRG32K3A = 121,
    CURAND_RNG_PSEUDO_MTGP32 = 141,
    CURAND_RNG_PSEUDO_MT19937 = 142,
    CURAND_RNG_PSEUDO_PHILOX4_32_10 = 161,
    CURAND_RNG_QUASI_DEFAULT = 200,
    CURAND_RNG_QUASI_SOBOL32 = 201,
    CURAND_RNG_QUASI_SCRAMBLED_SOBOL32 = 202,
    CURAND_RNG_QUASI_SOBOL64 = 203,
    CURAND_RNG_QUASI_SCRAMBLED_SOBOL64 = 204,
} curandRngType_t;

typedef enum curandOrdering {
    CURAND_ORDERING_PSEUDO_BEST = 100,
    CURAND_ORDERING_PSEUDO_DEFAULT = 101,
    CURAND_ORDERING_PSEUDO_SEEDED = 102,
    CURAND_ORDERING_PSEUDO_LEGACY = 103,
    CURAND_ORDERING_PSEUDO_DYNAMIC = 104,
    CURAND_ORDERING_QUASI_DEFAULT = 201,
} curandOrdering_t;

typedef struct curandGenerator_st* curandGenerator_t;

#define GPULAB_CURAND(name, ...) __GPULAB_LIBRARY_CALL(curandStatus_t, name, __VA_ARGS__)

GPULAB_CURAND(curandGetVersion, (int* version), version)
GPULAB_CURAND(curandCreateGenerator, (curandGenerator_t* out, curandRngType_t type), out, type)
GPULAB_CURAND(curandCreateGeneratorHost, (curandGenerator_t* out, curandRngType_t type), out, type)
GPULAB_CURAND(curandDestroyGenerator, (curandGenerator_t generator), generator)
GPULAB_CURAND(curandSetStream, (curandGenerator_t generator, cudaStream_t stream), generator, stream)
GPULAB_CURAND(curandSetPseudoRandomGeneratorSeed, (curandGenerator_t generator, unsigned long long seed), generator, seed)
GPULAB_CURAND(curandSetGeneratorOffset, (curandGenerator_t generator, unsigned long long offset), generator, offset)
GPULAB_CURAND(curandSetGeneratorOrdering, (curandGenerator_t generator, curandOrdering_t order), generator, order)
GPULAB_CURAND(curandGenerateSeeds, (curandGenerator_t generator), generator)

// Only integers are sent, so the mean and the deviation go by their addresses.
#define GPULAB_UNIFORM(name, T) GPULAB_CURAND(name, (curandGenerator_t generator, T* out, size_t n), generator, out, n)
#define GPULAB_NORMAL(name, T) \
    GPULAB_CURAND(name, (curandGenerator_t generator, T* out, size_t n, T mean, T stddev), generator, out, n, &mean, &stddev)

GPULAB_UNIFORM(curandGenerate, unsigned)
GPULAB_UNIFORM(curandGenerateUniform, float)
GPULAB_UNIFORM(curandGenerateUniformDouble, double)
GPULAB_NORMAL(curandGenerateNormal, float)
GPULAB_NORMAL(curandGenerateNormalDouble, double)
GPULAB_NORMAL(curandGenerateLogNormal, float)
GPULAB_NORMAL(curandGenerateLogNormalDouble, double)

#undef GPULAB_NORMAL
#undef GPULAB_UNIFORM
#undef GPULAB_CURAND
