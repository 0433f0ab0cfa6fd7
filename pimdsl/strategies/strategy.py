"""The interface of a convolution strategy."""

from abc import ABC, abstractmethod

from xdsl.ir import SSAValue

from pimdsl.strategies.candidates import Candidates, Context
from pimdsl.strategies.layer import Geometry, Layer


class Strategy(ABC):
    """One way to compute a window layer: what it would cost, and how to emit it."""

    name: str
    automatic: bool = True
    """Whether the cost model considers it, or only `--conv-lowering` selects it."""

    def refusal(self, geometry: Geometry, context: Context) -> str | None:
        """Why the strategy cannot apply to a layer, if it cannot."""
        return None

    @abstractmethod
    def candidates(self, geometry: Geometry, context: Context) -> Candidates:
        """The mappings worth considering. The planner drops those that exceed a core."""

    @abstractmethod
    def lower(self, layer: Layer) -> SSAValue:
        """Emits the layer as `layer.mapping` says, and gives its channels-last result."""
