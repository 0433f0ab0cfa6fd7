"""A program without its data: all that timing needs, and all that other compilers write."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.errors import PimError
from pimdsl.target import encoding
from pimdsl.target.chip import MAX_BITS, MAX_CORES, Chip
from pimdsl.target.fields import INT_MAX
from pimdsl.target.image import ProgramImage
from pimdsl.target.isa import EVENTS, INSTRUCTION, OPERANDS, REGISTERS, Code, Opcode
from pimdsl.target.json_file import read_json
from pimdsl.target.product_sizes import ProductSize, recorded_products
from pimdsl.target.rewriting import CrossbarUse, GroupError, crossbar_use, shapes_in_force

CONFIG_FILE = "config.json"
CORE_FILE = re.compile(r"core_([0-9]+)\.(pim|json)")

_RANGES = {
    **dict.fromkeys(("rd", "rs1", "rs2"), (0, REGISTERS - 1)),
    **dict.fromkeys(("ibiw", "obiw", "mbiw"), (1, MAX_BITS)),
    **dict.fromkeys(("len", "size", "wait_value", "rows", "columns", "first_row"), (0, INT_MAX)),
    "event_register": (0, EVENTS - 1),
}


@dataclass(frozen=True, eq=False)
class CoreListing:
    code: Code
    crossbars: tuple[int, ...]
    """For each array group; 0 for one that is rewritable."""
    layers: NDArray[np.int32] | None = None
    shapes: tuple[tuple[int, ...], ...] | None = None
    """The rows and columns of each array group's matrix, if the program has its data."""

    def group_sizes(self, chip: Chip, positions: NDArray[np.intp]) -> NDArray[np.int64]:
        """The crossbars, rows and columns of the group of each of these instructions.

        A matrix that is not known fills its crossbars.
        """
        full = [(chip.crossbar_rows, count * chip.crossbar_columns) for count in self.crossbars]
        shapes = np.array(self.shapes or full, np.int64).reshape(-1, 2)
        sizes = np.vstack([np.array(self.crossbars, np.int64), shapes.T])
        sizes = sizes[:, self.code["g2"][positions]]
        if (rewritten := sizes[0] == 0).any():
            rows, columns = shapes_in_force(self.code, positions[rewritten])
            sizes[:, rewritten] = -(-columns // chip.crossbar_columns), rows, columns
        return sizes


@dataclass(frozen=True, eq=False)
class Listing:
    """Instructions whose opcodes and operands are known to be in range."""

    cores: tuple[CoreListing, ...]
    layer_names: tuple[str, ...] = ()
    absent_cores: int = 0
    """How many of the cores a single-file program leaves out. They draw no power."""
    macs: int | None = None
    """The multiply-accumulates that the network asks for, if the compiler recorded them."""
    products: tuple[ProductSize, ...] = ()
    """Likewise, the sizes of its products."""

    @staticmethod
    def from_image(image: ProgramImage) -> "Listing":
        cores = tuple(
            CoreListing(
                core.code,
                image.group_crossbars(index),
                core.layers,
                image.group_shapes(index),
            )
            for index, core in enumerate(image.cores)
        )
        return Listing(cores, image.layer_names).with_records(image.metadata).checked()

    def with_records(self, metadata: dict[str, Any]) -> "Listing":
        return replace(self, macs=_recorded_macs(metadata), products=recorded_products(metadata))

    def checked(self) -> "Listing":
        for index, core in enumerate(self.cores):
            ranges = {"core": (0, len(self.cores) - 1), "group": (0, len(core.crossbars) - 1)}
            _check_code(index, core.code, _RANGES | ranges)
            layers = core.layers
            if layers is not None and (
                len(layers) != len(core.code)
                or layers.min(initial=0) < -1
                or layers.max(initial=-1) >= len(self.layer_names)
            ):
                raise PimError(f"core {index}: its layer numbers do not match the program")
        return self

    def check_fits(self, chip: Chip) -> None:
        if len(self.cores) > chip.cores:
            raise PimError(
                f"the program uses {len(self.cores)} cores, but {chip.name!r} has {chip.cores}; "
                "choose a larger target"
            )
        for index, core in enumerate(self.cores):
            if sum(core.crossbars) > chip.crossbars_per_core:
                raise PimError(
                    f"core {index} uses {sum(core.crossbars)} crossbars, but a core of "
                    f"{chip.name!r} has {chip.crossbars_per_core}; choose a larger target"
                )
        check_instruction_memory(chip, [len(core.code) for core in self.cores])
        self.crossbar_uses(chip)

    @property
    def rewrites(self) -> bool:
        """Whether it has a rewritable array group."""
        return any(0 in core.crossbars for core in self.cores)

    def crossbar_uses(self, chip: Chip) -> list[CrossbarUse]:
        """For each core."""
        uses = []
        for index, core in enumerate(self.cores):
            try:
                uses.append(crossbar_use(core.code, core.crossbars, chip))
            except GroupError as error:
                raise instruction_error(index, core.code, error.position, error.problem) from None
        return uses

    def config_document(self) -> dict[str, Any]:
        groups = {f"core{index}": core.crossbars for index, core in enumerate(self.cores)}
        return {"core_cnt": len(self.cores), "array_group_map": groups}


def _recorded_macs(metadata: dict[str, Any]) -> int | None:
    """A program's metadata is free-form, so nothing in it is trusted."""
    layers = metadata.get("layers")
    records = layers if isinstance(layers, list) else []
    counts = [each.get("macs") for each in records if isinstance(each, dict)]
    return sum(int(count or 0) for count in counts if _is_count(count, 2**63)) or None


def check_instruction_memory(chip: Chip, lengths: Sequence[int]) -> None:
    """`lengths` has the number of instructions in each core."""
    longest = max(lengths, default=0)
    if 0 < chip.instruction_memory < (size := longest * INSTRUCTION.itemsize):
        raise PimError(
            f"the program does not fit {chip.name!r}: core {lengths.index(longest)} has "
            f"{longest:,} instructions, which take {size:,} bytes, and its instruction_memory is "
            f"{chip.instruction_memory:,}; use more cores, or --set instruction_memory={size}"
        )


def instruction_error(
    core: int, code: Code, index: int, problem: str, layer: str | None = None
) -> PimError:
    [text] = encoding.assembly_lines(code[index : index + 1])
    owner = "" if layer is None else f" of layer {layer!r}"
    return PimError(f"core {core}, instruction {index} ({text}){owner}: {problem}")


def read_listing(path: Path) -> Listing:
    """Any program that pimsim-nn reads: a directory of cores, or one JSON file, gzipped or not."""
    listing = _read_directory(path) if path.is_dir() else _read_single_file(path)
    try:
        return listing.checked()
    except PimError as error:
        raise PimError(f"{path}: {error}") from None


def _read_directory(directory: Path) -> Listing:
    config_path = directory / CONFIG_FILE
    if not config_path.exists():
        raise PimError(f"{directory} is not a program directory: it has no {CONFIG_FILE}")
    config = read_json(config_path, "program configuration")
    count = _core_count(config, config_path)
    for path in directory.glob("core_*"):
        if (match := CORE_FILE.fullmatch(path.name)) and int(match[1]) >= count:
            raise PimError(f"{path} is there, but {CONFIG_FILE} gives only {count} cores")
    return Listing(
        tuple(
            CoreListing(_read_core(directory, core), _crossbars(config, core, config_path))
            for core in range(count)
        )
    )


def _read_core(directory: Path, core: int) -> Code:
    binary, text = directory / f"core_{core}.pim", directory / f"core_{core}.json"
    if text.exists() and not binary.exists():
        return encoding.from_json(read_json(text, "core file"), str(text))
    return encoding.read_binary(binary)


def _read_single_file(path: Path) -> Listing:
    if path.suffix == ".pim":
        raise PimError(f"{path} is only one core of a program; give the directory that holds it")
    document = read_json(path, "program")
    if not isinstance(document, dict) or "config" not in document:
        raise PimError(f"{path} is not a pimsim-nn program: it has no 'config'")
    config = document["config"]
    keys = [f"core{core}" for core in range(_core_count(config, path))]
    for key in document.keys() - set(keys):
        if re.fullmatch(r"core\d+", key) and document[key]:
            raise PimError(f"{path} has {key:.20}, but its config gives only {len(keys)} cores")
    cores = tuple(
        CoreListing(
            encoding.from_json(document[key], f"{path}: {key}"), _crossbars(config, core, path)
        )
        if key in document
        else CoreListing(np.zeros(0, INSTRUCTION), ())
        for core, key in enumerate(keys)
    )
    absent = sum(key not in document for key in keys)
    if absent == len(keys):
        raise PimError(f"{path} holds the instructions of no core")
    return Listing(cores, absent_cores=absent)


def _core_count(config: Any, path: Path) -> int:
    count = config.get("core_cnt") if isinstance(config, dict) else None
    if not _is_count(count, MAX_CORES):
        raise PimError(f"{path}: core_cnt must be from 1 to {MAX_CORES}, not {count!r:.40}")
    return int(count or 0)


def _crossbars(config: dict[str, Any], core: int, path: Path) -> tuple[int, ...]:
    groups = config.get("array_group_map")
    counts = groups.get(f"core{core}") if isinstance(groups, dict) else None
    if not isinstance(counts, list) or not all(_is_count(n, INT_MAX, least=0) for n in counts):
        raise PimError(f"{path}: array_group_map.core{core} must be a list of crossbar counts")
    return tuple(map(int, counts))


def _is_count(value: Any, limit: int, least: int = 1) -> bool:
    return type(value) in (int, float) and least <= value <= limit and value == int(value)


def _check_code(core: int, code: Code, ranges: dict[str, tuple[int, int]]) -> None:
    opcodes = np.ascontiguousarray(code["opcode"])
    for opcode in np.flatnonzero(np.bincount(opcodes)).tolist():
        positions = np.flatnonzero(opcodes == opcode)
        if opcode not in OPERANDS:
            problem = f"{opcode} is no valid opcode"
            raise PimError(f"core {core}, instruction {positions[0]}: {problem}")
        for key, field in OPERANDS[Opcode(opcode)].items():
            if key not in ranges:
                continue
            values, (low, high) = code[field][positions], ranges[key]
            if values.min() < low or values.max() > high:
                index = int(positions[np.argmax((values < low) | (values > high))])
                problem = f"{key} must be from {low} to {high}" if high >= 0 else f"no such {key}"
                raise instruction_error(core, code, index, problem)
