// Host threads from OpenMP, each of which launches a kernel.
#include <omp.h>

#include <cstdio>

__global__ void mark(int* marks, int at) { marks[at] = at + 1; }

int main() {
    int *marks, threads = 0, last = 0, singles = 0, visits[100] = {}, critical = 0;
    long total = 0;
    cudaMallocManaged(&marks, 4 * sizeof(int));
    omp_set_num_threads(3);
#pragma omp parallel num_threads(4)
    {
        mark<<<1, 1>>>(marks, omp_get_thread_num());
#pragma omp master
        threads = omp_get_num_threads();
#pragma omp single
        singles++;
#pragma omp critical
        critical++;
    }
    cudaDeviceSynchronize();
#pragma omp parallel for reduction(+ : total) lastprivate(last)
    for (int i = 0; i < 100; i++) total += i, last = i, visits[i]++;
#pragma omp parallel for schedule(static, 7)
    for (size_t i = 0; i < 100; i++) visits[i]++;
#pragma omp parallel for schedule(dynamic, 3)
    for (int i = 99; i >= 0; i--) visits[i]++;
#pragma omp parallel for
    for (unsigned i = 0; i < 2; i++) visits[i] += 10;
    int all = 0;
    for (int count : visits) all += count;
    printf("%d %d %d %d %ld %d %d\n", marks[0] + marks[1] + marks[2] + marks[3], threads, singles, critical, total, last, all);
}
