"""Labs on an SM's pipes and tensor cores."""
