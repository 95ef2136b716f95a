// Checks, the types of elements, and the macros that dispatch on them. A part of extension.h.
#pragma once

namespace at {

using std::nullopt;
using std::optional;

struct Error : std::runtime_error { using runtime_error::runtime_error; };

template <class... Parts>
[[noreturn]] void fail(const char* condition, const Parts&... parts) {
    std::ostringstream text;
    if constexpr (sizeof...(parts) == 0) text << "Expected " << condition << " to be true, but got false.";
    else (text << ... << parts);
    throw Error(text.str());
}

#define TORCH_CHECK(condition, ...) do { if (!(condition)) ::at::fail(#condition, ##__VA_ARGS__); } while (0)
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ASSERTM TORCH_CHECK
#define AT_ERROR(...) ::at::fail("", __VA_ARGS__)
#define C10_CUDA_CHECK(call) \
    do { if (cudaError_t code_ = (call)) ::at::fail("", "CUDA error: ", cudaGetErrorString(code_)); } while (0)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())

// A 16-bit float, whose arithmetic is done in float.
template <class Stored>
struct SmallFloat {
    Stored stored;
    SmallFloat() = default;
    template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
    __host__ __device__ SmallFloat(Number value) : stored(float(value)) {}
    __host__ __device__ operator float() const { return float(stored); }
    __host__ __device__ SmallFloat& operator+=(float other) { return *this = float(*this) + other; }
    __host__ __device__ SmallFloat& operator-=(float other) { return *this = float(*this) - other; }
    __host__ __device__ SmallFloat& operator*=(float other) { return *this = float(*this) * other; }
    __host__ __device__ SmallFloat& operator/=(float other) { return *this = float(*this) / other; }
};
using Half = SmallFloat<__half>;
using BFloat16 = SmallFloat<__nv_bfloat16>;

// In the order of DTYPES in messages.py.
#define __GPULAB_SCALARS(X)                                                                               \
    X(Byte, uint8_t) X(Char, int8_t) X(Short, int16_t) X(Int, int32_t) X(Long, int64_t) X(Half, at::Half) \
    X(Float, float) X(Double, double) X(Bool, bool) X(BFloat16, at::BFloat16)

#define __GPULAB_MEMBER(name, type) name,
enum class ScalarType { __GPULAB_SCALARS(__GPULAB_MEMBER) };
using Dtype = ScalarType;

template <ScalarType> struct TypeOf;
template <class> struct ScalarTypeOf;
#define __GPULAB_TRAITS(name, T)                                     \
    constexpr ScalarType k##name = ScalarType::name;                 \
    template <> struct TypeOf<k##name> { using type = T; };          \
    template <> struct ScalarTypeOf<T> { static constexpr ScalarType value = k##name; };
__GPULAB_SCALARS(__GPULAB_TRAITS)
constexpr ScalarType kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr ScalarType kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble, kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;

inline const char* toString(ScalarType type) {
#define __GPULAB_NAME(name, type) #name,
    static const char* const names[] = {__GPULAB_SCALARS(__GPULAB_NAME)};
    return names[int(type)];
}
inline std::ostream& operator<<(std::ostream& out, ScalarType type) { return out << toString(type); }

inline int64_t elementSize(ScalarType type) {
#define __GPULAB_SIZE(name, type) sizeof(type),
    static const int64_t sizes[] = {__GPULAB_SCALARS(__GPULAB_SIZE)};
    return sizes[int(type)];
}

}  // namespace at

#define AT_DISPATCH_CASE(chosen, ...)                                           \
    case chosen: {                                                              \
        using scalar_t [[maybe_unused]] = typename ::at::TypeOf<chosen>::type;  \
        return __VA_ARGS__();                                                   \
    }
#define AT_DISPATCH_SWITCH(type, name, ...)                                          \
    [&] {                                                                            \
        switch (const ::at::ScalarType type_ = (type)) {                             \
            __VA_ARGS__                                                              \
            default: ::at::fail("", '"', name, "\" not implemented for '", type_, "'"); \
        }                                                                            \
    }()
#define AT_DISPATCH_CASE_FLOATING_TYPES(...) \
    AT_DISPATCH_CASE(::at::kFloat, __VA_ARGS__) AT_DISPATCH_CASE(::at::kDouble, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...)                                              \
    AT_DISPATCH_CASE(::at::kByte, __VA_ARGS__) AT_DISPATCH_CASE(::at::kChar, __VA_ARGS__) \
    AT_DISPATCH_CASE(::at::kShort, __VA_ARGS__) AT_DISPATCH_CASE(::at::kInt, __VA_ARGS__) \
    AT_DISPATCH_CASE(::at::kLong, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) \
    AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__)

#define AT_DISPATCH_FLOATING_TYPES(type, name, ...) \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND(a, type, name, ...) \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND2(a, b, type, name, ...)                  \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) \
                       AT_DISPATCH_CASE(a, __VA_ARGS__) AT_DISPATCH_CASE(b, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) AT_DISPATCH_FLOATING_TYPES_AND(::at::kHalf, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(type, name, ...) \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__))
#define AT_DISPATCH_ALL_TYPES(type, name, ...) AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_ALL_TYPES(__VA_ARGS__))
#define AT_DISPATCH_ALL_TYPES_AND(a, type, name, ...) \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_ALL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__))
#define AT_DISPATCH_ALL_TYPES_AND2(a, b, type, name, ...)                  \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_ALL_TYPES(__VA_ARGS__) \
                       AT_DISPATCH_CASE(a, __VA_ARGS__) AT_DISPATCH_CASE(b, __VA_ARGS__))
