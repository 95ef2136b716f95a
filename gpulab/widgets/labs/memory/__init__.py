"""Labs on caches, sectors, banks, tiles and atomics."""
