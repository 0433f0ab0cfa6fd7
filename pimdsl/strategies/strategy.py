"""The interface of a convolution strategy."""

from abc import ABC, abstractmethod

from xdsl.ir import SSAValue

from pimdsl.ir.elements import is_integer
from pimdsl.strategies.candidates import Candidates, Context
from pimdsl.strategies.layer import Geometry, Layer, WindowOp


class Strategy(ABC):
    """One way to compute a window layer: what it would cost, and how to emit it."""

    name: str
    automatic: bool = True
    """Whether the cost model considers it, or only `--conv-lowering` selects it."""
    takes_integers: bool = False
    """Whether it heeds a layer's element types and `padding`. If not, it gets only f32 layers."""

    def refusal(self, geometry: Geometry, context: Context) -> str | None:
        """Why the strategy cannot apply to a layer, if it cannot."""
        return None

    @abstractmethod
    def candidates(self, geometry: Geometry, context: Context) -> Candidates:
        """The mappings worth considering. The planner drops those that exceed a core."""

    @abstractmethod
    def lower(self, layer: Layer) -> SSAValue:
        """Emits the layer as `layer.mapping` says, and gives its channels-last result."""


def refusal_for(strategy: Strategy, op: WindowOp, context: Context) -> str | None:
    """Why a strategy cannot lower a plan, if it cannot."""
    if is_integer(op.result) and not strategy.takes_integers:
        return "it has no integer form; choose another strategy, or --values ideal"
    return strategy.refusal(Geometry.of(op), context)
