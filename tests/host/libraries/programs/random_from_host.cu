// The order of a generator's numbers, within a call and from one call to the next.
#include <curand.h>
#include <stdio.h>
#include <stdlib.h>
#include <initializer_list>

const size_t MOST = 600000;
void *on_device, *on_host;
bool is_on_host;

template <class T> void show(const char* name, curandStatus_t status, size_t n) {
    if (!is_on_host) cudaMemcpy(on_host, on_device, n * sizeof(T), cudaMemcpyDeviceToHost);
    T* values = (T*)on_host;
    bool is_exact = name[0] != 'a';
    printf("%s %d", name, status);
    for (size_t i : {size_t(0), size_t(1), size_t(2), n / 2, n - 1}) printf(is_exact ? " %a" : " %.7g", double(values[i]));
    if (is_exact) {
        unsigned long long digest = 0;
        for (size_t i = 0; i < n * sizeof(T) / 4; i++) digest = digest * 31 + ((unsigned*)on_host)[i];
        printf(" %llx", digest);
    }
    printf("\n");
}

void draw(curandGenerator_t generator, size_t n) {
    void* out = is_on_host ? on_host : on_device;
    show<float>("about normal", curandGenerateNormal(generator, (float*)out, n, 1, 2), n);
    show<unsigned>("words", curandGenerate(generator, (unsigned*)out, n + 1), n + 1);
    show<double>("doubles", curandGenerateUniformDouble(generator, (double*)out, n), n);
    show<double>("about normal doubles", curandGenerateNormalDouble(generator, (double*)out, n, -1, 0.5), n);
    show<float>("about log-normal", curandGenerateLogNormal(generator, (float*)out, n, 0, 0.5f), n);
    show<float>("floats", curandGenerateUniform(generator, (float*)out, n + 3), n + 3);
    show<double>("about log-normal doubles", curandGenerateLogNormalDouble(generator, (double*)out, n, 1, 0.25), n);
}

int main() {
    cudaMalloc(&on_device, MOST * 8);
    on_host = malloc(MOST * 8);
    curandGenerator_t generator;
    for (curandRngType_t type : {CURAND_RNG_PSEUDO_DEFAULT, CURAND_RNG_PSEUDO_PHILOX4_32_10}) {
        for (bool host : {false, true}) {
            is_on_host = host;
            (host ? curandCreateGeneratorHost : curandCreateGenerator)(&generator, type);
            printf("type %d on the %s\n", type, host ? "host" : "device");
            draw(generator, 6);
            curandSetPseudoRandomGeneratorSeed(generator, 0xfedcba9876543210);
            draw(generator, host ? 10002 : 530002);
            curandSetGeneratorOffset(generator, 1000000000005);
            draw(generator, 5000);
            printf("an odd number of normals: %d\n", curandGenerateNormal(generator, (float*)(host ? on_host : on_device), 7, 0, 1));
            curandDestroyGenerator(generator);
        }
    }
    printf("no such type: %d\n", curandCreateGenerator(&generator, (curandRngType_t)5));
    printf("no generator: %d\n", curandGenerateUniform(nullptr, (float*)on_device, 4));
}
