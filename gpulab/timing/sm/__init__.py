"""One streaming multiprocessor and its memory system, simulated cycle by cycle."""
