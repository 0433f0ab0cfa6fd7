"""Writes the tables and pictures of docs/scheduling.md, by scheduling examples/two_convs.mlir."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np

import pimdsl
from pimdsl.analysis.spills import SPILL_FIGURES
from pimdsl.analysis.task_costs import lane_times
from pimdsl.analysis.task_graph import TaskGraph
from pimdsl.dialects.pim.module import entry_function, options_of
from pimdsl.reports.spills import layer_spills
from pimdsl.target.costs import Costs
from pimdsl.transforms import pim_merge_compute_nodes as scheduler
from pimdsl.transforms.pim_merge_compute_nodes import peft, placers
from pimdsl.transforms.pim_merge_compute_nodes.kinds import Action, Kinds
from pimdsl.transforms.pim_merge_compute_nodes.placement import UNPLACED

PAGE = Path(__file__).with_name("scheduling.md")
_NETWORK = PAGE.parents[1] / "examples" / "two_convs.mlir"
_SPILLING_NETWORK = _NETWORK.with_name("squeeze_excite.mlir")
_SECTION = re.compile(r"(?s)(<!-- example: (\w+) -->\n).*?(<!-- end -->)")
_COLUMNS = 80
_LETTERS = "ABCDEFGHIJ"
_MOVES = {
    Action.FETCH: "f",
    Action.RECEIVE: "<",
    Action.COPY: "c",
    Action.SEND: ">",
    Action.STORE: "s",
}


def _table(heading: str, rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        return f"{value:,.0f}" if isinstance(value, int | float | np.number) else str(value)

    names = heading.split(" | ")
    lines = [names, ["---"] * len(names), *([*map(cell, row)] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _picture(label: str, rows: Iterable[str], *below: str) -> str:
    lines = [f"{label} {number}  {row}".rstrip() for number, row in enumerate(rows)]
    return "\n".join(["```text", *lines, *below, "```"])


def _instants(label: str, end_ns: float) -> tuple[list[float], str]:
    """The time in the middle of each column, and an axis to put below them."""
    axis = " " * len(f"{label} 0  ") + "0" + f"{end_ns:,.0f} ns".rjust(_COLUMNS - 1)
    return [(column + 0.5) * end_ns / _COLUMNS for column in range(_COLUMNS)], axis


class Example:
    """Each method gives the section of its name."""

    def __init__(self) -> None:
        module = pimdsl.lower(_NETWORK, "graph")
        self.graph = graph = TaskGraph(entry_function(module))
        self.costs, memory = Costs(graph.chip), scheduler.MemoryBudget(graph)
        with patch.object(scheduler, "place", wraps=placers.place) as place:
            self.schedule = scheduler.schedule_of(graph, memory, self.costs, options_of(module))
        self.problem = place.call_args.args[1]

    def tasks(self) -> str:
        rows = [
            (
                letter,
                compute.layer,
                compute.frame.count,
                ", ".join(map(str, np.unique(compute.groups))),
                len(compute.reads),
                self.graph.streams[compute.write_streams[0]].size,
                lane_times(compute.frame, self.costs).mean(),
            )
            for letter, compute in zip(_LETTERS, self.graph.computes, strict=False)
        ]
        heading = "Compute | Layer | Tasks | Groups | Strips read | Elements written | ns"
        return _table(heading, rows)

    def order(self) -> str:
        order = self.schedule.buffers.order
        turns = list(zip(self.graph.task_group[order], self.graph.task_compute[order], strict=True))
        rows = (
            "".join(_LETTERS[compute] if own == group else "." for own, compute in turns)
            for group in range(len(self.problem.needs))
        )
        return _picture("group", rows)

    def pools(self) -> str:
        pools, rows = self.schedule.buffers.pools, []
        for pool in np.flatnonzero(pools.core == 0):
            stream = self.graph.streams[pools.stream[pool]]
            what = f"{'fragments of' if stream.is_output else 'strips for'} "
            counts = pools.buffer_counts, pools.slot_bytes, pools.least_slots, self.schedule.slots
            rows.append((what + _LETTERS[stream.compute], *(each[pool] for each in counts)))
        return _table("Pool | Buffers | Bytes each | Least slots | Slots in the end", rows)

    def groups(self) -> str:
        groups = self.problem.groups
        rows = [
            (group, *needs, groups.busy[group], groups.start[group], groups.end[group], partners)
            for group, needs in enumerate(self.problem.needs)
            for flits in [sorted(groups.flits[group].items())]
            for partners in [", ".join(f"{count:.0f} with {other}" for other, count in flits)]
        ]
        instants, axis = _instants("group", groups.end.max())
        bars = (
            "".join("=" if start <= instant < end else " " for instant in instants)
            for start, end in zip(groups.start, groups.end, strict=True)
        )
        heading = "Group | Crossbars | Bytes | Busy, ns | Start, ns | End, ns | Flits"
        return f"{_table(heading, rows)}\n\n{_picture('group', bars, axis)}"

    def placement(self) -> str:
        problem, count = self.problem, len(self.problem.needs)
        table = peft.optimistic_cost_table(peft.dag_of(problem, np.full(count, UNPLACED)))
        columns = (
            problem.groups.bottom_level,
            placers.place("min-contention", problem),
            peft.rank_oct(table),
            placers.place("peft", problem),
        )
        heading = "Group | Bottom level, ns | Core by default | rank_oct, ns | Core with `peft`"
        return _table(heading, zip(range(count), *columns, strict=True))

    def steps(self) -> str:
        rows = []
        for core, sequence in enumerate(self.schedule.sequences):
            steps = np.array(sequence)
            kinds, which = Kinds(self.schedule).kinds(steps, np.full_like(steps, core))
            signs = [_MOVES.get(kind.action) or _LETTERS[kind.source] for kind in kinds]
            rows.append("".join(signs[kind] for kind in which))
        return _picture("core", rows)

    def timeline(self) -> str:
        timing = pimdsl.compile(_NETWORK).time()
        instants, axis = _instants("core", timing.latency_ns)
        rows = []
        for spans in timing.timeline().spans:
            signs = ["#~."[activity] for activity in spans["activity"]] + [" "]
            rows.append("".join(signs[i] for i in np.searchsorted(spans["end_ns"], instants)))
        figures = (
            f"The ideal schedule takes {self.problem.groups.end.max():,.0f} ns, the list scheduler "
            f"expects {self.schedule.latency:,.0f} ns, and the program takes\n"
            f"{timing.latency_ns:,.0f} ns."
        )
        return f"{_picture('core', rows, axis)}\n\n{figures}"

    def spills(self) -> str:
        rows = []
        for memory in (32768, 4096):
            program = pimdsl.compile(_SPILLING_NETWORK, cores=1, local_memory=memory)
            spills = layer_spills(program.image.metadata)
            figures = (sum(getattr(each, key) for each in spills) for key in SPILL_FIGURES)
            peak = max(program.image.peak_local_bytes)
            rows.append((memory, peak, *figures, program.time().latency_ns))
        return _table("Local memory | Its peak | Spill areas | Stored | Loaded | Latency, ns", rows)


def page() -> str:
    example = Example()
    return _SECTION.sub(
        lambda match: f"{match[1]}\n{getattr(example, match[2])()}\n\n{match[3]}",
        PAGE.read_text(encoding="utf-8"),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
