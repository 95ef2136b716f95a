// A lab in C++: the standard library, templates, a device functor, and memory owned by objects.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <vector>

template <class T>
std::unique_ptr<T, decltype(&cudaFree)> on_device(const std::vector<T>& values) {
    T* pointer;
    if (cudaMalloc(&pointer, values.size() * sizeof(T)) != cudaSuccess) throw std::runtime_error("no memory");
    cudaMemcpy(pointer, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
    return {pointer, cudaFree};
}

struct Square {
    template <class T> __device__ T operator()(T x) const { return x * x; }
};

namespace sums {
template <int THREADS, class T, class Map>
__global__ void mapped(const T* in, T* total, int n, Map map) {
    __shared__ T partial[THREADS];
    int t = threadIdx.x, i = blockIdx.x * THREADS + t;
    partial[t] = i < n ? map(in[i]) : 0;
    for (int gap = THREADS / 2; gap > 0; gap /= 2) {
        __syncthreads();
        if (t < gap) partial[t] += partial[t + gap];
    }
    if (t == 0) atomicAdd(total, partial[0]);
}
}  // namespace sums

template <class T>
T sum_of_squares(int n) {
    std::vector<T> values(n), total(1);
    std::iota(values.begin(), values.end(), 1);
    auto in = on_device(values), out = on_device(total);
    sums::mapped<128><<<(n + 127) / 128, 128>>>(in.get(), out.get(), n, Square());
    cudaMemcpy(total.data(), out.get(), sizeof(T), cudaMemcpyDeviceToHost);
    return total[0];
}

int main() {
    auto start = std::chrono::steady_clock::now();
    std::cout << "int: " << sum_of_squares<int>(1000) << std::endl;
    std::cout << "double: " << std::fixed << std::setprecision(1) << sum_of_squares<double>(300) << '\n';
    std::cout << "host maths: " << std::max(std::sqrt(16.0), std::abs(-2.5)) << ' ' << min(3, 4) << '\n';
    std::cout << "time passed: " << std::boolalpha << (std::chrono::steady_clock::now() > start) << '\n';
    try {
        throw std::runtime_error("thrown and caught");
    } catch (const std::exception& error) {
        std::cout << error.what() << '\n';
    }
}
