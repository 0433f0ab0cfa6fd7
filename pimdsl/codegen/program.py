"""Expanding all cores of a module into a program."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from pimdsl.analysis.accesses import cores_of, frame_of, is_instruction
from pimdsl.analysis.liveness import peak_words
from pimdsl.analysis.program_order import program_order
from pimdsl.analysis.spills import spill_records
from pimdsl.codegen.registers import assign_registers
from pimdsl.codegen.selection import ABSTRACT, select
from pimdsl.codegen.tables import Tables
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.pim.layers import PRODUCTS, QUANTIZATION, layers_of
from pimdsl.dialects.pim.module import PortInfo, chip_of, entry_function, options_of, ports_of
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import bits_per_element, is_integer
from pimdsl.target.image import CoreImage, Port, ProgramImage
from pimdsl.target.isa import USES_A_GROUP, opcode_mask
from pimdsl.target.listing import check_instruction_memory
from pimdsl.target.scaling import Scaling


def _expand(core: CoreBase, tables: Tables) -> Iterator[np.ndarray]:
    """The abstract instructions of each lane."""
    lengths, placed = program_order(frame_of(core), is_instruction)
    abstract = np.zeros(lengths.sum(), ABSTRACT)
    for op, frame, positions in placed:
        for name, values in select(op, frame, tables).items() if frame.count else ():
            abstract[name][positions] = values
    for own in np.split(abstract, np.cumsum(lengths)[:-1]):
        yield own if own["size"].all() else own[own["size"] > 0]


def _image(abstract: np.ndarray, tables: Tables) -> CoreImage:
    """Renumbers the array groups in `abstract`, to be the core's own."""
    has_group = opcode_mask(USES_A_GROUP)[abstract["opcode"]]
    groups, abstract["g2"][has_group] = np.unique(abstract["g2"][has_group], return_inverse=True)
    code, layers = assign_registers(abstract, tables.chip)
    matrices = (tables.groups[group] if group >= 0 else None for group in groups.tolist())
    return CoreImage(code, tuple(matrices), layers)


def _port(port: PortInfo, buffer: SSAValue, tables: Tables) -> Port:
    address = tables.address(buffer)
    admitted = {"range": port.range, "limit": port.limit}
    ideal = Port(port.name, port.shape, address, port.order, port.dtype, **admitted)
    if not tables.holds_integers:
        return ideal
    bits = bits_per_element(buffer, tables.chip)
    # Integers that stand for themselves need a type that holds them all.
    is_plain = port.scaling is None and port.dtype == PortInfo.dtype and is_integer(buffer)
    dtype = (
        ("int8" if bits <= 8 else "int32" if bits <= 32 else "int64") if is_plain else port.dtype
    )
    return replace(ideal, dtype=dtype, bits=bits, scaling=port.scaling or Scaling())


def generate_program(module: ModuleOp) -> ProgramImage:
    """The program of a module that has passed `pim-verify`."""
    function, chip = entry_function(module), chip_of(module)
    if function.function_type.outputs.data:
        raise IRError(function, "is not at the bufferized stage; lower it first")
    tables, width = Tables(function, chip), chip.element_bytes
    images: dict[int, CoreImage] = {}
    peaks: dict[int, int] = {}
    for core in cores_of(function):
        for index, abstract in zip(core.core_ids, _expand(core, tables), strict=True):
            images[index] = _image(abstract, tables)
        peaks.update(dict.fromkeys(core.core_ids, peak_words(core) * width))
    cores, idle = range(max(images, default=0) + 1), _image(np.zeros(0, ABSTRACT), tables)
    check_instruction_memory(chip, [len(images.get(core, idle).code) for core in cores])
    inputs, outputs = ports_of(function)
    ports = [
        _port(port, argument, tables)
        for port, argument in zip(inputs + outputs, function.body.block.args, strict=True)
    ]
    metadata = {"objective": options_of(module).objective, "layers": layers_of(function)}
    for key, attribute in (("quantization", QUANTIZATION), ("products", PRODUCTS)):
        if records := layers_of(function, attribute):
            metadata[key] = records
    if spills := spill_records(function):
        metadata["spills"] = spills
    return ProgramImage(
        chip=chip,
        cores=tuple(images.get(core, idle) for core in cores),
        matrices=tuple(tables.matrices),
        constants=tables.constants,
        inputs=tuple(ports[: len(inputs)]),
        outputs=tuple(ports[len(inputs) :]),
        global_memory_bytes=tables.host_bytes,
        layer_names=tuple(tables.layers),
        peak_local_bytes=tuple(peaks.get(core, 0) for core in cores),
        metadata=metadata,
        values="integer" if tables.holds_integers else "ideal",
    )
