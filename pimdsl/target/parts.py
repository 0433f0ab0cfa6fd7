"""The area, static power and energy of the parts that a physical chip is built from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Part:
    """The figures of one unit of a part. A figure of 0 is one that the chip does not give."""

    area_um2: float = 0.0
    static_mw: float = 0.0
    energy_pj: float = 0.0
    """Of one use."""


@dataclass(frozen=True)
class Converter(Part):
    at_bits: int = 1
    """The resolution at which the figures hold. They are scaled to the chip's."""


@dataclass(frozen=True)
class Parts:
    """`UNITS` says what each figure counts."""

    cell: Part = Part()
    input_buffer: Part = Part()
    dac: Converter = Converter()
    sample_hold: Part = Part()
    adc: Converter = Converter(at_bits=8)
    shift_adder: Part = Part()
    output_buffer: Part = Part()
    vector: Part = Part()
    local_memory: Part = Part()
    bus: Part = Part()
    control: Part = Part()
    router: Part = Part()
    global_memory: Part = Part()
    links: Part = Part()


UNITS = {
    "cell": ("a cell", "a pass through it"),
    "input_buffer": ("a row of an array", "a pass that drives the row"),
    "dac": ("a DAC", "a conversion"),
    "sample_hold": ("a column of a slice", "a conversion"),
    "adc": ("an ADC", "a conversion"),
    "shift_adder": ("an ADC's share", "a conversion"),
    "output_buffer": ("a column of a crossbar", "a conversion"),
    "vector": ("a lane", "a byte of an element"),
    "local_memory": ("a byte", "a byte read or written"),
    "bus": ("a byte of local memory's data_width", "a byte read or written"),
    "control": ("a core", "an instruction"),
    "router": ("a byte of bus_width in a core", "a byte through one router"),
    "global_memory": ("the chip", "a byte read or written"),
    "links": ("the chip", "a byte to or from global memory"),
}
"""For each part: what has that area and static power, and what takes that energy."""
