"""Changing the width of integers, for which the chip has no instruction of its own."""

from xdsl.ir import Attribute, SSAValue

from pimdsl.building.emitter import Emitter
from pimdsl.dialects import spatial
from pimdsl.errors import PimError
from pimdsl.ir.elements import element_of, integer, range_of, width_of
from pimdsl.ir.shapes import size_of
from pimdsl.target.integers import MOST_BITS
from pimdsl.target.isa import REGISTER_BITS


def converted(emit: Emitter, vector: SSAValue, element: Attribute) -> SSAValue:
    """The same values as other integers, which must hold them."""
    if element_of(vector) == element:
        return vector
    if width_of(element) > MOST_BITS:
        raise PimError("it needs integers of more than 64 bits; give its operands fewer")
    narrower = integer(min(width_of(vector), width_of(element)))
    if width_of(narrower) <= REGISTER_BITS:
        # A clamp that changes nothing is the cheapest instruction with a width for its result.
        return emit(spatial.AtMostOp(vector, int(range_of(narrower)[1]), element))
    ones = emit.filled(1, size_of(vector), element=element_of(vector))
    return emit(spatial.VMulOp(vector, ones, element))
