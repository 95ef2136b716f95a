"""The parts of an exercise's trial: launches, comparisons, cooperation, advice and credit."""
