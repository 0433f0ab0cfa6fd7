"""Each opset's own meaning, whether a node is folded or not, and the narrow element types."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto

from pimdsl.errors import PimError, PimNote
from pimdsl.frontend import import_onnx
from tests.frontend.models import as_imported, assert_matches, model_of, node, one_op
from tests.frontend.opset_cases import changed_versions, opset_cases

CUBE = np.random.default_rng(0).permutation(24).reshape(2, 3, 4)
IMAGE = CUBE[None].astype(np.float32)


def folded(op_type, *constants, opset, outputs=("y",), **attributes):
    named = {f"c{place}": each for place, each in enumerate(constants)}
    return model_of([node(op_type, named, outputs, **attributes)], {}, named, opset=opset)


@pytest.mark.slow
def test_node_tests_in_the_versions_before_their_op_changed():
    """benchmarks/onnx_coverage.py runs all tests in all versions."""
    outcomes = [case.outcome() for case in opset_cases(changed_versions(), most_per_op=2)]
    assert len(outcomes) > 200 and outcomes.count(None) > 0.85 * len(outcomes)


@pytest.mark.parametrize(
    "model",
    [
        folded("Hardmax", IMAGE, opset=11),
        folded("Hardmax", IMAGE, opset=9, axis=0),
        folded("Hardmax", IMAGE, opset=12, axis=-2),
        folded("Hardmax", IMAGE, opset=13, axis=1),
        folded("Softmax", IMAGE.astype(np.float64), opset=11),
        folded("LogSoftmax", IMAGE.astype(np.float64), opset=11, axis=2),
        folded("Unsqueeze", CUBE, opset=11, axes=[2, 0]),
        folded("Unsqueeze", CUBE, opset=11, axes=[-2, -1]),
        folded("Squeeze", CUBE[None, :, None, :, :1], opset=11, axes=[2, 0]),
        folded("Squeeze", CUBE[None, :1], opset=11),
        folded("Slice", CUBE, [-100], [-200], [2], [-1], opset=13),
        folded("Pad", CUBE, [0, -1, 1, 0, 1, -2], opset=13),
        folded("RoiAlign", IMAGE, [[0.5, 0.5, 2.0, 1.5]], [0], opset=10),
        folded("GridSample", IMAGE, [[[[0.3, -0.2]]]], opset=16, mode="bicubic"),
        folded("Scatter", CUBE[0], [[2, 0, 1, 1]], [[7, 8, 9, 6]], opset=9),
        folded("GroupNormalization", IMAGE, [1.0, 2], [3.0, 4], opset=21, num_groups=1),
        folded(
            "MaxPool",
            IMAGE.astype(np.int8),
            opset=12,
            kernel_shape=[2, 2],
            strides=[2, 2],
            auto_pad="SAME_LOWER",
        ),
    ],
    ids=lambda model: f"{model.graph.node[0].op_type}-{model.opset_import[0].version}",
)
def test_folding(model):
    assert_matches(model, runs=[as_imported])


def test_the_indices_of_a_constant_max_pool_are_refused():
    with pytest.raises(PimError, match="Indices is not supported"):
        import_onnx(folded("MaxPool", IMAGE, opset=12, outputs="yi", kernel_shape=[2, 2]))


def test_bfloat16_weights_are_values():
    weights = {"w": np.array([1, -2, 3.5], ml_dtypes.bfloat16)}
    nodes = [node("Mul", ["x", "w"], ["y"])]
    model = model_of(nodes, {"x": [3]}, weights, dtype=TensorProto.BFLOAT16)
    with pytest.warns(PimNote, match="bfloat16"):
        assert as_imported(model, {"x": [2, 2, 2]})["y"].tolist() == [2, -4, 7]


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.int4])
def test_narrow_weights_are_values(dtype):
    weights = np.array([1, -2, 3], dtype)
    for model in (
        folded("DequantizeLinear", weights, 1.0, opset=21),
        folded("Cast", weights, opset=21, to=TensorProto.FLOAT),
    ):
        assert as_imported(model, {})["y"].tolist() == [1, -2, 3]


def test_int4_is_clamped():
    model = one_op("QuantizeLinear", [3], 1.0, np.zeros((), ml_dtypes.int4))
    assert as_imported(model, {"x": [-20, 3, 20]})["y"].tolist() == [-8, 3, 7]


def test_an_onnx_that_misreads_them_is_refused(monkeypatch):
    monkeypatch.setattr(onnx, "__version__", "1.18.0")
    with pytest.raises(PimError, match=r"onnx 1\.18\.0 misreads .* 'onnx>=1\.19'"):
        import_onnx(one_op("Relu", [1]))
