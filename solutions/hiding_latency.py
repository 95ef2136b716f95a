"""Lesson 4: hiding latency."""

warps_to_stay_busy = {"right": 600 / 50 + 1, "wrong": {12: "is waiting"}}

threads_to_saturate = {"right": 2000e9 * 400e-9 / 8, "wrong": {800_000: "bytes in flight", 200_000: "two loads"}}
