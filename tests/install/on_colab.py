"""Runs cells in a kernel that looks like Colab's, and prints how each widget went out. It needs Colab's libraries."""

import json

from jupyter_client.manager import start_new_kernel

VIEW = "application/vnd.jupyter.widget-view+json"
# As on Colab, turning the manager on registers a hook that tags `display_data`, and never sees `execute_result`.
STAND_IN = f"""
import sys, types

state = types.SimpleNamespace(_installed_url=None)

def tag(message):
    if {VIEW!r} in message["content"].get("data", ()):
        message["content"]["metadata"][{VIEW!r}] = {{"colab": {{"custom_widget_manager": {{"url": "manager.js"}}}}}}
    return message

def enable_custom_widget_manager():
    state._installed_url = "manager.js"
    get_ipython().display_pub.register_hook(tag)

sys.modules["google.colab.output"] = types.SimpleNamespace(
    _widgets=state, enable_custom_widget_manager=enable_custom_widget_manager
)
"""
CELLS = {
    "form": "from gpulab.teaching import NumberExercise\nNumberExercise('How many?', answer=32)",
    "lab": "from gpulab.widgets import MyWork, SMLab\nlab = SMLab()\nlab",
    "displayed lab": "display(lab)",
    "still": "lab.at()",
    "chart": "lab.charts['Warp states']",
    "stepper": "import gpulab\ngpulab.Kernel('__global__ void k() { __syncthreads(); }').steps(1, 32, [])",
    "work": "MyWork()",
}


def outputs(client, code):
    messages = []
    reply = client.execute_interactive(code, output_hook=messages.append, timeout=600)
    assert reply["content"]["status"] == "ok", reply["content"]
    return [message["content"] for message in messages if VIEW in message["content"].get("data", ())]


manager, client = start_new_kernel()
try:
    outputs(client, STAND_IN)
    tags = {name: [each["metadata"].get(VIEW) for each in outputs(client, code)] for name, code in CELLS.items()}
    print(json.dumps(tags))
finally:
    manager.shutdown_kernel(now=True)
