"""Labs on the link between the host and the GPU."""
