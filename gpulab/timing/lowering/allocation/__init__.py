"""Register allocation: how many registers a kernel needs, how many it takes, and what happens when it gets fewer.

liveness      where each value is live, and so how many registers are in use
budget        how many registers the assembler allows itself
recomputing   the values that are cheaper to work out again than to keep
spilling      the values that wait in local memory
"""
