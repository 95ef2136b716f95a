#include <cuda_fp16.h>

#include <string>
#include <vector>

#include "fill.cuh"

extern __constant__ float factor;
void add_hundred(int* values);

static __global__ void add(int* values) { values[0] += 10; }

std::vector<int> scaled(const std::string& count, half by) {
    std::vector<int> values(4);
    int* on_device;
    float wide = __half2float(by);
    cudaMalloc(&on_device, 4 * sizeof(int));
    cudaMemcpyToSymbol(factor, &wide, sizeof wide);
    fill<<<1, std::stoi(count)>>>(on_device);
    add<<<1, 1>>>(on_device);
    add_hundred(on_device);
    cudaMemcpy(values.data(), on_device, 4 * sizeof(int), cudaMemcpyDeviceToHost);
    return values;
}
