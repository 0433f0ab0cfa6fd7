"""Show a chip's area and peak power part by part, the weights that fit, and its peak TOPS.

examples:
  pimdsl chip isaac
  pimdsl chip isaac --set adc_resolution=6 --json
  pimdsl chip sram --toml > mine.toml
"""

import argparse
import json
from collections.abc import Iterator

from pimdsl.reports.text import area, counted, figure, listed, percent, power, printable, table
from pimdsl.target.chip import Chip
from pimdsl.target.datasheet import Datasheet, datasheet_of, ratio
from pimdsl.target.inventory import arrays_of
from pimdsl.target.presets import PRESETS
from pimdsl.target.resolve import resolve_target
from pimdsl.target.toml_file import toml_text
from pimdsl.tools.flags import add_set_flag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="NAME|FILE", help=f"a preset ({', '.join(PRESETS)}) or a chip file")
    add_set_flag(add)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print every figure as JSON")
    add("--toml", action="store_true", help="print a chip file to start from")


def run(args: argparse.Namespace) -> None:
    chip = resolve_target(args.target, fields=args.chip_fields)
    sheet = datasheet_of(chip)
    if args.toml:
        print(toml_text(chip))
    elif args.json:
        print(json.dumps(sheet.as_dict(), indent=2))
    else:
        parts = table(list(_part_rows(sheet))) if sheet.parts else _WITHOUT_PARTS
        print(f"{_headline(chip, sheet)}\n\n{parts}")


_WITHOUT_PARTS = (
    "pimsim-nn's rules have no areas, and leave out much of the power. For those, build on the\n"
    "preset isaac or sram."
)


def _headline(chip: Chip, sheet: Datasheet) -> str:
    crossbar = f"{chip.crossbar_rows}x{chip.crossbar_columns}"
    if chip.is_physical:
        cell_bits = chip.matrix_config.cell_precision
        crossbar += f", each {counted(arrays_of(chip).total, 'array')} of {cell_bits}-bit cells"
    return listed(
        [
            ("chip", printable(chip.name)),
            ("rules", chip.rules),
            ("cores", f"{chip.cores:,}, each with {chip.local_memory_bytes:,} bytes"),
            ("crossbars", f"{chip.cores * chip.crossbars_per_core:,} of {crossbar}"),
            ("weights", f"{sheet.weights:,} of {chip.weight_bits} bits"),
            ("area", area(sheet.area_mm2)),
            ("peak power", power(sheet.peak_power_w)),
            ("static power", power(sheet.static_power_w)),
            ("peak TOPS", f"{figure(sheet.peak_tops)}, with {chip.activation_bits}-bit inputs"),
            ("peak TOPS/W", figure(sheet.peak_tops_per_w)),
            ("peak TOPS/mm2", figure(sheet.peak_tops_per_mm2)),
            ("a crossbar's TOPS/W", figure(sheet.crossbar_tops_per_w)),
        ]
    )


def _part_rows(sheet: Datasheet) -> Iterator[list[str]]:
    yield ["part", "area", "share", "peak power", "share"]
    for name, part in sheet.parts.items():
        yield [
            name.replace("_", " "),
            area(part.area_mm2),
            _share(part.area_mm2, sheet.area_mm2),
            power(part.peak_power_w),
            _share(part.peak_power_w, sheet.peak_power_w),
        ]


def _share(part: float | None, whole: float | None) -> str:
    share = ratio(part, whole)
    return "" if share is None else percent(share)
