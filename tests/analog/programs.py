"""Programs that multiply by one matrix."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import pimdsl
from pimdsl.target.presets import RRAM144
from tests.assembler import integer_image


def matmul_integer(weights, vectors=1, **options):
    """Compiled from a one-node model."""
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "w"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.INT8, [vectors, len(weights)])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, None)],
        [numpy_helper.from_array(weights.astype(np.int8), "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    return pimdsl.compile(model, values="integer", **options)


def one_mvmul(weights, input_bits=8, weight_bits=8, result_bits=48, **fields):
    """Written by hand, so that no compiler shapes the matrix."""
    rows, columns = weights.shape
    text = f"""
        sldi r0 0; sldi r1 1024; sldi r2 0; sldi r3 2048; sldi r4 0; sldi r5 2048
        ld r2 r0 0 0 {rows * -(-input_bits // 8)}
        setbw {input_bits} {result_bits}; mvmul r3 r2 {weight_bits} 0 0
        st r4 r3 0 0 {columns * -(-result_bits // 8)}
    """
    chip = RRAM144.with_fields({"cores": 1, "weight_bits": weight_bits, **fields})
    sizes = {"x": rows, "y": columns, "x_bits": input_bits, "y_bits": result_bits}
    return pimdsl.Program(integer_image(text, chip=chip, matrices=[weights], memory=8192, **sizes))


def analog(program, inputs, seed=0, calibration=None, **fields):
    options = {"seed": seed, "chip_fields": fields, "calibration": calibration}
    return program.run({"x": inputs}, analog=True, **options)["y"]


def integers(seed, bits, *shape):
    return np.random.default_rng(seed).integers(-(2 ** (bits - 1)), 2 ** (bits - 1), shape)
