"""What a launch computes. This stage knows no time."""
