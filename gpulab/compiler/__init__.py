"""Source to program: drives clang, holds our CUDA headers, reads PTX and builds the control-flow graph."""
