"""Random uses of linalg ops, in the shorthand of `linalg_programs`."""

import numpy as np

from pimdsl.dialects.upstream.catalog import BINARY, NAMED, UNARY, takes_strides

ON_FLOATS = [
    name.removeprefix("linalg.")
    for name, entry in NAMED.items()
    if not entry.is_unsigned and name not in ("linalg.select", "linalg.fill")
]
_WITH_MAPS = {"contract": "bmk,kbn->nbm"} | {
    name: NAMED[f"linalg.{name}"].indexing
    for name in ("matmul", "batch_matmul", "batch_reduce_matmul")
}


def _shape(sizes):
    return "x".join(map(str, sizes))


def _type(sizes):
    return f"tensor<{''.join(f'{size}x' for size in sizes)}f32>"


def _maps(loops, operands):
    listed = (f"affine_map<({', '.join(loops)}) -> ({', '.join(each)})>" for each in operands)
    return f"indexing_maps = [{', '.join(listed)}]"


def _op(rng, head, inputs, output, attributes=()):
    """`inputs` are pairs of a name and a type."""
    attributes = [*attributes, *["note = 7 : i32"] * rng.integers(2)]
    names, types = (", ".join(each) for each in zip(*inputs, strict=True))
    return (
        f"%r{_shape(output)} = linalg.{head} {{{', '.join(attributes)}}} ins({names} : {types})"
        f" outs(%w{_shape(output)}) -> {_type(output)}"
    )


def _tensor(letter, sizes):
    return f"%{letter}{_shape(sizes)}", _type(sizes)


def random_op(rng, name):
    if name == "elementwise":
        return _elementwise(rng)
    entry = NAMED[f"linalg.{name}"]
    if entry.term is None:
        sizes = rng.integers(1, 4, 2)
        inputs = [_tensor("x", sizes), _tensor("w", sizes)][: 1 + (name in BINARY)]
        return _op(rng, name, inputs, sizes)
    first, second, *zero_points, output = (
        _WITH_MAPS.get(name, entry.indexing).replace("->", ",").split(",")
    )
    head, attributes = name, []
    if name == "contract" or (name in _WITH_MAPS and rng.integers(4)):
        loops = dict.fromkeys(sorted(first + second, key="bmnk".index))
        first, second = (each[:-2] + each[-2:][:: rng.choice([1, -1])] for each in (first, second))
        head += f" {_maps(loops, (first, second, output))}"
    if name in _WITH_MAPS and rng.integers(2):
        attributes.append("cast = #linalg.type_fn<cast_unsigned>")
    sizes = {letter: rng.integers(1, 4) for letter in first + second}
    taps = {letter: rng.integers(1, 3) for letter in entry.slides}
    steps = {key: [1] * len(taps) for key in ("strides", "dilations")}
    for key in steps:
        if takes_strides(f"linalg.{name}") and rng.integers(3):
            steps[key] = rng.integers(1, 3, len(taps)).tolist()
            attributes.append(f"{key} = dense<{steps[key]}> : tensor<{len(taps)}xi64>")
    image = {
        letter: (sizes[letter] - 1) * stride + (taps[letter] - 1) * dilation + rng.integers(1, 3)
        for letter, stride, dilation in zip(taps, *steps.values(), strict=True)
    }
    inputs = [
        _tensor("x", [(sizes | image)[letter] for letter in first]),
        _tensor(rng.choice(list("wwy")), [(sizes | taps)[letter] for letter in second]),
        *[("%one", "f32")] * len(zero_points),
    ]
    return _op(rng, head, inputs, [sizes[letter] for letter in output], attributes)


def _elementwise(rng):
    kind = rng.choice(["exp", "negf", "square", "tanh", "add", "sub", "div", "max_signed"])
    sizes = {"i": 2, "j": 3}
    operands = rng.choice(["ij", "ji", "j"], 1 if kind in UNARY else 2).tolist()
    inputs = [
        _tensor(letter, [sizes[loop] for loop in loops])
        for letter, loops in zip("xy", operands, strict=False)
    ]
    head = f"elementwise kind=#linalg.elementwise_kind<{kind}> {_maps('ij', [*operands, 'ij'])}"
    return _op(rng, head, inputs, [2, 3])


_BODIES = (
    "%t = arith.mulf %a, %b : f32 %z = arith.addf %c, %t : f32",
    "%t = arith.mulf %b, %a : f32 %z = arith.addf %t, %c : f32",
    "%z = arith.addf %c, %a : f32",
    "%z = arith.maximumf %a, %c : f32",
    "%z = arith.minimumf %c, %a : f32",
    "%t = arith.subf %a, %b : f32 %z = arith.maximumf %c, %t : f32",
)


def random_generic(rng):
    """A reduction with any indexing, on operands that may be constant, broadcast or padded."""
    sizes = dict(zip("ijklm", rng.integers(1, 4, 5).tolist(), strict=True))

    def some_loops(least):
        return rng.permutation(list(sizes))[: rng.integers(least, 5)].tolist()

    output, second = some_loops(0), some_loops(0)
    first = [loop for loop in sizes if loop not in output + second or rng.integers(2)]
    first = rng.permutation(first).tolist()
    shape = [sizes[loop] for loop in first]
    for axis, loop in enumerate(first):
        taps = [each for each in second if each not in output]
        if loop in output and taps and rng.integers(2):
            tap, (stride, dilation) = rng.choice(taps), rng.integers(1, 3, 2)
            first[axis] = f"{loop} * {stride} + {tap} * {dilation}"
            reach = (sizes[loop] - 1) * stride + (sizes[tap] - 1) * dilation
            shape[axis] = int(reach + rng.integers(1, 3))
    shapes = shape, [sizes[loop] for loop in second], [sizes[loop] for loop in output]
    lines = []
    names = [_operand(rng, *each, lines) for each in zip("abc", shapes, strict=True)]
    kinds = ", ".join('"parallel"' if loop in output else '"reduction"' for loop in sizes)
    types = list(map(_type, shapes))
    return f"""{" ".join(lines)}
        %r{_shape(shapes[2])} = linalg.generic
          {{{_maps(sizes, (first, second, output))}, iterator_types = [{kinds}]}}
          ins({names[0]}, {names[1]} : {types[0]}, {types[1]}) outs({names[2]} : {types[2]}) {{
        ^bb0(%a: f32, %b: f32, %c: f32): {rng.choice(_BODIES)} linalg.yield %z : f32
        }} -> {types[2]}"""


def _operand(rng, name, shape, lines):
    letter, kind = rng.choice(list("xxw" if name == "a" else "yww")), rng.integers(3)
    if not shape or kind == 0:
        return _tensor(letter, shape)[0]
    if kind == 1:
        axis = rng.integers(len(shape))
        source, source_type = _tensor(letter, shape[:axis] + shape[axis + 1 :])
        lines.append(
            f"%in_{name} = linalg.broadcast ins({source} : {source_type})"
            f" outs(%e{_shape(shape)} : {_type(shape)}) dimensions = [{axis}]"
        )
    else:
        low = [int(size > 2) * int(rng.integers(2)) for size in shape]
        high = [int(size > 3) for size in shape]
        source, source_type = _tensor(letter, np.subtract(shape, low) - high)
        indices = ", ".join(f"%i{axis}: index" for axis in range(len(shape)))
        lines.append(
            f"%in_{name} = tensor.pad {source} low{low} high{high} {{ ^bb0({indices}):"
            f" tensor.yield {rng.choice(['%zero', '%one'])} : f32 }}"
            f" : {source_type} to {_type(shape)}"
        )
    return f"%in_{name}"
