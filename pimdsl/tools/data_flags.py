"""The flags that name data and say how to prepare it, the same for every command."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pimdsl.datasets import Dataset
from pimdsl.errors import PimError
from pimdsl.names import parse_name
from pimdsl.tools.flags import positive

FORMS = "an .npz, an .npy or a folder of images; or NAME=FILE.npy, repeated for each input"

_STEPS = ("resize", "crop", "scale", "mean", "std")
_OF_DATA = ("labels", "classes", "limit")


class _GatherFiles(argparse.Action):
    """Keeps one path, or a dictionary of them by the names of inputs."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        assert isinstance(values, str)
        earlier, (name, path) = getattr(namespace, self.dest), _name_and_path(values)
        if not path:
            raise argparse.ArgumentError(self, f"expected {FORMS}")
        if earlier and (name is None or isinstance(earlier, str) or name in earlier):
            raise argparse.ArgumentError(self, "give it once, or as NAME=FILE.npy for each input")
        setattr(namespace, self.dest, path if name is None else {**(earlier or {}), name: path})


def _name_and_path(text: str) -> tuple[str | None, str]:
    """Either may hold a "=" of its own."""
    cuts = [match.start() for match in re.finditer("=", text)]
    if not cuts or Path(text).exists() or not text.lower().endswith(".npy"):
        return None, text
    cut = next((cut for cut in cuts if Path(text[cut + 1 :]).is_file()), cuts[-1])
    return parse_name(text[:cut]), text[cut + 1 :]


def add_calibration_flag(add: Any, purpose: str) -> None:
    add("--calibration", action=_GatherFiles, metavar="DATA", help=f"{purpose}: {FORMS}")


def add_data_flags(add: Any, *, required: bool) -> None:
    add("--data", action=_GatherFiles, required=required, help=f"the samples to judge by: {FORMS}")
    add("--labels", metavar="FILE", help="an .npy, or text with a class's number on each line")
    add("--classes", metavar="FILE", help="a line for each score, which names its class folder")
    add("--limit", type=positive, metavar="N", help="use only N samples, evenly spaced")
    add("--scores", metavar="NAME", help="the output that scores the classes, if there are several")
    add(
        "--reference",
        metavar="MODEL.onnx",
        help="also run this model, and give its accuracy, the agreement with it and the dB",
    )


def add_preparation_flags(parser: argparse.ArgumentParser) -> None:
    description = "An image is resized and then cropped, and x becomes (x * scale - mean) / std."
    add = parser.add_argument_group("preparing data", description).add_argument
    add("--resize", type=_size, metavar="N|HxW", help="the shorter side, or height and width")
    add("--crop", type=_size, metavar="N|HxW", help="the part in the centre that is kept")
    add("--scale", type=_number, metavar="X", help="such as 1/255; pixels are read as 0 to 255")
    add("--mean", type=_numbers, metavar="X|R,G,B", help="one number, or one for each channel")
    add("--std", type=_numbers, metavar="X|R,G,B", help="the standard deviation, likewise")


def calibration_of(args: argparse.Namespace) -> Dataset | None:
    if args.calibration is not None:
        return Dataset(args.calibration, **_given(args, _STEPS))
    if getattr(args, "data", None) is None:
        _refuse(_given(args, _STEPS), "--data" if "data" in args else "--calibration")
    return None


def data_of(args: argparse.Namespace) -> Dataset | None:
    if args.data is not None:
        return Dataset(args.data, **_given(args, (*_STEPS, *_OF_DATA)))
    _refuse(_given(args, (*_OF_DATA, "scores", "reference")), "--data")
    return None


def _given(args: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _refuse(given: dict[str, Any], needed: str) -> None:
    for name in given:
        raise PimError(f"--{name} applies to the samples of {needed}, which is not given")


def _size(text: str) -> int | tuple[int, int]:
    if not (match := re.fullmatch("([0-9]{1,9})(?:[xX]([0-9]{1,9}))?", text)):
        raise argparse.ArgumentTypeError(f"expected N or HxW, such as 224x224, not {text!r}")
    return (int(match[1]), int(match[2])) if match[2] else int(match[1])


def _number(text: str) -> float:
    above, has_slash, below = text.partition("/")
    try:
        return float(above) / float(below) if has_slash else float(above)
    except (ValueError, ZeroDivisionError):
        problem = f"expected a number such as 0.5 or 1/255, not {text!r}"
        raise argparse.ArgumentTypeError(problem) from None


def _numbers(text: str) -> list[float]:
    return [_number(word) for word in text.split(",")]
