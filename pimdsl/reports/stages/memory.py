"""`memory` and `memory-full`: local memory for each core, in sum and buffer by buffer."""

from collections import defaultdict
from collections.abc import Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from pimdsl.analysis.accesses import buffer_of, cores_of, is_instruction
from pimdsl.analysis.liveness import Lifetime, lifetimes, peak_words
from pimdsl.analysis.spills import spill_records
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.pim.module import chip_of
from pimdsl.ir.diagnostics import layer_of
from pimdsl.reports.spills import layer_spills, spill_table
from pimdsl.reports.text import csv_text, table

_SUM_COLUMNS = ("core", "peak bytes", "of memory", "buffers", "bytes without reuse", "layers")
_BUFFER_COLUMNS = ("core", "buffer", "name", "address", "bytes", "first_op", "last_op", "layers")


def memory_table(function: FuncOp) -> dict[str, str]:
    chip = chip_of(function)
    rows: dict[int, list[object]] = {}
    for core in cores_of(function):
        buffers, peak = _used_buffers(core), peak_words(core) * chip.element_bytes
        total = sum(buffer.size for buffer in buffers) * chip.element_bytes
        layers = dict.fromkeys(name for names in _users(core).values() for name in names)
        row = [f"{peak:,}", f"{peak / chip.local_memory_bytes:.1%}", len(buffers), f"{total:,}"]
        rows |= {index: [index, *row, " ".join(layers)] for index in core.core_ids}
    text = table([_SUM_COLUMNS, *(rows[index] for index in sorted(rows))], left=[5])
    if spills := layer_spills({"spills": spill_records(function)}):
        text += f"\n\n{spill_table(spills)}"
    return {"memory.txt": f"Each core has {chip.local_memory_bytes:,} bytes.\n\n{text}\n"}


def buffer_table(function: FuncOp) -> dict[str, str]:
    width = chip_of(function).element_bytes
    rows: dict[int, Sequence[Sequence[object]]] = {}
    for core in cores_of(function):
        users = _users(core)
        own = [
            (
                *(number, each.buffer.memref.name_hint, each.address * width, each.size * width),
                *(each.first, each.last, " ".join(users[each.buffer.memref])),
            )
            for number, each in enumerate(_used_buffers(core))
        ]
        rows.update(dict.fromkeys(core.core_ids, own))
    lines = ((index, *row) for index in sorted(rows) for row in rows[index])
    return {"memory-full.csv": csv_text(_BUFFER_COLUMNS, lines)}


def _used_buffers(core: CoreBase) -> list[Lifetime]:
    return [each for each in lifetimes(core) if each.first <= each.last]


def _users(core: CoreBase) -> defaultdict[SSAValue, dict[str, None]]:
    """The layers that use each buffer."""
    users = defaultdict[SSAValue, dict[str, None]](dict)
    for op in filter(is_instruction, core.body.walk()):
        if layer := layer_of(op):
            for operand in op.operands:
                users[buffer_of(operand)][layer] = None
    return users
