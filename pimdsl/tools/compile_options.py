"""The options of every command that compiles."""

import argparse
from collections.abc import Callable
from typing import Any, Literal, cast

from pimdsl.compiler import CompileOptions
from pimdsl.dialects.pim.module import OBJECTIVES, VALUES, Options
from pimdsl.names import parse_names
from pimdsl.sizes import parse_crossbar_size, parse_input_shape
from pimdsl.target.presets import PRESETS
from pimdsl.tools.data_flags import add_calibration_flag, add_preparation_flags, calibration_of
from pimdsl.tools.flags import (
    Gather,
    add_constant_flag,
    add_set_flag,
    argument_type,
    positive,
    whole,
)


def core_count(text: str) -> int | Literal["auto"]:
    return "auto" if text == "auto" else positive(text)


def add_compile_options(
    parser: argparse.ArgumentParser, adapt: Callable[[Any], Any] = lambda add: add
) -> None:
    """`adapt` may wrap the function that adds each flag."""
    parser.add_argument("model", metavar="INPUT", help="an .onnx file, or .mlir at any stage")
    _add_chip_options(adapt(parser.add_argument_group("chip").add_argument))
    _add_value_options(adapt(parser.add_argument_group("values").add_argument))
    add_preparation_flags(parser)
    _add_model_options(adapt(parser.add_argument_group("ONNX input").add_argument))
    _add_mapping_options(adapt(parser.add_argument_group("mapping").add_argument))


def _add_chip_options(add: Any) -> None:
    add(
        "--target",
        metavar="NAME|FILE",
        help=f"a preset ({', '.join(PRESETS)}; the first is the default) or a chip file",
    )
    add("--cores", type=core_count, metavar="N|auto", help="auto: as many as the network needs")
    add(
        "--crossbar-size",
        type=argument_type(parse_crossbar_size),
        metavar="N|RxC",
        help="rows and columns",
    )
    add("--crossbar-count", type=positive, metavar="N", help="crossbars in each core")
    add("--local-memory", type=positive, metavar="BYTES", help="memory in each core")
    add("--activation-bits", type=positive, metavar="N", help="the width of an activation")
    add("--weight-bits", type=positive, metavar="N", help="the width of a weight")
    add_set_flag(add)


def _add_value_options(add: Any) -> None:
    add(
        "--values",
        choices=VALUES,
        help="ideal (the default) carries exact floats; integer is what the chip would really run",
    )
    add_calibration_flag(add, "samples from which the ranges of integer values are chosen")


def _add_model_options(add: Any) -> None:
    add(
        "--input-shape",
        dest="input_shapes",
        type=argument_type(parse_input_shape),
        action=Gather,
        metavar="NAME=1x3x224x224",
        help="the shape of an input; repeat it for each",
    )
    add_constant_flag(add, "fix an input")
    names = argument_type(parse_names)
    add("--inputs", type=names, metavar="A,B", help="start the graph at these tensors")
    add("--outputs", type=names, metavar="A,B", help="end the graph at these tensors")


def _add_mapping_options(add: Any) -> None:
    add("--objective", choices=OBJECTIVES, help=f"what to optimise (default: {Options.objective})")
    add(
        "--effort",
        type=whole,
        metavar="N",
        help="rounds of trying other mappings; each takes about two compiles (default: 0)",
    )
    add(
        "--placer",
        metavar="NAME",
        help=f"what places groups on cores; other packages add some (default: {Options.placer})",
    )
    add(
        "--conv-lowering",
        metavar="NAME",
        help="one strategy for every convolution, such as im2col, streamed-patch or "
        "input-stationary (default: auto, the cheapest for each)",
    )
    add(
        "--conv-stream-chunk-positions",
        type=positive,
        metavar="N",
        help=f"most positions in a patch chunk (default: {Options.conv_stream_chunk_positions})",
    )
    add(
        "--conv-im2col-max-elements",
        type=positive,
        metavar="N",
        help=f"most elements in a patch chunk (default: {Options.conv_im2col_max_elements})",
    )
    add(
        "--rewrite-crossbars",
        action="store_true",
        default=None,
        help="let the program write crossbars while it runs",
    )
    add(
        "--no-coalesce-memory",
        dest="coalesce_memory",
        action="store_false",
        help="give each buffer an address of its own",
    )
    add("--verify-each", action="store_true", help="verify the IR after every pass")


def compile_options(args: argparse.Namespace) -> CompileOptions:
    known = CompileOptions.__annotations__
    given = {key: value for key, value in vars(args).items() if key in known}
    return cast(CompileOptions, given | {"calibration": calibration_of(args)})
