#include <cmath>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <iostream>
#include <string>
#include <vector>

extern "C" int count_devices();
std::vector<int> scaled(const std::string& count, half factor);

int main(int argc, char** argv) {
    for (int value : scaled(argc > 1 ? argv[1] : "4", __float2half(2.5f))) std::cout << value << " ";
    std::cout << count_devices() << " " << cudaGetErrorName(cudaGetLastError()) << std::endl;
    return 3;
}
