"""Labs on what fits on an SM, and on how its warps hide latency."""
