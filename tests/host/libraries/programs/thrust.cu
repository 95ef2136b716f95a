// Thrust's containers and commonest algorithms, on enough elements to take several blocks.
#include <stdio.h>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/remove.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

void show(const char* name, const thrust::host_vector<int>& values) {
    unsigned digest = 0;
    for (int value : values) digest = digest * 31 + value;
    printf("%s: %d ... %d, %u\n", name, values.front(), values.back(), digest);
}

int main() {
    thrust::device_vector<int> values(20000), sums(20000);
    thrust::sequence(values.begin(), values.end());
    thrust::transform(values.begin(), values.end(), values.begin(), [] __host__ __device__(int i) { return i * 7919 % 1009 - 500; });
    printf("sum %d, fifth %d\n", thrust::reduce(values.begin(), values.end()), int(values[4]));
    thrust::exclusive_scan(values.begin(), values.end(), sums.begin());
    show("scanned", sums);
    values.erase(thrust::remove(values.begin(), values.end(), 7), values.end());
    show("without 7", values);
    thrust::sort(values.begin(), values.end());
    show("sorted", values);
    try {
        thrust::device_vector<char> too_large(1ull << 50);
    } catch (std::bad_alloc&) {
        printf("out of memory\n");
    }
}
