"""A stand-in for the CUDA toolkit, with which a lab's own Makefile or CMake project builds it."""
