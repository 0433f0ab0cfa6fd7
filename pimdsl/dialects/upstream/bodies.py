"""The bodies that the names of linalg ops stand for."""

from collections.abc import Callable, Sequence

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import AnyFloat, ContainerType, FloatAttr, IntegerType, i1
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from pimdsl.dialects.upstream.catalog import NAMED, Named
from pimdsl.ir.shapes import require

_Number = AnyFloat | IntegerType
_Maker = Callable[..., Operation]

_ON_FLOATS: dict[str, _Maker] = {
    "abs": math.AbsFOp,
    "ceil": math.CeilOp,
    "erf": math.ErfOp,
    "exp": math.ExpOp,
    "floor": math.FloorOp,
    "log": math.LogOp,
    "negf": arith.NegfOp,
    "round": math.RoundOp,
    "rsqrt": math.RsqrtOp,
    "sqrt": math.SqrtOp,
    "tanh": math.TanhOp,
    "add": arith.AddfOp,
    "sub": arith.SubfOp,
    "mul": arith.MulfOp,
    "div": arith.DivfOp,
    "max": arith.MaximumfOp,
    "min": arith.MinimumfOp,
    "powf": math.PowFOp,
}
_ON_INTEGERS: dict[str, _Maker] = {
    "add": arith.AddiOp,
    "sub": arith.SubiOp,
    "mul": arith.MuliOp,
    "div": arith.DivSIOp,
    "max": arith.MaxSIOp,
    "min": arith.MinSIOp,
}
_ON_UNSIGNED = _ON_INTEGERS | {"div": arith.DivUIOp, "max": arith.MaxUIOp, "min": arith.MinUIOp}
_ON_BOOLEANS: dict[str, _Maker] = {"add": arith.OrIOp, "mul": arith.AndIOp}


def element_types(operands: Sequence[SSAValue]) -> list[Attribute]:
    types = (operand.type for operand in operands)
    return [each.get_element_type() if isinstance(each, ContainerType) else each for each in types]


def named_body(named: Named, operands: Sequence[SSAValue]) -> Block:
    body = _Body(element_types(operands), named.is_unsigned)
    *inputs, so_far = body.block.args
    if named.term is None:
        result = body.apply(named.function, *inputs)
    else:
        result = body.apply(named.function, so_far, body.term(named.term, inputs))
    body.block.add_op(YieldOp(result))
    return body.block


def body_of(op: Operation) -> Block:
    """The body that an op has in MLIR."""
    block = op.regions[0].block
    # xDSL builds its max pool to compare with the window, whose values mean nothing.
    if op.name in NAMED and NAMED[op.name].term == "input" and block.args[1].uses:
        return named_body(NAMED[op.name], op.operands)
    return block


class _Body:
    def __init__(self, types: Sequence[Attribute], is_unsigned: bool):
        self.block, self._type, self._is_unsigned = Block(arg_types=types), types[-1], is_unsigned

    def _add(self, op: Operation) -> SSAValue:
        self.block.add_op(op)
        return op.results[0]

    def term(self, kind: str, inputs: Sequence[SSAValue]) -> SSAValue:
        count = 4 if kind == "quantized product" else 2
        require(len(inputs) == count, f"needs {count} inputs, not {len(inputs)}")
        if kind == "input":
            return self._cast(inputs[0])
        if kind == "product":
            return self.apply("mul", *map(self._cast, inputs))
        pairs = zip(inputs[:2], inputs[2:], strict=True)
        return self.apply("mul", *[self.apply("sub", *map(self._cast, pair)) for pair in pairs])

    def apply(self, function: str, *values: SSAValue) -> SSAValue:
        count = 3 if function == "select" else 2 if function in (*_ON_INTEGERS, "powf") else 1
        require(len(values) == count, f"needs {count} inputs, not {len(values)}")
        match function, self._type:
            case "cast", _:
                return self._cast(*values)
            case "select", _:
                return self._add(arith.SelectOp(*values))
            case "square", _:
                return self.apply("mul", *values, *values)
            case "reciprocal", kind if isinstance(kind, AnyFloat):
                return self.apply("div", self._add(arith.ConstantOp(FloatAttr(1.0, kind))), *values)
            case _, kind if isinstance(kind, AnyFloat):
                makers = _ON_FLOATS
            case _, kind if kind == i1:
                makers = _ON_BOOLEANS
            case _:
                makers = _ON_UNSIGNED if self._is_unsigned else _ON_INTEGERS
        require(function in makers, f"there is no {function} of {self._type}")
        return self._add(makers[function](*values))

    def _cast(self, value: SSAValue) -> SSAValue:
        """To the output's element type."""
        source, target, unsigned = value.type, self._type, self._is_unsigned
        if source == target:
            return value
        if not (isinstance(source, _Number) and isinstance(target, _Number)):
            raise VerifyException(f"cannot cast {source} to {target}")
        widens = target.bitwidth > source.bitwidth
        match isinstance(source, IntegerType), isinstance(target, IntegerType):
            case True, True:
                cast = (arith.ExtUIOp if unsigned else arith.ExtSIOp) if widens else arith.TruncIOp
            case True, False:
                cast = arith.UIToFPOp if unsigned else arith.SIToFPOp
            case False, True:
                cast = arith.FPToUIOp if unsigned else arith.FPToSIOp
            case _:
                cast = arith.ExtFOp if widens else arith.TruncFOp
        return self._add(cast.create(operands=[value], result_types=[target]))
