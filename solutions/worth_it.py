"""Lesson 14: is the GPU worth it?"""

time_on_the_wire = {"right": 1e9 / (8 * 16e9 * 128 / 130 / 8) * 1e3, "wrong": {7.9: "eight"}}

steps_to_break_even = {"right": (21 + 21) // (5 - 1) + 1, "wrong": {6: "come back"}}
