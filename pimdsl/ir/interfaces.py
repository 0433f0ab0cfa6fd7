"""What an op tells passes about itself, so that no pass lists types. A plug-in's op can, too."""

from typing import Any

from xdsl.ir import Operation

from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.executions import Frame
from pimdsl.target.costs import Amount, Costs


class HasCost(Operation):
    """An op that keeps a core busy. The scheduler asks it for how long."""

    def time(self, frame: Frame, costs: Costs) -> Amount:
        """The ns that it takes, as one number or as one for each execution in `frame`."""
        raise no_cost(self)


def no_cost(op: Operation) -> IRError:
    return IRError(op, "has no cost, so it cannot be scheduled; lower it, or give it a `time`")


class HasKernel(Operation):
    """An op whose one result depends on its operands alone. The interpreter asks it for that."""

    def kernel(self, *operands: Any) -> Any:
        """The result's elements, from numpy arrays.

        Integers may come as float64, with NaN for those that are undefined. The interpreter sees to
        exactness and to overflow.
        """
        raise IRError(self, "cannot be interpreted; give it a `kernel`")
