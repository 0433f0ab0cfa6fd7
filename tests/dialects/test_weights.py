"""`weight_tiles` names the elements that the views of a constant really hold."""

import numpy as np
import pytest

from pimdsl.dialects.spatial import VmmOp
from pimdsl.dialects.spatial.computes import ComputeOp
from pimdsl.dialects.weights import crossbars_used, weight_tiles
from pimdsl.ir.executions import Frame
from tests.dialects.examples import parse

BANK = np.arange(96).reshape(2, 6, 8)


def elements(tiles, execution):
    steps = np.moveaxis(np.indices(tiles.shape), 0, -1) @ tiles.strides[execution]
    return tiles.offsets[execution] + steps


@pytest.mark.parametrize(
    ("views", "expected"),
    [
        (
            """%m = tensor.extract_slice %w[%lane, 1, 0] [1, 3, 4] [1, 1, 2]
                : tensor<2x6x8xf32> to tensor<3x4xf32>""",
            lambda lane: BANK[lane, 1:4, ::2],
        ),
        (
            """%rows = tensor.collapse_shape %w [[0, 1], [2]]
                : tensor<2x6x8xf32> into tensor<12x8xf32>
            %m = tensor.extract_slice %rows[5, %lane] [3, 4] [1, 1]
                : tensor<12x8xf32> to tensor<3x4xf32>""",
            lambda lane: BANK.reshape(12, 8)[5:8, lane : lane + 4],
        ),
        (
            """%flat = tensor.collapse_shape %w [[0, 1, 2]] : tensor<2x6x8xf32> into tensor<96xf32>
            %part = tensor.extract_slice %flat[%lane] [12] [3] : tensor<96xf32> to tensor<12xf32>
            %m = tensor.expand_shape %part [[0, 1]] output_shape [3, 4]
                : tensor<12xf32> into tensor<3x4xf32>""",
            lambda lane: BANK.ravel()[lane::3][:12].reshape(3, 4),
        ),
    ],
)
def test_views_of_a_tensor(views, expected):
    module = parse(f"""
    func.func @main(%a: tensor<3xf32>) {{
      %c = pim.constant #pim.values<[1.0]> : tensor<2x6x8xf32>
      spat.scheduled_compute_batch %lane = 0 to 2 cores [0, 1]
          [%bank = %c : tensor<2x6x8xf32>] (%x = %a : tensor<3xf32>) {{
        spat.block_yield %bank : tensor<2x6x8xf32> to ^work
      ^work(%w: tensor<2x6x8xf32>):
        {views}
        %y = spat.vmm %x, %m : (tensor<3xf32>, tensor<3x4xf32>) -> tensor<4xf32>
        spat.block_yield
      }}
      func.return
    }}""")
    module.verify()
    frame = next(op for op in module.walk() if isinstance(op, ComputeOp)).frames()[1]
    matrix = next(op for op in module.walk() if isinstance(op, VmmOp)).matrix
    tiles = weight_tiles(frame, matrix)
    assert tiles.constant.name_hint == "c"
    for lane in range(2):
        np.testing.assert_array_equal(elements(tiles, lane), expected(lane))
    assert crossbars_used([(frame, matrix)] * 2, lanes=2, crossbar_columns=3) == [2, 2]


def test_views_of_a_buffer():
    cast = 'memref<6x4xf32, strided<[8, 1], offset: ?>, "crossbar">'
    module = parse(f"""
    func.func @main(%lane: index) {{
      %c = pim.constant #pim.values<[1.0]> : memref<96xf32, "crossbar">
      %t = memref.reinterpret_cast %c to offset: [%lane], sizes: [6, 4], strides: [8, 1]
          : memref<96xf32, "crossbar"> to {cast}
      %m = memref.subview %t[2, 0] [3, 4] [1, 1] : {cast} to {cast.replace("6x4", "3x4")}
      func.return
    }}""")
    block = module.body.block.first_op.body.block
    tiles = weight_tiles(Frame.of_lanes(block, block.args[0], 2), block.last_op.prev_op.result)
    np.testing.assert_array_equal(elements(tiles, 1), BANK[0, 2:5, 1:5])
