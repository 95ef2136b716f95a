"""What is asked of Nsight Compute, and how its answer is read."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from gpulab.frontends.cuda.lookup import bare_name

DURATION = "gpu__time_duration.sum"

STATES = """barrier branch_resolving dispatch_stall drain imc_miss lg_throttle long_scoreboard math_pipe_throttle membar
mio_throttle misc no_instruction not_selected selected short_scoreboard sleeping tex_throttle wait"""
STALLS = {f"smsp__average_warps_issue_stalled_{state}_per_issue_active.ratio": state for state in STATES.split()}

COUNTERS = (
    *(f"dram__bytes_{way}.sum" for way in ("read", "write")),
    *(
        counter.format(op)
        for op in ("ld", "st")
        for counter in (
            "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{}.sum",
            "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{}.sum",
            "l1tex__t_requests_pipe_lsu_mem_global_op_{}.sum",
            "l1tex__t_sectors_pipe_lsu_mem_global_op_{}.sum",
            "l1tex__t_sectors_pipe_lsu_mem_local_op_{}.sum",
            "smsp__inst_executed_op_shared_{}.sum",
        )
    ),
    "l1tex__t_sector_hit_rate.pct",
    "launch__shared_mem_config_size",
    "lts__t_sector_hit_rate.pct",
    "sm__cycles_active.avg",
    "sm__cycles_elapsed.max",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
    "smsp__inst_executed.sum",
    "smsp__issue_active.avg.pct_of_peak_sustained_active",
    "smsp__thread_inst_executed.sum",
    "smsp__warps_eligible.avg.per_cycle_active",
)

# Not every GPU has all of these.
PIPES = ("adu", "alu", "cbu", "fma", "fmaheavy", "fp64", "lsu", "tensor_op_hmma", "uniform", "xu")
EXTRA_COUNTERS = (
    *(f"lts__t_sectors{source}_op_{way}.sum" for source in ("", "_srcunit_tex") for way in ("read", "write")),
    *(f"sm__inst_executed_pipe_{pipe}.sum" for pipe in PIPES),
    "l1tex__data_pipe_lsu_wavefronts.sum",
)

CORE_METRICS = (DURATION, *STALLS, *COUNTERS)
ALL_METRICS = (*CORE_METRICS, *EXTRA_COUNTERS)


def command(kernels: Iterable[str], metrics: Sequence[str], log: Path) -> list[str]:
    """Put before a program, it profiles the named kernels with cold caches, and leaves the clocks alone."""
    names = sorted({re.escape(bare_name(kernel).strip()) for kernel in kernels})
    return [
        "ncu",
        "--clock-control=none",
        "--cache-control=all",
        f"--kernel-name=regex:^({'|'.join(names)})$",
        f"--metrics={','.join(metrics)}",
        "--csv",
        "--page=raw",
        "--print-units=base",
        f"--log-file={log}",
    ]


def parse(log: str) -> list[dict[str, Any]]:
    """The figures of each launch in the log, in order; none for a launch that has no duration."""
    rows = csv.DictReader(line for line in log.splitlines() if line.startswith('"'))
    return [_figures(row) for row in rows if row["ID"]]  # the row of units has no ID


def complaint(log: str) -> str:
    """Why there are no figures, in ncu's words where it has any."""
    if "ERR_NVGPUCTRPERM" in log:
        return "this user may not read the GPU's counters (ERR_NVGPUCTRPERM); an administrator can allow it"
    errors = re.findall(r"==(?:ERROR|WARNING)== (.*)", log)
    return errors[0].strip().rstrip(".") if errors else "it reported nothing"


def _figures(row: dict[str, str]) -> dict[str, Any]:
    values = {name: value for name in ALL_METRICS if (value := _number(row.get(name) or "")) is not None}
    if DURATION not in values:
        return {}
    return {
        "microseconds": values[DURATION] / 1000,
        "stalls": {state: values[name] for name, state in STALLS.items() if values.get(name)},
        "counters": {name: values[name] for name in sorted(COUNTERS + EXTRA_COUNTERS) if name in values},
    }


def _number(text: str) -> float | None:
    digits = text.replace(",", "")
    if not re.fullmatch(r"\d+(\.\d+)?", digits):
        return None
    return float(digits) if "." in digits else int(digits)
