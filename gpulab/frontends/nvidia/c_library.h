// What device code may use of the C library under nvcc, which NVRTC lacks. Every source starts with this.
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t, intptr_t, ssize_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t, ushort;
typedef unsigned int uint32_t, uint;
typedef unsigned long long uint64_t, uintptr_t;  // as NVIDIA's headers for NVRTC have them
typedef unsigned long ulong;

#define CHAR_BIT 8
#define UCHAR_MAX 255
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-2147483647 - 1)
#define INT_MAX 2147483647
#define UINT_MAX 4294967295U
#define LLONG_MIN (-9223372036854775807LL - 1)
#define LLONG_MAX 9223372036854775807LL
#define ULLONG_MAX 18446744073709551615ULL
#define LONG_MIN LLONG_MIN
#define LONG_MAX LLONG_MAX
#define ULONG_MAX ULLONG_MAX
#define UINT8_MAX UCHAR_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT64_MIN LLONG_MIN
#define INT64_MAX LLONG_MAX
#define UINT64_MAX ULLONG_MAX
#define SIZE_MAX ULLONG_MAX
#define RAND_MAX 2147483647

#define FLT_MIN 1.17549435e-38f
#define FLT_MAX 3.40282347e+38f
#define FLT_EPSILON 1.19209290e-07f
#define DBL_MIN 2.2250738585072014e-308
#define DBL_MAX 1.7976931348623157e+308
#define DBL_EPSILON 2.2204460492503131e-16
#define HUGE_VAL (1e300 * 1e300)
#define HUGE_VALF ((float)HUGE_VAL)
#define INFINITY HUGE_VALF
#define NAN (-(INFINITY * 0.0f))

#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

// As in <cmath>, an integer or a mix of float and double is worked out in double.
#define GPULAB_OF_INT(f) \
    __device__ inline double f(int x) { return f((double)x); } \
    __device__ inline double f(unsigned x) { return f((double)x); }
#define GPULAB_MIXED(f) \
    __device__ inline double f(float x, double y) { return f((double)x, y); } \
    __device__ inline double f(double x, float y) { return f(x, (double)y); } \
    __device__ inline double f(int x, int y) { return f((double)x, (double)y); }
GPULAB_OF_INT(sqrt) GPULAB_OF_INT(exp) GPULAB_OF_INT(log) GPULAB_OF_INT(log2) GPULAB_OF_INT(sin) GPULAB_OF_INT(cos)
GPULAB_OF_INT(fabs) GPULAB_OF_INT(floor) GPULAB_OF_INT(ceil)
GPULAB_MIXED(fmin) GPULAB_MIXED(fmax) GPULAB_MIXED(fmod) GPULAB_MIXED(pow) GPULAB_MIXED(atan2) GPULAB_MIXED(hypot)

namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t, ::uintptr_t;
using ::size_t, ::ptrdiff_t, ::printf, ::memcpy, ::memset, ::min, ::max;
using ::abs, ::fabs, ::fmin, ::fmax, ::fma, ::fmod, ::floor, ::ceil, ::round, ::trunc, ::copysign, ::isnan, ::isinf;
using ::isfinite, ::sqrt, ::cbrt, ::hypot, ::pow, ::exp, ::exp2, ::expm1, ::log, ::log2, ::log10, ::log1p, ::erf, ::erfc;
using ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2, ::sinh, ::cosh, ::tanh;
}  // namespace std
