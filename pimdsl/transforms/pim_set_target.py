"""Putting the chip and the options into a module."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pimdsl.arguments import require_list
from pimdsl.dialects.pim.cores import CoreBase
from pimdsl.dialects.pim.layers import QUANTIZATION
from pimdsl.dialects.pim.module import TARGET, Options, chip_of, options_of, set_chip, set_options
from pimdsl.dialects.spatial.computes import ComputeOp, ScheduledOp
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.errors import PimError
from pimdsl.sizes import parse_crossbar_size
from pimdsl.target.chip import Chip, full_key
from pimdsl.target.config import WRITE_COSTS
from pimdsl.target.notes import note_free_writes
from pimdsl.target.resolve import resolve_target
from pimdsl.target.settings import parse_settings


def set_target(
    module: ModuleOp,
    *,
    target: str | Path | Chip | None = None,
    cores: int | Literal["auto"] | None = None,
    crossbar_size: int | str | tuple[int, int] | None = None,
    crossbar_count: int | None = None,
    local_memory: int | None = None,
    activation_bits: int | None = None,
    weight_bits: int | None = None,
    chip_fields: Mapping[str, object] | None = None,
    **option_changes: Any,
) -> None:
    """Changes what is given. For the rest, the module keeps its own chip and options."""
    old_chip, old_options = chip_of(module), options_of(module)
    mapped = is_mapped(module)
    is_auto = cores == "auto"
    if is_auto:
        cores = old_chip.cores if mapped else None
    chip = resolve_target(
        old_chip if target is None else target,
        cores=cores,
        crossbar_size=None if crossbar_size is None else parse_crossbar_size(crossbar_size),
        crossbar_count=crossbar_count,
        local_memory=local_memory,
        fields=_with_widths(chip_fields, activation_bits=activation_bits, weight_bits=weight_bits),
    )
    cores_given = cores is not None or full_key("cores") in map(full_key, chip_fields or ())
    auto_cores = is_auto if (is_auto or cores_given) and not mapped else None
    if (rewrites := option_changes.get("rewrite_crossbars")) is not None:
        option_changes["rewrite_crossbars"] = bool(rewrites)
    options = old_options.overridden(auto_cores=auto_cores, **option_changes)
    if mapped and not any(isinstance(op, ScheduledOp | CoreBase) for op in module.walk()):
        # The scheduler has not run yet, and it can make phases of any weights.
        rewrites = old_options.rewrite_crossbars or options.rewrite_crossbars
        old_options = replace(old_options, placer=options.placer, rewrite_crossbars=rewrites)
    elif mapped and (old_options.placer, options.placer) == (Options.placer, "peft"):
        # Scripts for stored IR may name its placer `peft`, which was the default's first name.
        options = replace(options, placer=old_options.placer)
    if mapped:
        changed = list(replace(chip, name=old_chip.name).differences_from(old_chip))
        if not options.rewrite_crossbars:  # nothing was decided by those
            changed = [name for name in changed if name not in WRITE_COSTS]
        changed += [
            name for name, value in vars(options).items() if value != vars(old_options)[name]
        ]
        if changed:
            raise PimError(
                f"this IR is mapped onto its chip already, so {', '.join(changed[:3])} cannot "
                "change; compile from the onnx stage, or leave the option out"
            )
    if options.rewrite_crossbars and not mapped:
        note_free_writes(chip)
    set_chip(module, chip)
    set_options(module, options)


def _with_widths(given: Mapping[str, object] | None, **widths: int | None) -> Any:
    stated = {name: bits for name, bits in widths.items() if bits is not None}
    if not stated or not isinstance(given, Mapping | None):
        return given
    for name in stated.keys() & map(full_key, given or ()):
        raise PimError(f"{name} is given both by its own option and as a chip field; drop one")
    return {**(given or {}), **stated}


def is_mapped(module: ModuleOp) -> bool:
    """Whether the module holds decisions that were made for the chip that it names."""
    return TARGET in module.attributes and any(
        isinstance(op, ComputeOp | CoreBase)
        or (isinstance(op, PlanOp) and op.mapping is not None)
        or QUANTIZATION in op.attributes
        for op in module.walk()
    )


@dataclass(frozen=True)
class PimSetTargetPass(ModulePass):
    """Sets the chip and the mapping options of a module.

    What is left out stays as the module has it, or else at its default. A module that names its
    chip and is already mapped onto it takes no change, but for its placer until it is scheduled.

    - `target`: a preset, or the path of a pimsim-nn chip file in quotes.
    - `cores`: the number of cores, or `auto` for as many as the network needs.
    - `crossbar-size`: `N` or `ROWSxCOLUMNS`.
    - `crossbar-count`: crossbars in each core.
    - `local-memory`: bytes in each core.
    - `activation-bits`, `weight-bits`: the widths of the chip's numbers.
    - `values`: `ideal`, or `integer` for the program that such a chip would really run.
    - `set`: any other chip fields, as in `set="adc_count=8","pipeline_mode=false"`.
    - `objective`: `latency`, `throughput` or `energy`.
    - `effort`: the rounds in which the planner tries mappings on the scheduler.
    - `placer`: what places groups on cores: `min-contention`, `peft`, or another package's.
    - `conv-lowering`: the strategy of every convolution, or `auto`.
    - `conv-stream-chunk-positions`: the most positions in a chunk of patches.
    - `conv-im2col-max-elements`: the most elements in a chunk of patches.
    - `rewrite-crossbars`: whether the program may write crossbars while it runs.

    ```mlir
    func.func @main(%x: tensor<1x8xf32>) -> tensor<1x8xf32> {
      func.return %x : tensor<1x8xf32>
    }
    ```
    """

    name = "pim-set-target"

    target: str | None = None
    cores: int | Literal["auto"] | None = None
    crossbar_size: int | str | None = None
    crossbar_count: int | None = None
    local_memory: int | None = None
    objective: str | None = None
    placer: str | None = None
    conv_lowering: str | None = None
    conv_stream_chunk_positions: int | None = None
    conv_im2col_max_elements: int | None = None
    values: str | None = field(default=None, kw_only=True)
    activation_bits: int | None = field(default=None, kw_only=True)
    weight_bits: int | None = field(default=None, kw_only=True)
    rewrite_crossbars: bool | None = field(default=None, kw_only=True)
    effort: int | None = field(default=None, kw_only=True)
    set: tuple[str, ...] = field(default=(), kw_only=True)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        options = {each.name: getattr(self, each.name) for each in fields(PimSetTargetPass)}
        require_list("set", self.set, str, "a tuple such as ('adc_count=8',)")
        set_target(op, chip_fields=parse_settings(options.pop("set")), **options)
