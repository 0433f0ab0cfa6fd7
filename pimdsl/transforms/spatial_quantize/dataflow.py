"""What the real network tells about each tensor before anything is quantised."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from xdsl.dialects import scf
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from pimdsl.analysis.loops import carried_by, layer_ops
from pimdsl.building.logic import function_of
from pimdsl.dialects import spatial as spat
from pimdsl.dialects.pim.constants import Values, constant_array, is_constant
from pimdsl.dialects.pim.module import options_of
from pimdsl.dialects.spatial import Function, Reduction
from pimdsl.dialects.spatial.plans import PlanOp, PointwisePlanOp
from pimdsl.ir.shapes import shape_of
from pimdsl.transforms.spatial_quantize.forms import Grid, Reals, compressed
from pimdsl.transforms.spatial_quantize.wholeness import ALWAYS_WHOLE, PICKING

OVER_MANY_DECADES = (Function.RECIP, Function.SQRT, Function.LOG)
"""Their inputs span too many orders of magnitude for the even steps of one table."""

_VIEWS = (spat.ReshapePlanOp, spat.TransposePlanOp, spat.MaterializeLayoutOp, spat.GatherPlanOp)

_COMPARING = (Function.MAX, Function.MIN, Function.SIGN)

_UNBOUNDED = np.array([-np.inf, np.inf])


def single_number(value: SSAValue) -> float | None:
    """The value of a constant whose elements are all the same."""
    array = constant_array(value)
    return None if array is None or (array != array.flat[0]).any() else float(array.flat[0])


def stated_grid(op: spat.QuantizePlanOp) -> Grid:
    rank = len(shape_of(op.result))
    scale, zero = (compressed(np.asarray(constant_array(each)), rank) for each in op.inputs[1:])
    return Grid.signed(scale, zero, *op.limits)


def _only_picks(op: Operation) -> bool:
    """Whether each element of its result is one of its input's, so that rounding may come first."""
    is_maximum = isinstance(op, spat.PoolPlanOp) and op.kind.data == Reduction.MAX
    return is_maximum or isinstance(op, PICKING)


def _takes_maximum(op: Operation) -> bool:
    if isinstance(op, spat.PoolPlanOp | spat.ReducePlanOp):
        return op.kind.data == Reduction.MAX
    return isinstance(op, spat.SoftmaxPlanOp)


