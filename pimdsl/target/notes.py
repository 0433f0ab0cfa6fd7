"""Notes on chip fields that do not do what their names suggest.

pimsim-nn's rules leave some fields out and round some quotients down. Physical rules take the
figures in `parts` before pimsim-nn's powers and energies.
"""

import warnings
from collections.abc import Collection, Iterator

import numpy as np

from pimdsl.errors import PimNote
from pimdsl.target.chip import FIELD_TYPES, Chip, full_key, short_key
from pimdsl.target.config import WRITE_COSTS
from pimdsl.target.datasheet import unpriced_parts
from pimdsl.target.inventory import figures_of

_PASSED_ON = frozenset(
    map(
        full_key,
        (
            *("global_memory_config.memory_size", "bus_topology"),
            *("global_memory_switch_id", "core_config.global_memory_switch_id"),
            *("sim_time", "latency_timeout_ms", "report_verbose_level"),
        ),
    )
)
"""These only go into chip.json, for pimsim-nn."""
_IDLE_IN_PIMSIM = _PASSED_ON | frozenset(
    map(
        full_key,
        (
            # pimsim-nn reads these, and adds them to no total.
            *("controller_static_power", "controller_dynamic_power", "transfer_dynamic_power"),
            *("dac_static_power", "sample_hold_static_power", "adc_static_power"),
            *("shift_adder_static_power", "input_buffer_static_power"),
            *("output_buffer_static_power", "adc_resolution"),
            # It never reads this latency, and the energy is a product with it.
            *("input_buffer_latency_cycle", "input_buffer_dynamic_power"),
        ),
    )
)
_PIMSIM_FIGURES = frozenset(
    key
    for key in FIELD_TYPES
    if (key.endswith(("_power", "_energy")) or key.startswith("flit_energy."))
    and not key.endswith(WRITE_COSTS)
)
_PARTS_WITH_CYCLES = ("dac", "sample_hold", "adc", "shift_adder", "output_buffer")


def note_fields(chip: Chip, names: Collection[str], place: str = "") -> None:
    """Says what is surprising about the fields that a user has set, and about no others."""
    if not (keys := set(map(full_key, names))):
        return
    surprises = _physical_surprises(chip) if chip.is_physical else _pimsim_surprises(chip)
    notes = [
        *_idle_notes(chip, keys),
        *(note for causes, note in surprises if keys & set(map(full_key, causes))),
    ]
    for note in notes:
        warnings.warn(f"{place}: {note}" if place else note, PimNote, stacklevel=2)


def note_free_writes(chip: Chip) -> None:
    """For a chip whose crossbars are to be written."""
    if lacking := [name for name in WRITE_COSTS if not getattr(chip.matrix_config, name)]:
        spared = " or ".join("time" if "latency" in name else "energy" for name in lacking)
        flags = " ".join(f"--set {name}={'NS' if 'latency' in name else 'PJ'}" for name in lacking)
        warnings.warn(
            f"{chip.name!r} has no {' or '.join(lacking)}, so writing its crossbars takes no "
            f"{spared}; give the cost with {flags}",
            PimNote,
            stacklevel=2,
        )


def is_seldom_used(chip: Chip, key: str) -> bool:
    """Whether a file to start from does better without this field, while it has its default."""
    if key in _PASSED_ON or key.endswith((".table", ".layout")):
        return True
    if key.startswith("analog."):
        return key != "analog.encoding" or not chip.is_physical
    if chip.is_physical:
        return key in _PIMSIM_FIGURES
    return key in _IDLE_IN_PIMSIM or key.startswith("parts.")


def _idle_notes(chip: Chip, keys: set[str]) -> Iterator[str]:
    if chip.is_physical:
        passed_on = keys & _PASSED_ON
        replaced = {key for key in keys & _PIMSIM_FIGURES if _is_replaced(chip, key)}
        groups = [(passed_on, ""), (replaced, "; physical rules use the figures in `parts`")]
    else:
        parts = {key for key in keys if key.startswith("parts.")}
        groups = [(keys & _IDLE_IN_PIMSIM, ", as in pimsim-nn"), (parts, " unless rules=physical")]
    for idle, reason in groups:
        if idle:
            names, verb = (
                ", ".join(sorted(map(short_key, idle))),
                "have" if len(idle) > 1 else "has",
            )
            yield f"{names} {verb} no effect on time or energy{reason}"


def _is_replaced(chip: Chip, key: str) -> bool:
    """Whether physical rules pass over one of pimsim-nn's powers or energies."""
    if key.startswith("flit_energy."):
        return bool(chip.parts.router.energy_pj or chip.parts.links.energy_pj)
    return figures_of(chip.with_fields({key: 0})) == figures_of(chip.with_fields({key: 1}))


def _physical_surprises(chip: Chip) -> Iterator[tuple[Collection[str], str]]:
    if free := unpriced_parts(chip):
        yield (
            ["rules"],
            f"{chip.name!r} gives no energy for these parts, so they cost none: {', '.join(free)}; "
            "give their figures in `parts`, or build on the preset isaac or sram",
        )


def _pimsim_surprises(chip: Chip) -> Iterator[tuple[Collection[str], str]]:
    """Each one that this chip holds: the fields that bring it about, and the note."""
    yield from _roundings(chip)
    matrix = chip.matrix_config
    for part in _PARTS_WITH_CYCLES:
        power, cycles = f"{part}_dynamic_power", f"{part}_latency_cycle"
        if getattr(matrix, power) and not getattr(matrix, cycles):
            yield [power], f"{power} has no effect while {cycles} is 0"
    if not (chip.flit_latency.per_hop or chip.flit_energy.per_hop):
        yield ["layout"], "layout has no effect on time or energy, as no link has a cost per_hop"
    if chip.core_config.period != 1:
        yield (
            ["core_config.period", "vector_latency_cycle"],
            "vector_latency_cycle counts as ns whatever the core's period, as in pimsim-nn",
        )


def _roundings(chip: Chip) -> Iterator[tuple[Collection[str], str]]:
    matrix, rows, columns = chip.matrix_config, chip.crossbar_rows, chip.crossbar_columns
    for divisor, other, total, unit, quotient in (
        ("dac_count", "crossbar_size", rows, "rows", "rounds of DACs"),
        ("adc_count", "crossbar_size", columns, "columns", "rounds of ADCs"),
        ("dac_resolution", "activation_bits", chip.activation_bits, "activation bits", "passes"),
    ):
        each = getattr(matrix, divisor)
        if total % each:
            yield (
                [divisor, other],
                f"{divisor} {each} does not divide the {total} {unit}; as in pimsim-nn, the "
                f"{quotient} are rounded down to {total // each}, so {total % each} of the "
                f"{unit} cost nothing",
            )
    if (cell_bits := columns * matrix.cell_precision) % chip.weight_bits:
        yield (
            ["crossbar_size", "cell_precision", "weight_bits"],
            f"weight_bits {chip.weight_bits} does not divide the {cell_bits} bits in a crossbar's "
            "row; as in pimsim-nn, the results that an mvmul pays to write are rounded down to "
            f"{cell_bits // chip.weight_bits}",
        )
    latency = chip.flit_latency
    rule = latency.base, latency.per_hop, latency.global_memory
    if np.mod(latency.matrix if latency.table else rule, 1).any():
        yield (
            [f"flit_latency.{part}" for part in ("base", "per_hop", "global_memory", "table")],
            "a flit's latency has a fraction, but as in pimsim-nn each message's time on the "
            "network is rounded down to whole ns",
        )
