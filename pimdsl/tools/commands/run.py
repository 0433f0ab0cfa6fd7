"""Execute a program's instructions on the simulator, for one sample or a stack of them.

examples:
  pimdsl run net --input image=cat.npy -o scores.npz
  pimdsl run net --input cat.npy --analog --set analog.read_noise=0.02 --seed 1 -o scores.npz
"""

import argparse
import warnings
from collections.abc import Collection
from pathlib import Path

from pimdsl.errors import PimError, PimNote
from pimdsl.evaluation.input_ranges import note_clamped_inputs
from pimdsl.files import atomic_file
from pimdsl.program import Program
from pimdsl.reports.text import listed, printable
from pimdsl.target.arrays import write_npz
from pimdsl.tools.analog_flags import add_analog_flags
from pimdsl.tools.console import Progress
from pimdsl.tools.data_flags import add_calibration_flag, add_preparation_flags, calibration_of
from pimdsl.tools.destinations import require_not_read, require_writable
from pimdsl.tools.flags import add_set_flag
from pimdsl.tools.input_files import add_input_flag, read_inputs

_LONGEST_KEY = 16_000
"""A zip archive gives a name 65,535 bytes, and a character takes up to four."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", type=Path, metavar="DIR", help="what `pimdsl compile` wrote")
    add_input_flag(parser.add_argument, "an input's values")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="OUT.npz",
        help="where the outputs go, each under its name",
    )
    add_analog_flags(parser.add_argument)
    add_set_flag(parser.add_argument, "a field of the chip that the analog model reads")
    add_calibration_flag(parser.add_argument, "samples for analog.adc_range=calibrated")
    add_preparation_flags(parser)


def run(args: argparse.Namespace) -> None:
    for_analog = {"--seed": args.seed, "--set": args.chip_fields, "--calibration": args.calibration}
    for flag, value in for_analog.items():
        if value is not None and not args.analog:
            args.usage_error(f"{flag} changes only an analog run; add --analog")
    calibration = calibration_of(args)
    require_writable(args.output)
    require_not_read(args.output, args.program, *(calibration.paths if calibration else ()))
    if args.output.suffix.lower() == ".npy":
        raise PimError("-o holds each output under its name, so it is an .npz file, not an .npy")
    with Progress(f"loading {args.program}") as progress:
        program = Program.load(args.program)
        inputs = read_inputs(args, [port.name for port in program.image.inputs])
        outputs = program.run(
            inputs,
            analog=args.analog,
            seed=args.seed,
            chip_fields=args.chip_fields,
            calibration=calibration,
            progress=progress.counter("running"),
        )
        note_clamped_inputs(program.image, inputs)
        outputs = {key: outputs[name] for name, key in _npz_keys(outputs).items()}
        with atomic_file(args.output) as stream:
            write_npz(stream, outputs)
    if outputs and args.output.is_file():
        print(listed([(printable(name), str(list(a.shape))) for name, a in outputs.items()]))


def _npz_keys(names: Collection[str]) -> dict[str, str]:
    """A key for each name: the name itself, wherever `numpy.load` gives that back."""
    keys: dict[str, str] = {}
    for name in names:
        # A zip archive ends a name at a NUL, and holds only what UTF-8 can encode.
        key = name.replace("\0", "\\x00").encode(errors="backslashreplace").decode()[:_LONGEST_KEY]
        taken = {*names, *keys.values()}
        # numpy takes the key "a.npy" for the archive's member of that name, which holds "a".
        while (key != name and key in taken) or (key.endswith(".npy") and key[:-4] in taken):
            key += "_"
        if key != name:
            note = (
                f"an .npz cannot hold the name {name!r:.200}, so that output's key is {key!r:.200}"
            )
            warnings.warn(note, PimNote, stacklevel=2)
        keys[name] = key
    return keys
