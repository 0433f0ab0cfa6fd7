"""How many rounds of trials a network gets without `--effort`: as many as take a few seconds.

A clock would make the program depend on the machine, so a trial's time is reckoned from its size.
The unit is a strip, which takes about 0.1 ms to lower and to schedule.
"""

from pimdsl.analysis.loops import steps_of
from pimdsl.dialects.pim.constants import is_constant
from pimdsl.dialects.spatial.plans import PlanOp
from pimdsl.ir.shapes import size_of
from pimdsl.ir.syntax import Ints
from pimdsl.strategies.layer import WindowOp
from pimdsl.transforms.pim_merge_compute_nodes.rivals import idle_cores_are_free
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable, picked

TRIALS_IN_A_ROUND = 3

_FREE_STRIPS, _MOST_ROUNDS = 30_000, 4
_LEAST_LAYERS = 4
"""Fewer hardly hold each other up, which is what the forecast misjudges."""
_STRIPS_A_LAYER, _WEIGHTS_A_STRIP, _ELEMENTS_A_STRIP = 100, 5_000, 100
"""What takes equally long: a layer's IR, its weights, and the elements of one without a window."""


def free_rounds(table: CandidateTable, picks: Ints) -> int:
    layers = [actor.op for actor in table.actors if actor.op]
    if len(layers) < _LEAST_LAYERS:
        return 0
    # Energy follows from the calls, as forecast, unless idle cores leak and so make time count.
    if table.options.objective == "energy" and idle_cores_are_free(table.costs):
        return 0
    round_size = TRIALS_IN_A_ROUND * (picked(table.strips, picks).sum() + sum(map(_size, layers)))
    if table.options.objective != "throughput":
        return min(int(_FREE_STRIPS / round_size), _MOST_ROUNDS)
    # Its schedules take twice the tries. But with shared cores a period is so hard to forecast
    # that any network gets a round.
    shares_cores = picked(table.groups, picks).sum() > table.cores
    return min(max(int(_FREE_STRIPS / (2 * round_size)), int(shares_cores)), _MOST_ROUNDS)


def _size(op: PlanOp) -> float:
    """Of a layer, apart from the strips of its windows."""
    weights = sum(size_of(each) for each in op.operands if is_constant(each))
    elements = 0 if isinstance(op, WindowOp) else size_of(op.result) * steps_of(op.parent)
    return _STRIPS_A_LAYER + weights / _WEIGHTS_A_STRIP + elements / _ELEMENTS_A_STRIP
