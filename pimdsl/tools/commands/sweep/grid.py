"""From lists of values on the command line to the points of a sweep."""

import argparse
import math
from collections.abc import Callable
from hashlib import sha256
from itertools import product
from typing import Any, NamedTuple

from pimdsl.constants import constant_arrays
from pimdsl.dialects.pim.module import chip_of
from pimdsl.errors import PimError
from pimdsl.reports.pareto import Goal
from pimdsl.reports.text import by
from pimdsl.strategies import conv_strategy
from pimdsl.target.resolve import resolve_target
from pimdsl.target.settings import parse_setting
from pimdsl.tools.commands.sweep.columns import chosen_goals
from pimdsl.tools.commands.sweep.data import with_data
from pimdsl.tools.commands.sweep.model import read_swept_model
from pimdsl.tools.commands.sweep.points import Model, Point, source_digest
from pimdsl.tools.compile_options import add_compile_options, compile_options
from pimdsl.tools.flags import argument_type
from pimdsl.transforms.pim_merge_compute_nodes.placers import require_placer

MOST_POINTS = 100_000

_LISTED = (
    *("target", "cores", "crossbar_size", "crossbar_count", "local_memory", "objective"),
    *("placer", "conv_lowering", "conv_stream_chunk_positions", "conv_im2col_max_elements"),
    *("values", "activation_bits", "weight_bits", "rewrite_crossbars", "effort"),
)
_SWITCH_WORDS = {"false": False, "true": True}


def add_grid_options(parser: argparse.ArgumentParser) -> None:
    add_compile_options(parser, _taking_lists)


def _taking_lists(add: Callable[..., Any]) -> Callable[..., None]:
    def add_flag(flag: str, **settings: Any) -> None:
        is_listed = flag.removeprefix("--").replace("-", "_") in _LISTED
        if is_listed and settings.get("action") == "store_true":
            settings["type"] = _list_of(_SWITCH_WORDS.get, tuple(_SWITCH_WORDS))
            settings |= {"action": "extend", "nargs": "?", "const": [True], "metavar": "false,true"}
        elif is_listed:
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


class Grid(NamedTuple):
    model: Model
    points: list[Point]
    goals: dict[str, Goal] | None
    """Those that `--pareto` chooses."""


def read_grid(args: argparse.Namespace) -> Grid:
    """What is wrong for every point is an error here, and not a row for each."""
    options: dict[str, Any] = dict(compile_options(args))
    options["constants"] = constant_arrays(args.constants)  # A worker may not see the files.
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
    has_calibration = options.pop("calibration") is not None
    source, module = read_swept_model(args.model, has_calibration, flags.get("values", ()), options)
    model, origin, measured = with_data(source, module, options["constants"], args)
    code, own_chip = source_digest(), chip_of(module)
    varying = tuple(name for name in axes if len(axes[name]) > 1)

    def point(values: dict[str, Any]) -> Point:
        own = options | {name: values[name] for name in flags}
        own["target"] = chips.get(values.get("target"))
        rules = values.get("rules", (own["target"] or own_chip).rules)
        late = {name: values[name] for name in sorted(fields) if _is_late(name, rules)}
        own["chip_fields"] = {name: values[name] for name in sorted(fields) if name not in late}
        program_key = sha256(repr((code, origin, sorted(own.items()))).encode()).hexdigest()
        key = sha256(repr((program_key, late)).encode()).hexdigest()
        shown = {name: by(x) if isinstance(x, tuple) else x for name, x in values.items()}
        return Point(key, shown, varying, own, program_key, late)

    points = [point(dict(zip(axes, each, strict=True))) for each in product(*axes.values())]
    settings = [each.settings for each in points]
    return Grid(model, points, args.pareto and chosen_goals(args.pareto, settings, measured))


def _is_late(field: str, rules: str) -> bool:
    """Whether the compiler gives the same program whatever this field is. It weighs any cost."""
    if field in ("adc_resolution", "analog.encoding"):
        return rules != "physical"
    return field.startswith("analog.")
