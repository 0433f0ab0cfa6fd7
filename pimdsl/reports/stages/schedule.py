"""`schedule`: the classes of cores, their kinds of step, and each core's steps in order."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from xdsl.dialects import scf, tensor
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from pimdsl.analysis.program_order import program_order
from pimdsl.dialects import spatial
from pimdsl.dialects.spatial.computes import ScheduledOp
from pimdsl.dialects.spatial.work import WorkOp
from pimdsl.ir.diagnostics import CASE_LAYERS, layer_of
from pimdsl.reports.text import counted, csv_text, table

_ACTIONS = ("task", "receive", "send", "load", "store", "fill", "copy")
_ON_CROSSBARS = ("write", "free")
"""Actions that have a column only where they occur."""
_TELLTALES = (
    ("task", WorkOp | spatial.GroupVmmOp),
    ("write", spatial.WriteRowsOp),
    ("free", spatial.DefineGroupOp),
    ("receive", spatial.DeferredCommunicationOp),
    ("send", spatial.DeferredSourceOp),
    ("store", spatial.ParallelInsertSliceOp),
)


@dataclass
class _Class:
    kinds: list[tuple[str, str]]
    """The action and the layer of each."""
    steps: dict[int, list[int]]
    """For each core, the kind of each step."""

    @staticmethod
    def of(compute: ScheduledOp) -> "_Class":
        """A step is one execution of a case of the switch that names its cases' layers."""
        found = _Class([], {core: [] for core in compute.places or []})
        for phase in compute.frames():
            lengths, placed = program_order(phase, _ends_case)
            kinds = np.zeros(lengths.sum(), np.int64)
            for op, frame, positions in placed:
                kinds[positions] = len(found.kinds)
                found.kinds.append((_action(frame.block, compute), layer_of(op) or ""))
            lanes = np.split(kinds, np.cumsum(lengths)[:-1])
            for steps, own in zip(found.steps.values(), lanes, strict=True):
                steps += own.tolist()
        return found

    def counts(self) -> Counter[tuple[str, str]]:
        return Counter(self.kinds[kind] for steps in self.steps.values() for kind in steps)


def schedule_tables(function: FuncOp) -> dict[str, str]:
    classes = [_Class.of(op) for op in function.body.ops if isinstance(op, ScheduledOp)]
    totals = sum((each.counts() for each in classes), Counter[tuple[str, str]]())
    tasks = sum(count for (action, _), count in totals.items() if action == "task")
    cores = counted(sum(len(each.steps) for each in classes), "core")
    sections = [
        f"{counted(tasks, 'task')} in {counted(totals.total(), 'step')}, on {cores}.",
        _by_layer(totals),
        *(_class_section(number, each) for number, each in enumerate(classes)),
    ]
    steps = csv_text(("core", "class", "step", "action", "layer"), _steps(classes))
    return {"schedule.txt": "\n\n".join(sections) + "\n", "schedule-steps.csv": steps}


def _ends_case(op: Operation) -> bool:
    switch = op.parent_op()
    return (
        isinstance(op, scf.YieldOp)
        and isinstance(switch, scf.IndexSwitchOp)
        and CASE_LAYERS in switch.attributes
        and op.parent_region() is not switch.default_region
    )


def _action(case: Block, compute: ScheduledOp) -> str:
    ops = list(case.walk())
    for action, telltale in _TELLTALES:
        if any(isinstance(op, telltale) for op in ops):
            return action
    host: set[SSAValue] = set(compute.input_args)
    if any(host.intersection(op.operands) for op in ops):
        return "load"
    return "fill" if any(isinstance(op, tensor.SplatOp) for op in ops) else "copy"


def _by_layer(counts: Counter[tuple[str, str]]) -> str:
    layers = dict.fromkeys(layer for _, layer in counts)
    actions = _ACTIONS + _ON_CROSSBARS * any(action in _ON_CROSSBARS for action, _ in counts)
    rows = [[name or "(none)", *(f"{counts[a, name]:,}" for a in actions)] for name in layers]
    return table([["layer", *actions], *rows])


def _class_section(number: int, each: _Class) -> str:
    title = f"Class {number}: core{'s' * (len(each.steps) > 1)} {_ranges(list(each.steps))}"
    if not each.kinds:
        return f"{title}. Its body has no table of steps."
    lengths = sorted({len(steps) for steps in each.steps.values()})
    steps = f"{lengths[0]:,}" + f" to {lengths[-1]:,}" * (len(lengths) > 1)
    title += f". Kinds of step: {len(each.kinds)}. Steps per core: {steps}."
    return f"{title}\n{_by_layer(each.counts())}"


def _ranges(numbers: list[int]) -> str:
    runs = groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    members = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{run[0]}" + f"-{run[-1]}" * (len(run) > 1) for run in members)


def _steps(classes: list[_Class]) -> Iterator[tuple[object, ...]]:
    for core, number in sorted((core, n) for n, each in enumerate(classes) for core in each.steps):
        for step, kind in enumerate(classes[number].steps[core]):
            yield core, number, step, *classes[number].kinds[kind]
