"""The ways to compute a convolution, a matrix product or a pool, by name.

A strategy estimates its mappings for the planner (`candidates`), and emits the one that was chosen
(`lower`). The built-in ones share these steps:

    partitions.py   the ways to cut a layer into tiles and parts
    the strategy    what one lane computes: patches.py, input_stationary.py, vector_windows.py
    estimates.py    adds the lane's transfers, for the time, memory and energy of the whole layer
    sums.py         emits the tree that adds up the parts

Another package adds one by naming a `Strategy` instance in the `pimdsl.conv_strategies` group of
entry points.
"""

from collections.abc import Mapping
from functools import cache
from types import MappingProxyType

from pimdsl.errors import PimError
from pimdsl.plugins import load_plugin, plugin_names
from pimdsl.strategies.candidates import Candidates, Context
from pimdsl.strategies.input_stationary import InputStationary
from pimdsl.strategies.layer import Geometry, Layer
from pimdsl.strategies.patches import Patches
from pimdsl.strategies.strategy import Strategy
from pimdsl.strategies.vector_windows import DEPTHWISE_ON_CROSSBARS, Depthwise, Pool

__all__ = ["Candidates", "Context", "Geometry", "Layer", "Strategy"]

ENTRY_POINTS = "pimdsl.conv_strategies"

POOL = Pool()
STREAMED_PATCH = Patches("streamed-patch", automatic=True)
STREAMED_WIDE = Patches("streamed-wide", automatic=True, free_pack=True)

_BUILT_IN = (
    STREAMED_PATCH,
    STREAMED_WIDE,
    InputStationary(),
    InputStationary("input-stationary-shared", shares_edges=True),
    Depthwise(),
    DEPTHWISE_ON_CROSSBARS,
    Patches("im2col", streamed=False),
    Patches("packed-im2col", streamed=False, packed=True),
    Patches("streamed-packed", packed=True),
    Patches("output-channel-tiled", splits_outputs=True),
    Patches("input-k-tiled", splits_inputs=True),
    Patches("tiled-2d", splits_outputs=True, splits_inputs=True),
)
_ALIASES = {"legacy": "im2col"}


@cache
def conv_strategies() -> Mapping[str, Strategy]:
    added = [load_plugin(ENTRY_POINTS, name, Strategy) for name in plugin_names(ENTRY_POINTS)]
    return MappingProxyType({strategy.name: strategy for strategy in (*_BUILT_IN, *added)})


def conv_strategy(name: str) -> Strategy:
    strategies = conv_strategies()
    if (found := strategies.get(_ALIASES.get(name, name))) is None:
        raise PimError(f"unknown convolution strategy {name!r}; use auto, {', '.join(strategies)}")
    return found
