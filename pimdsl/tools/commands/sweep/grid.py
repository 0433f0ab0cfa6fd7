"""From lists of values on the command line to the points of a sweep."""

import argparse
import math
from collections.abc import Callable
from hashlib import sha256
from itertools import product
from typing import Any

from pimdsl.errors import PimError
from pimdsl.reports.text import by
from pimdsl.strategies import conv_strategy
from pimdsl.target.resolve import resolve_target
from pimdsl.target.settings import parse_setting
from pimdsl.tools.commands.sweep.model import read_swept_model
from pimdsl.tools.commands.sweep.points import Model, Point, source_digest
from pimdsl.tools.compile_options import add_compile_options, compile_options
from pimdsl.tools.flags import argument_type
from pimdsl.transforms.pim_merge_compute_nodes.placers import require_placer

MOST_POINTS = 100_000

_LISTED = (
    *("target", "cores", "crossbar_size", "crossbar_count", "local_memory", "objective"),
    *("placer", "conv_lowering", "conv_stream_chunk_positions", "conv_im2col_max_elements"),
    *("values", "activation_bits", "weight_bits"),
)


def add_grid_options(parser: argparse.ArgumentParser) -> None:
    add_compile_options(parser, _taking_lists)


def _taking_lists(add: Callable[..., Any]) -> Callable[..., None]:
    def add_flag(flag: str, **settings: Any) -> None:
        if flag.removeprefix("--").replace("-", "_") in _LISTED:
            choices = settings.pop("choices", ())
            settings["type"] = _list_of(settings.get("type", str), choices)
            settings["metavar"] = f"{settings.get('metavar') or '|'.join(choices)},..."
            settings["action"] = "extend"
        elif flag == "--set":
            settings |= {"type": argument_type(_field_values), "metavar": "KEY=V1,V2"}
        add(flag, **settings)

    return add_flag


def _list_of(parse: Callable[[str], Any], choices: tuple[str, ...]) -> Callable[[str], list[Any]]:
    def parse_list(text: str) -> list[Any]:
        for word in text.split(","):
            if not word or (choices and word not in choices):
                expected = " or ".join(choices) or "a value"
                raise argparse.ArgumentTypeError(f"expected {expected}, not {word!r}")
        return [parse(word) for word in text.split(",")]

    return parse_list


def _field_values(text: str) -> tuple[str, list[Any]]:
    name, _, words = text.partition("=")
    if not all(words.split(",")):
        raise PimError(f"expected KEY=V1,V2, such as adc_count=1,2, not {text!r}")
    keys, values = zip(*(parse_setting(f"{name}={word}") for word in words.split(",")), strict=True)
    return keys[0], list(values)


def read_grid(args: argparse.Namespace) -> tuple[Model, list[Point]]:
    """What is wrong for every point is an error here, and not a row for each."""
    options: dict[str, Any] = dict(compile_options(args))
    flags = {name: values for name in _LISTED if (values := options.pop(name))}
    fields: dict[str, list[Any]] = options.pop("chip_fields") or {}
    if twins := [name for name in fields if name in flags]:
        args.usage_error(f"--{twins[0].replace('_', '-')} and --set both give {twins[0]}")
    axes = {name: list(dict.fromkeys(values)) for name, values in (flags | fields).items()}
    if (count := math.prod(map(len, axes.values()))) > MOST_POINTS:
        args.usage_error(f"these lists make {count:,} points, and the limit is {MOST_POINTS:,}")
    for name in set(flags.get("conv_lowering", ())) - {"auto"}:
        conv_strategy(name)
    for name in flags.get("placer", ()):
        require_placer(name)
    chips = {target: resolve_target(target) for target in flags.get("target", ())}
    calibration = options.pop("calibration")
    model = read_swept_model(args.model, calibration, flags.get("values", ()), options)
    origin, code = _digest(model), source_digest()

    def point(values: dict[str, Any]) -> Point:
        own = options | {name: values[name] for name in flags}
        own["target"] = chips.get(values.get("target"))
        own["chip_fields"] = {name: values[name] for name in sorted(fields)}
        key = sha256(repr((code, origin, sorted(own.items()))).encode()).hexdigest()
        shown = {name: by(x) if isinstance(x, tuple) else x for name, x in values.items()}
        varying = [f"{name}={shown[name]}" for name in axes if len(axes[name]) > 1]
        return Point(key, " ".join(varying) or "the only point", shown, own)

    return model, [point(dict(zip(axes, each, strict=True))) for each in product(*axes.values())]


def _digest(model: Model) -> str:
    digest = sha256(model.source.encode() if isinstance(model.source, str) else model.source)
    for name, stack in (model.calibration or {}).items():
        digest.update(repr((name, stack.dtype, stack.shape)).encode() + stack.tobytes())
    return digest.hexdigest()
