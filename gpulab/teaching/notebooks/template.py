"""The lesson that `gpulab new` writes. It has every part of the course's form, each as small as it can be."""

import os
from pathlib import Path

from gpulab.errors import LessonError
from gpulab.teaching import notebooks

KERNEL = """\
%%cuda
// Doubles n numbers. Each thread takes `each` of them, side by side.
__global__ void twice(const float* in, float* out, int n, int each) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    for (int k = 0; k < each; ++k) {
        int i = thread * each + k;
        if (i < n) out[i] = 2 * in[i];
    }
}"""

OPENING = """\
Open with a puzzle, and say what the student will be able to do. Here: two launches double the same four million
numbers, and one is slower. Why?

*Choose **Run ▸ Run All Cells** to bring the lab to life.*"""

IMPORTS = """\
%load_ext gpulab
import numpy as np

from gpulab import LazyArray
from gpulab.teaching import KernelExercise, Prediction
from gpulab.widgets import KernelLab"""

PREDICTION = """\
Prediction(
    "Each thread takes 16 numbers in place of one. What happens to the time?",
    choices={
        "It falls": "There are fewer threads, but just as many bytes to move.",
        "It rises": "A warp's lanes are now 64 bytes apart, so each request touches 32 sectors in place of 4.",
    },
    answer="It rises",
)"""

LAB = """\
n = 2**22
lab = KernelLab(
    twice,
    each=[1, 2, 4, 8, 16],  # a list becomes a slider
    block=[256, 512, 1024],
    grid=lambda each, block: n // (each * block),  # a function takes the settings that it names
    args=lambda each: [LazyArray(n, np.float32), LazyArray(n, np.float32), n, each],
)
lab"""

EXERCISE = """\
def case(rng, n):
    return {"x": rng.normal(size=n).astype(np.float32), "out": np.zeros(n, np.float32), "n": n, "each": 4}


exercise = KernelExercise(
    "Change the kernel below so that neighbouring threads take neighbouring numbers, and it is no slower.",
    starter=twice.source,
    inputs=[lambda rng: case(rng, 4001), lambda rng: case(rng, 1024), lambda rng: case(rng, 1)],
    profile_inputs=lambda rng: case(rng, 2**20),
    grid=lambda n: -(-n // 1024),
    block=256,
    reference=lambda x: {"out": 2 * x},
    limits={"wasted_bytes": 0.25, "speedup": 1},
    hints=["Let a thread's numbers lie a whole grid of threads apart."],
)
exercise"""

CELLS = [
    ("code", IMPORTS),
    ("markdown", "## The kernel"),
    ("code", KERNEL),
    ("markdown", "## Predict"),
    ("code", PREDICTION),
    ("markdown", "## The lab\n\nSay what to try. Here: move **each** to the right, and read the sectors line by line."),
    ("code", LAB),
    ("markdown", "## Why\n\nExplain what they saw. `lab.at` shows the lab at settings of your choice."),
    ("code", "lab.at(each=16)"),
    ("markdown", "## Exercise"),
    ("code", EXERCISE),
    ("code", KERNEL),
    ("code", "exercise.check(twice)"),
    ("markdown", "## Summary\n\nSay what to remember, and what the model leaves out."),
]


def write_lesson(path: Path) -> Path:
    """Writes the lesson, unrun, and returns where. It never replaces a file."""
    path = path.expanduser()
    if path.is_dir():
        raise LessonError(f"{path} is a folder. Name the notebook, as in {path / 'my-lesson.ipynb'}.")
    if path.suffix != ".ipynb":
        path = path.with_name(f"{path.name}.ipynb")
    if os.path.lexists(path):
        raise LessonError(f"{path} exists already, and is left alone. Choose another name.")
    title = path.stem.replace("-", " ").replace("_", " ")
    path.parent.mkdir(parents=True, exist_ok=True)
    notebooks.write(
        path, notebooks.from_cells([("markdown", f"# {title[:1].upper()}{title[1:]}\n\n{OPENING}"), *CELLS])
    )
    return path
