"""What nvcc does and clang does not: its arithmetic flags, its linking of device code, and its refusals."""
