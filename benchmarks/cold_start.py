"""A student's first minutes: the first lab, and Run All on lesson 5, each with empty caches and no system compiler.

    python benchmarks/cold_start.py [--cpu]

Each runs in a fresh Jupyter kernel, and is asked for as JupyterLab asks, so every lab also draws the picture that is
saved with it. The browser's drawing is not counted. Python's own bytecode is as the install left it: pip compiles it,
and uv only with --compile-bytecode. A figure in bold misses its target, and the exit status is then 1.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from labs import LESSONS, PATIENCE_SECONDS, Tables

from gpulab.teaching.notebooks import NO_KEPT_WORK, code_cells
from gpulab.toolchain.cache import INSTALLATION_FOLDER

CACHES = ("GPULAB_CACHE_DIR", "ZIG_GLOBAL_CACHE_DIR", "MPLCONFIGDIR")
CLOCKS = {"wall": "time.perf_counter()", "CPU": "time.process_time() + sum(os.times()[2:4])"}
# It notes when each widget is sent to the page. The notice of progress, which has a display id, does not count.
STOPWATCH = """
def _stopwatch():
    import json, os, time
    publisher, sent, start = get_ipython().display_pub, [], {now}
    publish = publisher.publish

    def noting(data, *rest, **options):
        publish(data, *rest, **options)
        if any("widget-view" in kind for kind in data) and not options.get("transient"):
            sent.append({now} - start)

    publisher.publish = noting
    return lambda: print(json.dumps([sent[0], {now} - start]))

_stop = _stopwatch()
"""


def run(client, code):
    """What the cell prints. The metadata is what marks a request as JupyterLab's."""
    request = client.session.msg("execute_request", {"code": code, "silent": False}, metadata={"deletedCells": []})
    client.shell_channel.send(request)
    printed = ""
    while True:
        message = client.get_iopub_msg(timeout=PATIENCE_SECONDS)
        content = message["content"]
        if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
            continue
        if message["msg_type"] == "error" and "RAISES_EXCEPTION" not in code:
            raise SystemExit(f"{content['ename']}: {content['evalue']}\nin: {code}")
        if content.get("execution_state") == "idle":
            return printed
        printed += content.get("text", "")


def timed(cells, home, clock):
    """The seconds until the first widget is sent, and until the last cell ends."""
    variables = {**os.environ, **NO_KEPT_WORK, **{name: str(home / name) for name in CACHES}, "PATH": ""}
    manager = KernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    with contextlib.ExitStack() as stack:
        manager.start_kernel(cwd=home, env=variables, stderr=subprocess.DEVNULL)
        stack.callback(manager.shutdown_kernel, now=True)
        client = manager.client()
        client.start_channels()
        stack.callback(client.stop_channels)
        client.wait_for_ready(PATIENCE_SECONDS)
        for code in (STOPWATCH.format(now=CLOCKS[clock]), *cells):
            run(client, code)
        return json.loads(run(client, "_stop()"))


def cold_and_warm(cells, clock):
    with tempfile.TemporaryDirectory() as home:
        return [timed(cells, Path(home), clock) for _ in range(2)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--cpu", action="store_true", help="count CPU time, the compiler's included: for a busy machine"
    )
    clock, tables = "CPU" if parser.parse_args().cpu else "wall", Tables()
    if INSTALLATION_FOLDER.exists():
        raise SystemExit(f"This install has been warmed, so no start is cold. Remove {INSTALLATION_FOLDER}.")
    print(f"Times are {clock} time.")
    tables.start("In a new kernel", "Empty caches", "Target", "The next time")
    cold, warm = cold_and_warm(["from gpulab.widgets import SMLab\nSMLab()"], clock)
    tables.row(
        "The first `SMLab` is drawn, imports included", tables.figure(cold[0], "s", 5), "5 s", f"{warm[0]:.1f} s"
    )
    tables.row("Its cell ends, with the picture to save", f"{cold[1]:.1f} s", "", f"{warm[1]:.1f} s")
    cold, warm = cold_and_warm(code_cells(next(LESSONS.glob("05-*.ipynb"))).values(), clock)
    tables.row("Run All on lesson 5", tables.figure(cold[1], "s", 15), "15 s", f"{warm[1]:.1f} s")
    return 0 if all(tables.met) else 1


if __name__ == "__main__":
    sys.exit(main())
