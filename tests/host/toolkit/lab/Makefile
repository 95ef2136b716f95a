# As courses write them: the toolkit's place is spelt out, and g++ links.
CUDA = /usr/local/cuda
NVCC = $(CUDA)/bin/nvcc
NVCCFLAGS = -O2 -std=c++11 -arch=sm_90 -dc -Xcompiler -Wall,-fPIC

lab: main.cpp count.o kernels.o libscale.a
	$(NVCC) -arch=sm_90 -dlink kernels.o libscale.a -o device.o
	g++ -std=c++11 -I$(CUDA_PATH)/include $^ device.o -L$(CUDA)/lib64 -lcudart -o $@

libscale.a: scale.cu
	nvcc $(NVCCFLAGS) $<
	nvcc -lib scale.o -o $@

%.o: %.cu
	$(NVCC) $(NVCCFLAGS) $< -o $@

%.o: %.c
	gcc -I$(CUDA)/include -c $<
