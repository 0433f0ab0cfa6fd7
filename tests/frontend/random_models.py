"""Seeded random graphs over all supported ops, in opsets old and new."""

from math import prod

import numpy as np

from tests.frontend.models import by_onnxruntime, model_of, node, random_inputs

_MOST_ELEMENTS = 3000


def random_model(seed, steps=4):
    """onnxruntime judges each step: one that it refuses, or that is ill-conditioned, is redrawn."""
    graph = _Graph(np.random.default_rng(seed))
    while steps:
        steps -= graph.try_step(graph.pick(*STEPS))
    return graph.model()


def random_chip(seed):
    """Options for `pimdsl.compile`, with crossbars small enough that most weights are tiled."""
    rng = np.random.default_rng([seed, 1])
    return {
        "crossbar_size": tuple(rng.choice([4, 8, 16, 32, 128], 2).tolist()),
        "crossbar_count": int(rng.choice([2, 3, 8, 64])),
        "local_memory": int(rng.choice([1 << 16, 1 << 20])),
        "objective": str(rng.choice(["latency", "throughput"])),
    }


class _Graph:
    def __init__(self, rng):
        self.rng, self.nodes, self.constants = rng, [], {}
        self.opset = self.pick(7, 9, 10, 11, 13, 18, 20, 21, 22)
        rank = self.pick(0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 4, 5)
        self.shape = self.ints(rank, 1, 7)
        if rank > 2:
            self.shape[0] = self.pick(1, 1, 1, 2)
        self.inputs, self.x = {"x": self.shape}, "x"
        self.earlier = {"x": self.shape}

    @property
    def rank(self):
        return len(self.shape)

    def model(self):
        outputs = list(dict.fromkeys([self.x, *list(self.earlier)[2:3]]))
        return model_of(self.nodes, self.inputs, self.constants, outputs=outputs, opset=self.opset)

    def try_step(self, step):
        before = list(self.nodes), dict(self.constants), dict(self.inputs), self.x
        try:
            self.x = step(self)
            model = self.model()
            result = by_onnxruntime(model, random_inputs(model))[self.x]
            usable = 0 < result.size <= _MOST_ELEMENTS and 0.01 < np.abs(result).max() < 1e3
        except Exception:  # A step that does not suit the shape fails in numpy or in onnxruntime.
            usable = False
        if usable:
            self.earlier[self.x] = self.shape = list(result.shape)
        else:
            self.nodes, self.constants, self.inputs, self.x = before
        return usable

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def ints(self, count, least, most):
        return self.rng.integers(least, most + 1, count).tolist()

    def axis(self):
        return self.ints(1, -self.rank * (self.opset >= 11), self.rank - 1)[0]

    def axes(self):
        return self.rng.permutation(self.rank)[: self.ints(1, 1, self.rank)[0]].tolist()

    def constant(self, values):
        self.constants[name := f"c{len(self.constants)}"] = values
        return name

    def floats(self, *shape):
        return self.constant(self.rng.standard_normal(shape, np.float32))

    def positives(self, *shape):
        return self.constant(self.rng.uniform(0.5, 2, shape).astype(np.float32))

    def operand(self, *shape):
        """A constant, a new input, or an earlier value."""
        if self.pick(True, False):
            return self.floats(*shape)
        fitting = [name for name, each in self.earlier.items() if each == list(shape)]
        if fitting:
            return self.pick(*fitting)
        self.inputs[name := f"x{len(self.inputs)}"] = shape
        return name

    def narrower(self, shape):
        """A shape that broadcasts to this one."""
        kept = [self.pick(1, size, size) for size in shape]
        return kept[self.pick(0, 0, *range(len(kept) + 1)) :]

    def op(self, op_type, *inputs, outputs=1, **attributes):
        names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(node(op_type, inputs, names, **attributes))
        return self.pick(*names)

    def listed(self, op_type, since, lists, **attributes):
        """An op whose lists of integers became inputs in opset `since`."""
        if self.opset < since:
            return self.op(op_type, self.x, **lists, **attributes)
        return self.op(op_type, self.x, *map(self.constant, lists.values()), **attributes)

    def window(self, kernel, dilate=True):
        count = len(kernel)
        attributes = {"strides": self.ints(count, 1, 3), "kernel_shape": kernel}
        if self.pick(True, False, False):
            attributes["strides"] = list(map(min, attributes["strides"], kernel))
            return attributes | {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
        if dilate:
            attributes["dilations"] = [self.pick(1, 1, 2) for _ in kernel]
        return attributes | {"pads": [self.ints(1, 0, size - 1)[0] for size in kernel * 2]}

    def groups(self):
        return self.pick(1, *(n for n in range(1, self.shape[1] + 1) if self.shape[1] % n == 0))


def conv(g):
    kernel, group, width = g.ints(g.rank - 2, 1, 3), g.groups(), g.pick(1, 2, 3)
    bias = g.pick([], [g.operand(group * width)])
    weight = g.floats(group * width, g.shape[1] // group, *kernel)
    return g.op("Conv", g.x, weight, *bias, group=group, **g.window(kernel))


def conv_transpose(g):
    kernel, group, width = g.ints(g.rank - 2, 1, 4), g.groups(), g.pick(1, 2, 3)
    window = g.window(kernel)
    if "pads" in window:
        window["output_padding"] = [g.ints(1, 0, stride - 1)[0] for stride in window["strides"]]
    bias = g.pick([], [g.operand(group * width)])
    weight = g.floats(g.shape[1], width, *kernel)
    return g.op("ConvTranspose", g.x, weight, *bias, group=group, **window)


def pool(g):
    kernel = [g.ints(1, 1, min(size, 4))[0] for size in g.shape[2:]]
    is_max = g.pick(True, False)
    window = g.window(kernel, g.opset >= (10 if is_max else 19) and min(g.shape[2:]) >= 7)
    if g.opset >= 10 and "pads" in window:
        window["ceil_mode"] = g.pick(0, 1)
    if is_max:
        return g.op("MaxPool", g.x, **window)
    ambiguous = window.get("ceil_mode") and 2 in window.get("dilations", ())
    return g.op("AveragePool", g.x, count_include_pad=g.pick(0, int(not ambiguous)), **window)


def gemm(g):
    flip_x, flip_w, width = g.pick(0, 1), g.pick(0, 1), g.pick(1, 3, 8)
    rows, depth = g.shape[::-1] if flip_x else g.shape
    weight = g.operand(width, depth) if flip_w else g.operand(depth, width)
    bias = g.operand(*g.narrower([rows, width]))
    scales = {"alpha": g.pick(1.0, 0.5), "beta": g.pick(1.0, -2.0)}
    return g.op("Gemm", g.x, weight, bias, transA=flip_x, transB=flip_w, **scales)


def matmul(g):
    batch = g.pick([], g.narrower(g.shape[:-2]), [2, *g.shape[:-2]])
    if g.pick(True, True, False):
        depth = g.shape[-1]
        return g.op("MatMul", g.x, g.operand(*g.pick([depth], *[[*batch, depth, 4]] * 3)))
    depth = g.shape[-2:][0]
    return g.op("MatMul", g.operand(*g.pick([depth], *[[*batch, 3, depth]] * 3)), g.x)


def binary(g):
    other = g.operand(*g.pick(g.shape, g.narrower(g.shape), [2, *g.narrower(g.shape)]))
    operands = g.pick((g.x, other), (other, g.x))
    return g.op(g.pick("Add", "Sub", "Mul", "Max", "Min", "Sum"), *operands)


def activation(g):
    plain = ("Relu", "Sigmoid", "Tanh", "Neg", "Abs", "Erf", "HardSigmoid", "HardSwish", "Dropout")
    return g.op(g.pick(*plain), g.x)


def parametric(g):
    match g.pick("LeakyRelu", "PRelu", "Gelu", "Clip", "Pow", "Div"):
        case "LeakyRelu":
            return g.op("LeakyRelu", g.x, alpha=g.pick(0.1, 0.0, -0.5, 2.0))
        case "PRelu":
            return g.op("PRelu", g.x, g.operand(*g.narrower(g.shape)))
        case "Gelu":
            return g.op("Gelu", g.x, approximate=g.pick("none", "tanh"))
        case "Clip":
            return g.listed("Clip", 11, {"min": g.pick(0.0, -0.7), "max": g.pick(6.0, 0.4)})
        case "Pow":
            shape = g.narrower(g.shape)
            exponents = np.reshape(g.ints(prod(shape), 0, 3), shape).astype(np.float32)
            return g.op("Pow", g.x, g.constant(exponents))
        case _:
            return g.op("Div", g.x, g.positives(*g.narrower(g.shape)))


def on_positives(g):
    x = g.op("Add", g.op("Sigmoid", g.x), g.constant(0.5))
    match g.pick("Pow", "Div", "unary"):
        case "Pow":
            return g.op("Pow", x, g.pick(g.floats(*g.narrower(g.shape)), g.constant(-2.0)))
        case "Div":
            return g.op("Div", g.x, x)
        case _:
            return g.op(g.pick("Sqrt", "Log", "Exp", "Reciprocal"), x)


def reduction(g):
    kind = g.pick("ReduceMean", "ReduceSum", "ReduceMax", "GlobalAveragePool", "GlobalMaxPool")
    if kind.startswith("Global"):
        return g.op(kind, g.x)
    since = 13 if kind == "ReduceSum" else 18
    return g.listed(kind, since, g.pick({}, *[{"axes": g.axes()}] * 3), keepdims=g.pick(0, 1))


def softmax(g):
    return g.op(g.pick("Softmax", "LogSoftmax"), g.x, axis=g.axis())


def normalization(g):
    channels = g.shape[1]
    match g.pick("Batch", "Batch", "Instance", "Layer", "LRN"):
        case "Batch":
            parameters = [g.floats(channels) for _ in range(3)]
            return g.op("BatchNormalization", g.x, *parameters, g.positives(channels))
        case "Instance":
            parameters = g.operand(channels), g.operand(channels)
            return g.op("InstanceNormalization", g.x, *parameters, epsilon=0.1)
        case "Layer":
            axis = g.axis()
            parameters = [g.operand(*g.shape[axis:]) for _ in range(g.pick(1, 2))]
            return g.op("LayerNormalization", g.x, *parameters, axis=axis, epsilon=0.1)
        case _:
            return g.op("LRN", g.x, size=g.pick(1, 3, 5), alpha=0.5, beta=g.pick(0.75, 0.5, 1.0))


def reshape(g):
    match g.pick("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Transpose"):
        case "Reshape":
            shape = g.pick([0, -1], [1, -1, *g.ints(2, 1, 4)], g.rng.permutation(g.shape).tolist())
            return g.op("Reshape", g.x, g.constant(np.array(shape, np.int64)))
        case "Flatten":
            return g.op("Flatten", g.x, axis=g.axis())
        case "Transpose":
            return g.op("Transpose", g.x, perm=g.rng.permutation(g.rank).tolist())
        case kind:
            return g.listed(kind, 13, {"axes": g.ints(1, 0, g.rank)})


def select(g):
    axis = g.axis()
    size = g.shape[axis]
    match g.pick("Slice", "Split", "Gather", "Concat"):
        case "Slice":
            axes = g.axes()
            lists = {"starts": g.ints(len(axes), -8, 4), "ends": g.ints(len(axes), -8, 9)}
            steps = {"steps": [g.pick(1, 1, 2, -1, -2) for _ in axes]} if g.opset >= 10 else {}
            return g.listed("Slice", 10, lists | {"axes": axes} | steps)
        case "Split":
            (first,) = g.ints(1, 1, size - 1)
            return g.listed("Split", 13, {"split": [first, size - first]}, axis=axis, outputs=2)
        case "Gather":
            indices = g.rng.integers(-size, size, g.pick((), (3,), (2, 2)))
            return g.op("Gather", g.x, g.constant(np.asarray(indices)), axis=axis)
        case _:
            other = list(g.shape)
            other[axis] = g.pick(size, 1, 3)
            return g.op("Concat", g.x, g.operand(*other), *g.pick([], [g.x]), axis=axis)


def grow(g):
    match g.pick("Pad", "Pad", "Tile", "Expand", "DepthToSpace", "SpaceToDepth"):
        case "Pad":
            mode = g.pick("constant", "constant", "edge", "reflect", *["wrap"] * (g.opset >= 19))
            crop = [-1] * (mode == "constant")
            pads = [g.pick(0, 0, 0, 1, 2, *crop) for _ in range(2 * g.rank)]
            return g.listed("Pad", 11, {"pads": pads, "value": g.pick(0.0, 1.5)}, mode=mode)
        case "Tile":
            return g.op("Tile", g.x, g.constant(g.ints(g.rank, 1, 2)))
        case "Expand":
            return g.op("Expand", g.x, g.constant([2, *(3 if n == 1 else 1 for n in g.shape)]))
        case "DepthToSpace":
            mode = {"mode": g.pick("DCR", "CRD")} if g.opset >= 11 else {}
            return g.op("DepthToSpace", g.x, blocksize=2, **mode)
        case _:
            return g.op("SpaceToDepth", g.x, blocksize=g.pick(2, 3))


def resize(g):
    _, _, _, _ = g.shape
    mode = g.pick("nearest", "linear", *["cubic"] * (g.opset >= 11))
    if g.opset < 11:
        scales = [1.0, 1.0, *g.pick([2.0, 1.5], [1.0, 3.0], [0.5, 0.75])]
        return g.listed("Resize" if g.opset == 10 else "Upsample", 9, {"scales": scales}, mode=mode)
    rules = ["half_pixel", "pytorch_half_pixel", "asymmetric"]
    rules += ["half_pixel_symmetric"] * (g.opset >= 19)
    nothing = g.constant(np.empty(0, np.float32))
    if g.pick(True, False):
        operands = [g.constant([1.0, 1.0, *(g.pick(0.6, 1.0, 1.7, 2.0) for _ in range(2))])]
    else:
        operands = [nothing, g.constant([*g.shape[:2], *g.ints(2, 2, 9)])]
        rules.append("align_corners")
    return g.op(
        "Resize",
        *(g.x, nothing, *operands),
        mode=mode,
        coordinate_transformation_mode=g.pick(*rules),
        nearest_mode=g.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        exclude_outside=g.pick(0, 1) * (mode == "cubic"),
    )


def quantize(g):
    """Only of an input: elsewhere a last bit may differ, and with it a whole step."""
    assert g.x == "x"
    axis = g.pick({}, {"axis": g.axis()}) if g.opset >= 13 else {}
    shape = [g.shape[axis["axis"]]] if axis else []
    scale = g.constant(g.rng.uniform(0.005, 0.1, shape).astype(np.float32))
    zero = g.constant(np.asarray(g.rng.integers(0, 100, shape), g.pick(np.int8, np.uint8)))
    integers = g.op("QuantizeLinear", g.x, scale, zero, **axis)
    return g.op("DequantizeLinear", integers, scale, zero, **axis)


STEPS = (
    *(conv, conv, conv_transpose, pool, pool, gemm, matmul, binary, binary, activation, parametric),
    *(on_positives, reduction, softmax, normalization, reshape, select, grow, resize, quantize),
)
