"""Tracing a sample of the blocks: the instructions and the memory requests of each of their warps."""
