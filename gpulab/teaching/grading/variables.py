"""Finds the questions of the notebook that is running in this kernel."""

import re
from types import ModuleType

from IPython import get_ipython

from gpulab.teaching.questions.base import Question


def questions_in_kernel() -> dict[str, Question]:
    """By name: the notebook's own variables, and those that its cells take from a module, as in `lesson.fix_it`."""
    variables = get_ipython().user_ns
    dotted = re.findall(r"\b(\w+)\.(\w+)", "\n".join(get_ipython().history_manager.input_hist_raw))
    modules = [(variables[owner], name) for owner, name in dotted if isinstance(variables.get(owner), ModuleType)]
    known = {name: vars(module)[name] for module, name in modules if isinstance(vars(module).get(name), Question)}
    known |= {name: value for name, value in variables.items() if isinstance(value, Question)}
    return {name: question for name, question in known.items() if not name.startswith("_")}
