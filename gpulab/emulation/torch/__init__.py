"""PyTorch, with gpulab's GPU as its CUDA device. Its own operations run on the CPU.

internals    every private name of torch's that gpulab touches, and the versions that have them
tensors      device="cuda": tensors that are on the CPU, and say that they are on the GPU
cuda         torch.cuda
extensions   load_inline and load, which build with the stand-in headers in include/
process      the program in which an extension's host code runs
messages     the arguments and results of its functions
"""
