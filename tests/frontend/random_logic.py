"""Seeded random graphs on integers, booleans and eighths, whose results need no tolerance."""

import numpy as np
from onnx import helper

from tests.frontend.models import by_onnxruntime, model_of, node

INTEGERS = "int8", "uint8", "int16", "uint16", "int32", "int64"
SHAPES = (3, 4), (3, 4), (3, 1), (4,), ()
_COMPARISONS = "Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"
_LARGEST = 1 << 16


def random_logic(seed, steps=6):
    """A model and its inputs. A step that onnxruntime lacks, or that grows too far, is redrawn."""
    graph = _Graph(np.random.default_rng(seed))
    while len(graph.outputs) < steps:
        graph.try_step()
    return graph.model(), graph.feeds()


def _code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class _Graph:
    def __init__(self, rng):
        self.rng, self.nodes, self.constants, self.outputs = rng, [], {}, []
        dtypes = self.pick(*INTEGERS), self.pick(*INTEGERS), "bool"
        self.inputs = {f"x{n}": self.array(dtype, SHAPES[n + 1]) for n, dtype in enumerate(dtypes)}
        self.values = dict(self.inputs)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def array(self, dtype, shape):
        if dtype == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        numbers = self.rng.integers(-(reach := self.pick(3, 12, 200)), reach, shape)
        numbers = np.abs(numbers) if dtype == "uint16" else numbers
        return np.asarray(numbers / 8 if dtype == "float32" else numbers).astype(dtype)

    def feeds(self):
        read = {name for each in self.nodes for name in each.input}
        return {name: array for name, array in self.inputs.items() if name in read}

    def model(self):
        model = model_of(self.nodes, {}, self.constants, outputs=self.outputs)
        for name, array in self.feeds().items():
            model.graph.input.append(
                helper.make_tensor_value_info(name, _code(array.dtype), array.shape)
            )
        return model

    def constant(self, array):
        self.constants[name := f"c{len(self.constants)}"] = np.asarray(array)
        return name

    def operand(self, dtype):
        fitting = [name for name, each in self.values.items() if each.dtype == dtype]
        if fitting and self.pick(True, True, False):
            return self.pick(*fitting)
        return self.constant(self.array(dtype, self.pick(*SHAPES)))

    def op(self, op_type, *inputs, **attributes):
        self.nodes.append(node(op_type, inputs, [name := f"t{len(self.nodes)}"], **attributes))
        return name

    def try_step(self):
        before = list(self.nodes), dict(self.constants), list(self.outputs)
        x = self.pick(*self.values, *list(self.values)[-2:] * 2)
        self.outputs.append(name := self.step(x, self.values[x].dtype.name))
        try:
            result = by_onnxruntime(self.model(), self.feeds())[name]
        except Exception:  # It raises a class of its own for each fault.
            result = None
        if result is not None and np.abs(result.astype(float)).max() < _LARGEST:
            self.values[name] = result
        else:
            self.nodes, self.constants, self.outputs = before

    def step(self, x, dtype):
        other, axis = self.operand(dtype), self.pick(0, -1)
        pair = self.pick((x, other), (other, x))
        match self.pick("pair", "pair", "compare", "where", "cast", "one", "search", "move"):
            case "pair" if dtype == "bool":
                return self.op(self.pick("And", "Or", "Xor"), *pair)
            case "pair" if dtype != "float32" and self.pick(True, False, False):
                divisor = self.constant(np.array(self.pick(2, 3, 7, 100, -5)).astype(dtype))
                return self.op(self.pick("Div", "Mod"), x, divisor)
            case "pair":
                return self.op(self.pick("Add", "Sub", "Mul", "Max", "Min"), *pair)
            case "compare":
                return self.op(self.pick(*_COMPARISONS), *pair)
            case "where":
                return self.op("Where", self.operand("bool"), *pair)
            case "cast" if dtype != "float32" and self.pick(True, False):
                real = self.op("Cast", x, to=_code("float32"))
                return self.op("Mul", real, self.constant(np.float32(self.pick(0.5, -0.25))))
            case "cast":
                targets = ("int32", "int64") if dtype == "float32" else INTEGERS
                return self.op("Cast", x, to=_code(self.pick("bool", *targets)))
            case "one":
                return self.op(self.pick("Not", "Neg", "Abs", "Sign", "Floor", "Ceil", "Round"), x)
            case "search":
                last = self.pick(0, 1)
                return self.op(self.pick("ArgMax", "ArgMin"), x, axis=axis, select_last_index=last)
            case _:
                return self.pick(
                    lambda: self.op("Concat", *pair, axis=axis),
                    lambda: self.op("ReduceMax", x, self.constant([axis])),
                    lambda: self.op("Transpose", x),
                )()
