"""Give a program's accuracy on a data set, with the latency and energy of the same instructions.

With --reference it also compares with an ONNX model, and so needs no labels. With --analog the
crossbars have the errors and the ADCs that the chip describes, and a table shows each layer's loss.

examples:
  pimdsl evaluate net --data test.npz --reference net.onnx
  pimdsl evaluate net --data val --resize 256 --crop 224 --scale 1/255 --mean 0.45 --std 0.225
  pimdsl evaluate net --data test.npz --analog --set analog.programming_error=0.02 --seeds 5
"""

import argparse
import json
from pathlib import Path

from pimdsl.evaluation import Evaluation
from pimdsl.program import Program
from pimdsl.reports.evaluation import HEADING, LEGEND, evaluation_text
from pimdsl.reports.text import area, duration, energy, listed, table
from pimdsl.tools.analog_flags import add_analog_flags
from pimdsl.tools.console import Progress
from pimdsl.tools.data_flags import (
    add_calibration_flag,
    add_data_flags,
    add_preparation_flags,
    calibration_of,
    data_of,
)
from pimdsl.tools.flags import add_constant_flag, add_seeds_flag, add_set_flag, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("program", type=Path, metavar="DIR", help="what `pimdsl compile` wrote")
    add("--json", action="store_true", help="print every figure as JSON")
    add("--jobs", type=positive, default=1, metavar="N", help="processes (default: %(default)s)")
    add_set_flag(add)
    add = parser.add_argument_group("data").add_argument
    add_data_flags(add, required=True)
    add_constant_flag(add, "as for `compile`, fix an input of the reference")
    add_preparation_flags(parser)
    add = parser.add_argument_group("analog crossbars").add_argument
    add_analog_flags(add)
    add_seeds_flag(add)
    add_calibration_flag(add, "samples for analog.adc_range=calibrated")


def run(args: argparse.Namespace) -> None:
    data, calibration = data_of(args), calibration_of(args)
    assert data is not None
    with Progress(f"loading {args.program}") as progress:
        evaluation = Program.load(args.program).evaluate(
            data,
            reference=args.reference,
            constants=args.constants,
            scores=args.scores,
            analog=args.analog,
            seed=args.seed,
            seeds=args.seeds,
            calibration=calibration,
            chip_fields=args.chip_fields,
            jobs=args.jobs,
            progress=progress.counter("evaluating"),
        )
        text = json.dumps(evaluation.as_dict(), indent=2) if args.json else _text(evaluation)
    print(text)


def _text(evaluation: Evaluation) -> str:
    figures, rows, worst = evaluation_text(evaluation.as_dict())
    costs = [("latency", duration(evaluation.latency_ns)), ("energy", energy(evaluation.energy_pj))]
    if square_mm := evaluation.timing.efficiency.area_mm2:
        costs.append(("area", area(square_mm)))
    if not rows:
        return listed(figures + costs)
    # The names come last, as exporters make them very long.
    marked = [["*" * (row == worst), *cells, name] for row, (name, *cells) in enumerate(rows)]
    layers = table([["", *HEADING[1:], HEADING[0]], *marked], left=(0, len(HEADING)))
    if worst is not None:
        layers += "\n* loses most"
    return "\n".join([listed(figures + costs), "", layers, "", *LEGEND])
