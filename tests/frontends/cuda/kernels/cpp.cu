#include <cuComplex.h>
#include <limits>
#include <type_traits>
#include <utility>
#include "expect.h"

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ bool is_odd(int n);
__device__ __noinline__ bool is_even(int n) { return n == 0 || is_odd(n - 1); }
__device__ __noinline__ bool is_odd(int n) { return n != 0 && is_even(n - 1); }
__device__ int sum_of_frames(const int* outer, int depth) {
    int mine[2] = {depth, outer[depth & 1]};
    return depth ? sum_of_frames(mine, depth - 1) + mine[0] : 0;
}

__global__ void __launch_bounds__(8) recursion() {
    const int answers[] = {0, 1, 1, 2, 3, 5, 8, 13};
    int t = threadIdx.x;
    EXPECT(answers[t], fibonacci(t));
    EXPECT(t % 2 == 1, is_odd(t));
    EXPECT(t * (t + 1) / 2, sum_of_frames(answers, t));
}

__device__ float twice(float x) { return 2 * x; }
__device__ float square(float x) { return x * x; }
__device__ float (*operations[])(float) = {twice, square};

struct Shape {
    __device__ virtual float area() const = 0;
    __device__ virtual ~Shape() {}
};
struct Square : Shape {
    float side;
    __device__ Square(float side) : side(side) {}
    __device__ float area() const override { return side * side; }
};
struct Named { __device__ virtual char letter() const { return '?'; } };
struct Strip : Named, Shape {
    __device__ float area() const override { return 0.5f; }
    __device__ char letter() const override { return 's'; }
};

__global__ void __launch_bounds__(4) indirect_calls() {
    int odd = threadIdx.x & 1;
    EXPECT(odd ? 9.0f : 6.0f, operations[odd](3));
    EXPECT(25.0f, v(&square)(5));
    Square tile(3);
    Strip strip;
    EXPECT(odd ? 9.0f : 0.5f, v(odd ? (Shape*)&tile : &strip)->area());
    EXPECT('s', v<Named*>(&strip)->letter());
    Shape* made = v<Shape*>(new Square(threadIdx.x));
    EXPECT(float(threadIdx.x * threadIdx.x), made->area());
    delete made;
    EXPECT(9.0f, (tile.*v(&Square::area))());
}

struct Particle { char tag; double mass; float3 at; short history[3]; };
struct Flags { unsigned low : 3; int middle : 5; unsigned high : 24; };
union Word { float real; unsigned bits; unsigned char bytes[4]; };
enum class Colour : char { red, green = 5 };
__device__ __noinline__ Particle moved(Particle p, int i) { return p.at.x += p.history[i], p; }

__global__ void structs(int* scratch) {
    Particle p = {'a', 2.5, {1, 2, 3}, {10, 20, 30}};
    EXPECT(21.0f, moved(p, v(1)).at.x);
    EXPECT(1.0f, p.at.x);
    *(Particle*)scratch = p;
    EXPECT(30, v((Particle*)scratch)->history[2]);
    Flags flags = v(Flags{7, -3, 9});
    flags.low += 2;
    EXPECT(true, flags.low == 1 && flags.middle == -3 && flags.high == 9);
    EXPECT(0x3f, v(Word{1.0f}).bytes[3]);
    EXPECT(5, int(v(Colour::green)));
}

__global__ void vectors(int* scratch) {
    EXPECT(true, alignof(float4) == 16 && alignof(int2) == 8 && alignof(uchar4) == 4 && sizeof(float3) == 12);
    ((float4*)scratch)[0] = make_float4(1, 2, 3, v(4.0f));
    ((double2*)scratch)[1] = {v(0.1), 0.2};
    ((uchar4*)scratch)[8] = make_uchar4(1, 2, 3, v(255));
    ((short4*)scratch)[5] = make_short4(-1, 2, -3, v(4));
    ((longlong4*)scratch)[2] = make_longlong4(1, 2, 3, v(1ll << 40));
    float4 reals = *v((float4*)scratch);
    double2 doubles = v((double2*)scratch)[1];
    short4 shorts = v((short4*)scratch)[5];
    longlong4 longs = v((longlong4*)scratch)[2];
    EXPECT(10.0f, reals.x + reals.y + reals.z + reals.w);
    EXPECT(0.2, doubles.y);
    EXPECT(0xff030201u, v((unsigned*)scratch)[8]);
    EXPECT(-3, shorts.z);
    EXPECT(1ll << 40, longs.w);
    EXPECT(3.0f, __ldg((float4*)scratch).z);
    EXPECT(3.0f, (&reals.x)[v(2)]);
    EXPECT(1u, dim3(v(4), 2).z);
    EXPECT(10.0f, cuCimagf(cuCmulf(make_cuComplex(v(1.0f), 2), make_cuComplex(3, 4))));
}

template <int N> __device__ int factorial() {
    if constexpr (N == 0) return 1;
    else return N * factorial<N - 1>();
}
template <class... Terms> __device__ auto total(Terms... terms) { return (terms + ...); }
template <class F> __device__ int apply(F f) { return f(v(4)); }

__global__ void modern_cpp() {
    EXPECT(120, factorial<5>());
    EXPECT(6.5, total(v(1), 2.5, 3u));
    int offset = v(3);
    EXPECT(7, apply([&](auto x) { return x + offset; }));
    EXPECT(1, apply([=] __device__(int x) { return x - offset; }));
    auto [first, second] = std::pair<int, float>(v(1), 2.5f);
    EXPECT(3.5f, first + second);
    EXPECT(-INFINITY, -std::numeric_limits<float>::infinity());
    EXPECT(true, std::is_same_v<decltype(threadIdx.x + 0), unsigned>);
    EXPECT(900, __CUDA_ARCH__);
}

__device__ int chosen(int n) {
    switch (n) {
        case 0: return v(10);
        case 1: n += 5;  // falls through
        case 2: return n * 2;
        case 3: break;
        case 4: return fibonacci(n);
        case 5: goto out;
        case 6: return -n;
        default: return 99;
    }
    n = 40;
out:
    return n + 1;
}

__global__ void __launch_bounds__(8) control_flow() {
    const int answers[] = {10, 12, 4, 41, 3, 6, -6, 99};
    int t = threadIdx.x, steps = 0;
    EXPECT(answers[t], chosen(t));
    if (t & 1) goto middle;  // a loop with two ways in
    while (steps < v(10)) {
        steps += 3;
    middle:
        steps += 1;
    }
    EXPECT(t & 1 ? 13 : 12, steps);
}
