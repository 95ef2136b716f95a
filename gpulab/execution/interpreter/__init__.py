"""A SIMT interpreter in NumPy: each register is an array with one element for each lane.

To read it in order: decode (PTX to closures), simt (which lanes run next), groups (divergence), access (memory), and
the tables in instructions/.
"""
