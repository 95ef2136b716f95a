"""Recomputing (compilers say *rematerialisation*): some values are cheaper to work out again than to keep.

A thread's row and column in a tile are a few shifts and masks away from its index, which it can read at any time. Short
of registers, the assembler forgets such values, and works them out again in each stretch of code that uses them.
"""

from collections import Counter

from gpulab.timing.lowering.allocation.liveness import Code, find_live_out, live_ranges
from gpulab.timing.lowering.ops import Op

CHEAP_KINDS = ("index", "int", "add", "copy")
LONGEST_RECIPE = 8  # instructions

Recipes = dict[str, list[Op]]  # for each value, the instructions that make it from nothing that needs a register


def find_recipes(code: Code) -> Recipes:
    """For the values that are kept from one region to another."""
    plain = [region for region in code.regions if region.trips == 1]
    writes = Counter(name for region in plain for op in region.ops for name in op.outputs)
    recipes: Recipes = {}
    for op in (op for region in plain for op in region.ops):
        if op.kind in CHEAP_KINDS and not op.guard and len(op.outputs) == 1 and writes[op.outputs[0]] == 1:
            held = [name for name in op.inputs if code.widths[name] or writes[name] > 1]
            if code.widths[op.outputs[0]] == 1 and all(name in recipes for name in held):
                recipe = list(dict.fromkeys([*(step for name in held for step in recipes[name]), op]))
                recipes |= {op.outputs[0]: recipe} if len(recipe) <= LONGEST_RECIPE else {}
    kept = set().union(*(region.live_out for region in plain))
    return {name: recipe for name, recipe in recipes.items() if name in kept}


def made_by(recipes: Recipes) -> set[str]:
    """The values, and those on the way to them."""
    return {step.outputs[0] for recipe in recipes.values() for step in recipe}


def recompute(code: Code, recipes: Recipes, excess: int) -> None:
    """Rewrite the regions to use `excess` fewer registers, if the recipes allow. The least used values go first."""
    over = code.pressures()
    over += excess - over.max()
    forgotten: Recipes = {}
    candidates = [value for value in live_ranges(code) if value.name in recipes]
    for value in sorted(candidates, key=lambda value: value.accesses * len(recipes[value.name])):
        if over[(live := value.mask(len(over))) > 0].max(initial=0) > 0:
            forgotten[value.name] = recipes[value.name]
            over -= live
    if forgotten:
        for region in code.regions:
            region.ops = _with_recipes(region.ops, forgotten, code)
        _drop_unused(code, made_by(forgotten))
        find_live_out(code)


def _drop_unused(code: Code, names: set[str]) -> None:
    """A value that is always recomputed need not be computed where the source does."""
    uses = Counter(name for region in code.regions for op in region.ops for name in op.reads)
    for region in reversed(code.regions):
        kept = []
        for op in reversed(region.ops):
            if op.outputs and op.outputs[0] in names and not uses[op.outputs[0]]:
                uses.subtract(op.reads)
            else:
                kept.append(op)
        region.ops = kept[::-1]


def _with_recipes(ops: list[Op], forgotten: Recipes, code: Code) -> list[Op]:
    """Each recipe goes just before the region's first use of its value, and its results get new names."""
    rewritten: list[Op] = []
    at_hand: dict[str, str] = {}
    for op in ops:
        for name in op.inputs:
            if name in forgotten and name not in at_hand:
                made: dict[str, str] = {}
                for step in forgotten[name]:
                    inputs = tuple(made.get(each, each) for each in step.inputs)
                    made[step.outputs[0]] = result = f"{step.outputs[0]}.{len(code.widths)}"
                    code.widths[result] = 1
                    rewritten.append(Op(step.kind, (result,), inputs, op.block, op.line, trip=op.trip))
                at_hand[name] = made[name]
        at_hand |= {name: name for name in op.outputs if name in forgotten}
        if at_hand.keys() & op.inputs:
            op.inputs = tuple(at_hand.get(name, name) for name in op.inputs)
        rewritten.append(op)
    return rewritten
