"""Lesson 1: inside a GPU."""

peak_arithmetic = {"right": 128 * 128 * 2.52e9 * 2 / 1e12, "wrong": {41.3: "two operations"}}

time_to_add = {"right": 100e6 * 12 / (384 * 21e9 / 8) * 1e3, "wrong": {0.4: "one array"}}
