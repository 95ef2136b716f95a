"""The host's side of CUDA: the link to the GPU, streams, and whole programs with a main()."""
