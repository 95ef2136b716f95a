"""Sets the model's accuracy against its targets.

gpulab validate --no-plot --json | python benchmarks/accuracy.py
"""

import json
import sys

SETS = ("course", "held_out", "held_out_2")
TARGETS = {  # for each of SETS
    "failed": (0, 0, 0),
    "time_error_median": (0.04, 0.06, 0.05),
    "time_error_mean": (0.08, 0.10, 0.08),
    "time_error_p90": (0.18, 0.25, 0.18),
    "far_off": (0, 0, 0),
    "in_range": (0.85, 0.85, 0.85),
    "range_ratio_median": (1.4, 1.4, 1.4),
    "warm_error_median": (0.12, 0.12, 0.12),
    "ranking": (0.97, 0.95, 0.95),
    "stall_overlap": (0.87, 0.83, 0.83),
    "top_stall": (0.90, 0.85, 0.85),
    "sectors_within_2_percent": (0.95, 0.90, 0.90),
    "instruction_error_median": (0.05, 0.10, 0.10),
    "achieved_occupancy_error": (0.05, 0.07, 0.07),
    "blocks_per_sm_right": (0.95, 0.90, 0.90),
    "cpu_seconds_median": (0.25, 0.25, 0.25),
    "cpu_seconds_max": (5, 5, 5),
}
HIGHER_IS_BETTER = {
    "in_range",
    "ranking",
    "stall_overlap",
    "top_stall",
    "sectors_within_2_percent",
    "blocks_per_sm_right",
}

for result in json.load(sys.stdin)["results"]:
    if result["set"] in SETS:
        print(f"{result['set']}, {result['device']}")
        for name, targets in TARGETS.items():
            value, target = result["summary"][name], targets[SETS.index(result["set"])]
            is_met = value >= target if name in HIGHER_IS_BETTER else value <= target
            print(f"  {name:28}{value:8.3f}  target {target:<6g}{'' if is_met else 'missed'}")
