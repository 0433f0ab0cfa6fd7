"""Data passing between scheduled computes, which share no SSA values.

In the examples, `%a` is a value of the type shown, and `%i` is an index.
"""

from collections.abc import Sequence

from numpy.typing import ArrayLike
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    IndexType,
    StringAttr,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
    var_operand_def,
)

from pimdsl.dialects.pim.constants import require_table, table_attr
from pimdsl.dialects.spatial.compute_base import compute_around
from pimdsl.ir.elements import TENSOR
from pimdsl.ir.shapes import require, shape_of

EXCHANGE_COLUMNS = (
    "id",
    "producer_core",
    "producer_lane",
    "consumer_core",
    "consumer_lane",
    "offset",
    "elements",
)
"""`offset` is where the data starts in the box that the producer's lane wrote."""


class CommunicationOp(IRDLOperation):
    def verify_(self) -> None:
        compute = compute_around(self)
        require(compute and compute.SCHEDULED, "must be inside a scheduled compute")


class ArrivalOp(CommunicationOp):
    """Gives data from another core, with a size for each dynamic axis."""

    dynamic_sizes = var_operand_def(IndexType)
    result = result_def(TENSOR)

    def verify_(self) -> None:
        super().verify_()
        dynamic = shape_of(self.result).count(DYNAMIC_INDEX)
        require(len(self.dynamic_sizes) == dynamic, f"needs {dynamic} sizes for its result")


@irdl_op_definition
class DeferredSourceOp(CommunicationOp):
    """The producer's side of an exchange: hands over the data that is owed under an id.

    ```mlir
    spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) {
      %id = arith.constant 0 : index
      spat.deferred_source %x as %id : tensor<8xf32>
      spat.yield
    }
    %r = spat.scheduled_compute cores [1] -> tensor<8xf32> {
      %id = arith.constant 0 : index
      %x = spat.deferred_communication %id : tensor<8xf32>
      spat.yield %x : tensor<8xf32>
    }
    ```
    """

    name = "spat.deferred_source"

    data = operand_def(TENSOR)
    exchange = operand_def(IndexType)

    assembly_format = "$data `as` $exchange attr-dict `:` type($data)"

    def __init__(self, data: SSAValue, exchange: SSAValue):
        Operation.__init__(self, operands=[data, exchange])


@irdl_op_definition
class DeferredCommunicationOp(ArrivalOp):
    """Data owed by another task: what a `deferred_source` hands over under the same id.

    Ids give all exchanges one global order. An id that comes up again, in a loop, stands for
    further chunks of the same exchange. The optional table has a row for each exchange: its id, the
    producer's core and lane, the consumer's core and lane, its offset in the producer's box, and
    its number of elements.

    ```mlir
    %id = arith.constant 0 : index
    spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) {
      spat.deferred_source %x as %id : tensor<8xf32>
      spat.yield
    }
    %r = spat.scheduled_compute cores [1] -> tensor<8xf32> {
      %x = spat.deferred_communication %id {producer = "conv1"} : tensor<8xf32>
      spat.yield %x : tensor<8xf32>
    }
    ```
    """

    name = "spat.deferred_communication"

    exchange = operand_def(IndexType)
    producer = opt_prop_def(StringAttr | BytesAttr)
    table = opt_prop_def(DenseIntOrFPElementsAttr)

    irdl_options = (ParsePropInAttrDict(),)

    assembly_format = "$exchange (`sizes` $dynamic_sizes^)? attr-dict `:` type($result)"

    def __init__(
        self,
        exchange: SSAValue,
        result_type: Attribute,
        dynamic_sizes: Sequence[SSAValue] = (),
        producer: str | None = None,
        table: ArrayLike | None = None,
    ):
        Operation.__init__(self, operands=[exchange, *dynamic_sizes], result_types=[result_type])
        if producer is not None:
            self.producer = StringAttr(producer)
        if table is not None:
            self.table = table_attr(table)

    def verify_(self) -> None:
        super().verify_()
        if self.table is not None:
            require_table(self.table, len(EXCHANGE_COLUMNS))


@irdl_op_definition
class ChannelSendOp(CommunicationOp):
    """Sends to a peer core, and blocks until that core receives.

    ```mlir
    spat.scheduled_compute cores [0] (%x = %a : tensor<8xf32>) {
      %peer = arith.constant 1 : index
      spat.channel_send %x to %peer : tensor<8xf32>
      spat.yield
    }
    ```
    """

    name = "spat.channel_send"

    data = operand_def(TENSOR)
    peer = operand_def(IndexType)

    assembly_format = "$data `to` $peer attr-dict `:` type($data)"

    def __init__(self, data: SSAValue, peer: SSAValue):
        Operation.__init__(self, operands=[data, peer])


@irdl_op_definition
class ChannelReceiveOp(ArrivalOp):
    """Receives from a peer core, and blocks until that core sends.

    ```mlir
    %r = spat.scheduled_compute cores [1] -> tensor<8xf32> {
      %peer = arith.constant 0 : index
      %x = spat.channel_receive from %peer : tensor<8xf32>
      spat.yield %x : tensor<8xf32>
    }
    ```
    """

    name = "spat.channel_receive"

    peer = operand_def(IndexType)

    assembly_format = "`from` $peer (`sizes` $dynamic_sizes^)? attr-dict `:` type($result)"

    def __init__(
        self, peer: SSAValue, result_type: Attribute, dynamic_sizes: Sequence[SSAValue] = ()
    ):
        Operation.__init__(self, operands=[peer, *dynamic_sizes], result_types=[result_type])