class Dataflow:
    """The plans that need an integer form, and the tensors from which each is computed.

    Those need not be its operands. GELU is five plans, but one function of one tensor: its last
    plan becomes a table that reads that tensor, the curve's `root`, and the other four are skipped.
    """

    def __init__(self, function: FuncOp):
        ops = list(layer_ops(function.body.block))
        plans = [op for op in ops if isinstance(op, PlanOp)]
        self._roots: dict[SSAValue, SSAValue] = {}
        self._functions_of: defaultdict[SSAValue, list[PointwisePlanOp]] = defaultdict(list)
        self._curves: set[SSAValue] = set()
        for op in plans:
            self._find_root(op)
        self.users: defaultdict[SSAValue, list[Operation]] = defaultdict(list)
        for op in reversed(ops):
            if not op.results or any(map(self.users.get, op.results)):
                for value in self.sources(op):
                    self.users[value].append(op)
        self._feeding: set[SSAValue] = set()
        self._before_softmax: set[SSAValue] = set()
        self.before_index: set[SSAValue] = set()
        """The tensors from whose single elements an embedding's indices are computed."""
        self._rewrites = options_of(function).rewrite_crossbars
        self._grids: dict[SSAValue, Grid] = {}
        self._ranges: dict[SSAValue, tuple[float, float]] = {}
        for op in reversed(ops):
            for value in (*op.results, *(carried_by(op) if isinstance(op, scf.ForOp) else ())):
                self._look_ahead(value)
        for value in function.args:
            self._look_ahead(value)

    def _find_root(self, op: PlanOp) -> None:
        if not isinstance(op, PointwisePlanOp) or op.function in (None, *ALWAYS_WHOLE):
            return
        variables = [value for value in op.inputs if single_number(value) is None]
        roots = {self._roots.get(value, value) for value in variables}
        if len(roots) != 1 or is_constant(root := roots.pop()):
            return
        if shape_of(root) == shape_of(op.result):
            self._roots[op.result] = root
            self._functions_of[root].append(op)
            assert op.function is not None
            needs_table = not (op.function.takes_integers or op.function in OVER_MANY_DECADES)
            if needs_table or self._curves.intersection(variables):
                self._curves.add(op.result)

    def is_curve(self, value: SSAValue) -> bool:
        return value in self._curves

    def sources(self, op: Operation) -> Sequence[SSAValue]:
        if op.results and self.is_curve(op.results[0]):
            return [self._roots[op.results[0]]]
        if self.is_inverse_root(op):
            assert isinstance(root := op.operands[0].owner, Operation)
            return root.operands
        return [value for value in op.operands if not is_constant(value)]

    @staticmethod
    def is_inverse_root(op: Operation) -> bool:
        """Whether it is 1 / sqrt(x), which is one step."""
        return _is(op, Function.RECIP) and _is(op.operands[0].owner, Function.SQRT)

    def is_comparison(self, op: Operation) -> bool:
        """Whether it is a difference whose sign is taken."""
        users = self.users[op.results[0]] if _is(op, Function.SUB) else []
        return any(_is(user, Function.SIGN) for user in users)

    def is_compared(self, value: SSAValue) -> bool:
        """Whether it enters a maximum, a minimum or a comparison, perhaps moved or added to."""
        waiting, seen = [value], {value}
        while waiting:
            for user in self.users[waiting.pop()]:
                if _takes_maximum(user) or function_of(user) in _COMPARING:
                    return True
                is_sum = function_of(user) in (Function.ADD, Function.SUB)
                if (is_sum or isinstance(user, PICKING)) and user.results[0] not in seen:
                    waiting.append(user.results[0])
                    seen.add(user.results[0])
        return False

    def curve_at(self, value: SSAValue, points: Reals) -> Reals:
        """A curve's values, where its root has these."""
        root = self._roots[value]
        known = {root: points}
        for op in self._functions_of[root]:
            if value not in known:
                known[op.result] = op.kernel(*(known.get(x, single_number(x)) for x in op.inputs))
        return known[value]

    def feeds_crossbars(self, value: SSAValue) -> bool:
        """Whether a layer that takes only activations reads it, perhaps after a rearrangement."""
        return value in self._feeding

    def only_feeds_crossbars(self, value: SSAValue) -> bool:
        return all(map(self._leads_to_crossbars, self.users[value]))

    def matrices_after(self, value: SSAValue) -> list[Values]:
        """The weights that multiply its last axis; none if it reaches crossbars in another way."""
        matrices: list[Values] = []
        for user in filter(self._leads_to_crossbars, self.users[value]):
            later = []
            if isinstance(user, spat.GemmPlanOp):
                later = [each for each in [constant_array(user.weight)] if each is not None]
            elif isinstance(user, spat.ReshapePlanOp):
                keeps_axis = shape_of(user.result)[-1] == shape_of(value)[-1]
                later = self.matrices_after(user.result) if keeps_axis else []
            if not later:
                return []
            matrices += later
        return matrices

    def only_feeds_softmax(self, value: SSAValue) -> bool:
        """Perhaps after it is reshaped, or after more is added to it."""
        return value in self._before_softmax

    def is_written(self, value: SSAValue) -> bool:
        """Whether it, or views of it, serve only as matrices that may be written to crossbars."""
        users = self.users[value]
        return bool(self._rewrites and users) and all(
            self.is_written(user.result)
            if isinstance(user, _VIEWS)
            else isinstance(user, spat.MatMulPlanOp) and user.lhs is not value
            for user in users
        )

    def stated_grid_of(self, value: SSAValue) -> Grid | None:
        """The grid on which the model itself puts a tensor, before all that computes on it."""
        return self._grids.get(value)

    def stated_range_of(self, value: SSAValue) -> tuple[float, float] | None:
        """Beyond this the model clamps a tensor anyway: for `quantize(2 * x - 1)`, x's range."""
        return self._ranges.get(value)

    def _look_ahead(self, value: SSAValue) -> None:
        """Answers those questions from a tensor's users, whose own results have their answers."""
        if not (users := self.users[value]):
            return
        if any(map(self._leads_to_crossbars, users)):
            self._feeding.add(value)
        if any(self._leads_to_index(user, value) for user in users):
            self.before_index.add(value)
        if any(self.is_curve(result) for user in users for result in user.results):
            return  # A curve's last plan, such as the Relu of relu(sin(x)), is not applied to x.
        if len(users) == 1 and self._leads_to_softmax(users[0]):
            self._before_softmax.add(value)
        first, *others = map(self._grid_at, users)
        if first is not None and all(grid is not None and grid.is_same(first) for grid in others):
            self._grids[value] = first
        ends = np.concatenate([self._ends_at(op, value).ravel() for op in users])
        if np.isfinite(ends).all():
            self._ranges[value] = float(ends.min()), float(ends.max())

    def _leads_to_crossbars(self, user: Operation) -> bool:
        if _only_picks(user):
            return self.feeds_crossbars(user.results[0])
        return isinstance(user, spat.Conv2DPlanOp | spat.GemmPlanOp | spat.PoolPlanOp)

    def _leads_to_index(self, user: Operation, value: SSAValue) -> bool:
        if isinstance(user, spat.EmbeddingPlanOp) and user.indices is value:
            return True
        return isinstance(user, (PointwisePlanOp, *PICKING)) and user.result in self.before_index

    def _leads_to_softmax(self, user: Operation) -> bool:
        if isinstance(user, spat.ReshapePlanOp) or _is(user, Function.ADD):
            return self.only_feeds_softmax(user.results[0])
        return isinstance(user, spat.SoftmaxPlanOp)

    def _grid_at(self, user: Operation) -> Grid | None:
        if isinstance(user, spat.QuantizePlanOp):
            return stated_grid(user)
        if _only_picks(user) or _is(user, Function.RELU):
            later = self.stated_grid_of(user.results[0])
            return later if later and later.is_uniform else None
        return None

    def _ends_at(self, user: Operation, value: SSAValue) -> Reals:
        """The values of `value` at which a quantiser, in `user` or after it, starts to clamp."""
        if isinstance(user, spat.QuantizePlanOp):
            grid = stated_grid(user)
            return np.array([grid.real(grid.low - 1), grid.real(grid.high + 1)])
        if not user.results or (later := self.stated_range_of(user.results[0])) is None:
            return _UNBOUNDED
        if _only_picks(user):
            return np.array(later)
        if not isinstance(user, PointwisePlanOp) or len(user.inputs) != 2:
            return _UNBOUNDED
        is_first = user.inputs[0] is value
        if (constant := constant_array(user.inputs[is_first])) is None:
            return _UNBOUNDED
        ends, numbers = np.array(later)[:, None], constant.ravel()
        match user.function:
            case Function.ADD:
                return ends - numbers
            case Function.SUB:
                return ends + numbers if is_first else numbers - ends
            case Function.MUL:
                return ends / numbers
            case _:
                return _UNBOUNDED


def _is(op: object, function: Function) -> bool:
    return isinstance(op, PointwisePlanOp) and op.function == function
