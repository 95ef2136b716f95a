"""Labs on the chip, and on how threads are grouped, branch and meet."""
