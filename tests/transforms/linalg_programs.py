"""Small linalg functions, in a shorthand.

`[2x3]` is a float32 tensor type. `%e2x3` is an empty tensor, `%w2x3` a random constant and `%x2x3`
or `%y2x3` an argument, each of that shape; as operands of `ins` and `outs` they need no types.
The result is `%r`.
"""

import re

import numpy as np

from pimdsl.dialects.pim.module import entry_function, ports_of
from pimdsl.ir_files.reading import parse_ir
from tests.transforms.mlir_runner import dense


def _sizes(name):
    return [int(size) for size in re.findall(r"\d+", name)]


def _type(name):
    return f"tensor<{''.join(f'{size}x' for size in _sizes(name))}f32>"


def program(body):
    module = parse_ir(program_text(body))
    module.verify()
    return module


def program_text(body):
    rng = np.random.default_rng(0)
    names = list(dict.fromkeys(re.findall(r"%[ewxy](?:\d[\dx]*)?\b", body)))
    definitions = {"e": lambda _: "tensor.empty()"} | {
        "w": lambda name: f"arith.constant {dense(rng.normal(size=_sizes(name)))}"
    }
    head = [f"{n} = {definitions[n[1]](n)} : {_type(n)}" for n in names if n[1] in definitions]
    arguments = [f"{name}: {_type(name)}" for name in names if name[1] in "xy"]
    body = re.sub(
        r"(ins|outs)\(([^:)]*)\)",
        lambda m: f"{m[1]}({m[2]} : {', '.join(map(_type, m[2].split(',')))})",
        body,
    )
    body = re.sub(r"(?<=[\s(])\[((?:\d+x)+\d*)\]", lambda m: _type(m[1]), body)
    (name,) = re.findall(r"(%r[\dx]*) =", body)
    return f"""func.func @main({", ".join(arguments)}) -> {_type(name)} {{
        {" ".join(head)}
        %zero = arith.constant 0.0 : f32
        %one = arith.constant 1.0 : f32
        %lowest = arith.constant 0xFF800000 : f32
        {body}
        func.return {name} : {_type(name)}
    }}"""


def random_inputs(module):
    rng, (ports, _) = np.random.default_rng(1), ports_of(entry_function(module))
    return {port.name: rng.normal(size=port.shape).astype(np.float32) for port in ports}


def named(op, ins, outs, result="r"):
    """The result is named after its shape, such as `%r2x3`."""
    return f"%{result}{outs[2:]} = linalg.{op} ins({ins}) outs({outs}) -> {_type(outs)}\n"


def window(op, ins, outs, strides=(1, 1), dilations=(1, 1)):
    steps = {"strides": strides, "dilations": dilations}
    attributes = ", ".join(f"{k} = dense<{list(v)}> : tensor<2xi64>" for k, v in steps.items())
    return named(f"{op} {{{attributes}}}", ins, outs)


def fill(value, shape):
    operands = f"ins({value} : f32) outs(%e{shape})"
    return f"%f{shape} = linalg.fill {operands} -> {_type(shape)}\n"


def pad(source, low, high, value):
    shape = "x".join(str(sum(sizes)) for sizes in zip(low, _sizes(source), high, strict=True))
    indices = ", ".join(f"%i{axis}: index" for axis in range(len(low)))
    return f"""%p{shape} = tensor.pad {source} low{low} high{high} {{
        ^bb0({indices}): tensor.yield {value} : f32
    }} : {_type(source)} to {_type(shape)}\n"""


def generic(indexing, ins, outs, body):
    """`indexing` is as in numpy's einsum, with 0 for a fixed index. The body yields `%z`."""
    operands = re.split(",|->", indexing)
    loops = sorted(set(indexing) - set(",->0"))
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(o)})>" for o in operands)
    kinds = ", ".join('"parallel"' if loop in operands[-1] else '"reduction"' for loop in loops)
    arguments = ", ".join(f"%{name}: f32" for name in "abcd"[: len(operands)])
    steps = " ".join(f"{step} : f32" for step in body.split(";"))
    return f"""%r{outs[2:]} = linalg.generic
        {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
        ins({ins}) outs({outs}) {{ ^bb0({arguments}): {steps} linalg.yield %z : f32
    }} -> {_type(outs)}\n"""


def reduce(op, source, init, axes):
    return f"""%r{init[2:]} = linalg.reduce ins({source}) outs({init}) dimensions = {axes}
        (%a: f32, %b: f32) {{ %z = arith.{op} %a, %b : f32 linalg.yield %z : f32 }}\n"""


def unary(body):
    return generic("ij->ij", "%x3x4", "%e3x4", body)


MULTIPLY_ADD = "%m = arith.mulf %a, %b; %z = arith.addf %c, %m"
BATCH_NORM = (
    "%s = arith.subf %a, %b; %v = math.exp %b; %n = math.rsqrt %v; %m = arith.mulf %s, %n;"
    "%t = arith.mulf %m, %b; %z = arith.addf %t, %v"
)

PROGRAMS = {
    "matmul": fill("%zero", "2x3") + named("matmul", "%x2x5, %w5x3", "%f2x3"),
    "matmul with bias": named("matmul", "%x1x5, %w5x3", "%w1x3"),
    "matmul onto a matrix": named("matmul", "%x2x5, %w5x3", "%w2x3"),
    "matmul onto an argument": named("matmul", "%x2x5, %w5x3", "%y2x3"),
    "matmul, constant first": fill("%one", "2x3") + named("matmul", "%w2x5, %x5x3", "%f2x3"),
    "matmul of arguments": named("matmul", "%x2x5, %y5x3", "%w2x3"),
    "matmul of constants": named("matmul", "%w2x5, %w5x3", "%x2x3"),
    "matmul of depth 1": named("matmul", "%x2x1, %w1x3", "%w2x3"),
    "transposed weight": "%t5x3 = linalg.transpose ins(%w3x5) outs(%e5x3) permutation = [1, 0]\n"
    + named("matmul", "%x1x5, %t5x3", "%w1x3"),
    "conv nchw": "%b1x4x3x2 = linalg.broadcast ins(%w4) outs(%e1x4x3x2) dimensions = [0, 2, 3]\n"
    + pad("%x1x3x5x4", [0, 0, 1, 0], [0, 0, 1, 1], "%zero")
    + window("conv_2d_nchw_fchw", "%p1x3x7x5, %w4x3x3x2", "%b1x4x3x2", (2, 1), (1, 3)),
    "conv padded with ones": pad("%x1x3x3x3", [0, 0, 1, 1], [0, 0, 0, 0], "%one")
    + window("conv_2d_nchw_fchw", "%p1x3x4x4, %w2x3x2x2", "%w1x2x3x3"),
    "conv of a corner": window("conv_2d_nchw_fchw", "%x2x3x6x6, %w4x3x2x2", "%y2x4x3x2"),
    "conv nhwc hwcf": pad("%x1x4x4x3", [0, 1, 0, 0], [0, 0, 2, 0], "%zero")
    + fill("%one", "1x4x4x5")
    + window("conv_2d_nhwc_hwcf", "%p1x5x6x3, %w2x3x3x5", "%f1x4x4x5"),
    "conv nhwc fhwc": window("conv_2d_nhwc_fhwc", "%x1x5x6x3, %w4x2x3x3", "%w1x2x4x4", (2, 1)),
    "conv ngchw fgchw": window("conv_2d_ngchw_fgchw", "%x1x2x3x4x5, %w4x2x3x2x2", "%w1x2x4x3x4"),
    "conv ngchw gfchw": window("conv_2d_ngchw_gfchw", "%x1x2x3x4x5, %w2x4x3x2x2", "%w1x2x4x3x4"),
    "conv nhwgc": "%b1x3x4x2x5 = linalg.broadcast ins(%w2x5) outs(%e1x3x4x2x5)"
    + "dimensions = [0, 1, 2]"
    + window("conv_2d_nhwgc_gfhwc", "%x1x4x5x2x3, %w2x5x2x2x3", "%b1x3x4x2x5"),
    "max pool": pad("%x1x3x5x5", [0, 0, 1, 1], [0, 0, 1, 1], "%lowest")
    + fill("%lowest", "1x3x3x3")
    + window("pooling_nchw_max", "%p1x3x7x7, %e3x2", "%f1x3x3x3", (2, 2)),
    "max pool from zero": fill("%zero", "1x3x2x2")
    + window("pooling_nchw_max", "%x1x3x4x4, %e2x2", "%f1x3x2x2", (2, 2)),
    **{op: named(op, "%x2x3, %y2x3", "%e2x3") for op in ("add", "sub", "mul", "max", "min")},
    "exp": named("exp", "%x2x3", "%e2x3"),
    "copy": named("copy", "%x2x3", "%e2x3"),
    "relu": fill("%zero", "2x3") + named("max", "%f2x3, %x2x3", "%e2x3"),
    "times one": fill("%one", "2x3") + named("mul", "%f2x3, %x2x3", "%e2x3"),
    "transpose": "%r4x2x3 = linalg.transpose ins(%x2x3x4) outs(%e4x2x3) permutation = [2, 0, 1]",
    "broadcast": "%r2x3x4 = linalg.broadcast ins(%x3) outs(%e2x3x4) dimensions = [0, 2]",
    "sum": reduce("addf", "%x2x3x4", "%w3", [0, 2]),
    "minimum": reduce("minimumf", "%x2x3x4", "%y2x4", [1]),
    "maximum of all": fill("%lowest", "") + reduce("maximumf", "%x2x3", "%f", [0, 1]),
    "sum of repeats": "%b3x4 = linalg.broadcast ins(%x3) outs(%e3x4) dimensions = [1]\n"
    + reduce("addf", "%b3x4", "%w3", [1]),
    "rank 0": named("add", "%x, %x", "%e", "s") + named("mul", "%s, %y", "%e"),
    "scaled by rank 0": generic("ij,->ji", "%x2x3, %y", "%e3x2", "%z = arith.mulf %a, %b"),
    "fixed index": generic("ij,0j->ij", "%x2x3, %y1x3", "%e2x3", "%z = arith.divf %a, %b"),
    "in place": generic("ij->ij", "%x2x3", "%y2x3", "%z = arith.subf %b, %a"),
    "batched product": generic("bik,bkj->bij", "%x2x3x4, %y2x4x5", "%w2x3x5", MULTIPLY_ADD),
    "batched weight": generic("bik,bkj->bij", "%x2x3x4, %w2x4x5", "%w2x3x5", MULTIPLY_ADD),
    "two depths": generic("kil,jlk->ji", "%x2x3x4, %w5x4x2", "%w5x3", MULTIPLY_ADD),
    "matrix times vector": generic("ik,k->i", "%w3x4, %x4", "%w3", MULTIPLY_ADD),
    "dot": generic("k,k->", "%x4, %y4", "%w", MULTIPLY_ADD),
    "sigmoid": unary(
        "%n = arith.negf %a; %p = math.exp %n; %s = arith.addf %p, %one; %z = arith.divf %one, %s"
    ),
    "clamp": unary(
        "%t = arith.cmpf ugt, %a, %zero; %p = arith.select %t, %a, %zero;"
        "%u = arith.cmpf olt, %one, %p; %z = arith.select %u, %one, %p"
    ),
    "functions": unary(
        "%p = math.absf %a; %q = math.rsqrt %p; %s = math.log %q; %t = math.erf %s;"
        "%u = math.tanh %t; %v = math.roundeven %a; %z = arith.addf %u, %v"
    ),
    "views": """%s2x3 = tensor.extract_slice %x3x2x6[1, 0, 1] [1, 2, 3] [1, 1, 2] : [3x2x6] to [2x3]
        %c = tensor.concat dim(0) %s2x3, %w1x3 : ([2x3], [1x3]) -> [3x3]
        %f9 = tensor.collapse_shape %c [[0, 1]] : [3x3] into [9x]\n"""
    + named("mul", "%f9, %w9", "%e9"),
    "diagonal": generic("ii->i", "%x3x3", "%e3", "%z = math.exp %a"),
    "filter from an argument": window("conv_2d_nchw_fchw", "%x1x2x3x4, %y3x2x2x2", "%w1x3x2x3"),
    "softmax": named("softmax dimension(0)", "%x3x4", "%e3x4"),
    "short reduce": "%r3 = linalg.reduce { arith.maximumf } ins(%x2x3) outs(%w3) dimensions = [0]",
    "short map": "%r2x3 = linalg.map { arith.subf } ins(%x2x3, %y2x3) outs(%e2x3)",
    "maximum by select": generic(
        "ij->i", "%x2x3", "%w2", "%t = arith.cmpf ogt, %b, %a; %z = arith.select %t, %b, %a"
    ),
    "leaky by select": unary(
        "%t = arith.cmpf olt, %a, %zero; %c = arith.constant 0.25; %m = arith.mulf %c, %a;"
        "%z = arith.select %t, %m, %a"
    ),
    "choices": unary(
        "%t = arith.cmpf ule, %a, %one; %f = math.floor %a; %u = arith.cmpf one, %f, %zero;"
        "%g = math.exp %a; %c = math.ceil %g; %s = arith.select %t, %c, %a;"
        "%z = arith.select %u, %s, %one"
    ),
    "a tensor of booleans": """%none = tensor.empty() : tensor<4xi1>
        %m = linalg.map ins(%x4) outs(%none : tensor<4xi1>) (%a: f32, %unused: i1) {
            %t = arith.cmpf ogt, %a, %zero : f32 %u = arith.cmpf olt, %a, %one : f32
            %b = arith.xori %t, %u : i1 linalg.yield %b : i1
        }
        %r4 = linalg.select ins(%m, %x4, %y4 : tensor<4xi1>, tensor<4xf32>, tensor<4xf32>)
            outs(%e4) -> tensor<4xf32>""",
    "powers": unary(
        "%c = arith.constant 3.0; %p = math.powf %a, %c; %q = math.powf %c, %a;"
        "%u = math.exp2 %a; %v = math.log1p %u; %z = math.fma %p, %q, %v"
    ),
    "casts of constants": unary(
        "%i = arith.constant -3 : i8 %u = arith.uitofp %i : i8 to f32"
        " %j = arith.constant 100 : i8 %k = arith.muli %j, %j : i8 %s = arith.sitofp %k : i8 to f32"
        " %d = arith.constant 0.1 : f64 %t = arith.truncf %d : f64 to f32"
        " %m = arith.mulf %a, %s; %n = arith.addf %m, %u; %z = arith.mulf %n, %t"
    ),
    "integer weights": """%q = arith.constant dense<[[1, -2], [3, -128]]> : tensor<2x2xi8>
        %r1x2 = linalg.matmul ins(%x1x2, %q : [1x2], tensor<2x2xi8>) outs(%w1x2) -> [1x2]""",
    "causal mask": unary(
        "%i = linalg.index 0 : index %j = linalg.index 1 : index"
        " %t = arith.cmpi ule, %j, %i : index %z = arith.select %t, %a, %one"
    ),
    "flip by extract": unary(
        "%i = linalg.index 0 : index %j = linalg.index 1 : index %c = arith.constant 3 : index"
        " %k = arith.subi %c, %j : index %v = tensor.extract %y3x4[%i, %k] : [3x4]"
        " %z = arith.addf %a, %v"
    ),
    "insert with gaps": fill("%one", "5x4")
    + "%r5x4 = tensor.insert_slice %x2x2 into %f5x4[1, 1] [2, 2] [2, 1] : [2x2] into [5x4]",
    "insert into an argument": "%r3x4 = tensor.insert_slice %x2 into %y3x4[1, 0] [1, 2] [1, 3]"
    + " : [2x] into [3x4]",
    "conv and batch norm": fill("%zero", "1x3x3x4")
    + named("conv_2d_nhwc_hwcf", "%x1x4x4x2, %w2x2x2x4", "%f1x3x3x4", "c")
    + generic("ijkl,l->ijkl", "%c1x3x3x4, %w4", "%e1x3x3x4", BATCH_NORM),
    "batch norm alone": generic("ij,j->ij", "%x2x4, %w4", "%e2x4", BATCH_NORM),
    "scale by position": named("matmul", "%x2x5, %w5x3", "%w2x3", "m")
    + named("mul", "%m2x3, %w2x3", "%e2x3"),
    "scale of a shared layer": fill("%zero", "1x3")
    + named("matmul", "%x1x5, %w5x3", "%f1x3", "m")
    + named("mul", "%m1x3, %w1x3", "%e1x3", "s")
    + named("add", "%m1x3, %s1x3", "%e1x3"),
    "mean pool": fill("%zero", "1x3x2x2")
    + named("pooling_nchw_sum", "%x1x3x3x3, %e2x2", "%f1x3x2x2", "s")
    + generic(
        "ijkl->ijkl", "%s1x3x2x2", "%e1x3x2x2", "%c = arith.constant 4.0; %z = arith.divf %a, %c"
    ),
    "grouped conv of a pad": pad("%x1x4x3x3", [0, 0, 1, 0], [0, 0, 0, 1], "%zero")
    + "%g1x2x2x4x4 = tensor.expand_shape %p1x4x4x4 [[0], [1, 2], [3], [4]]"
    + " output_shape [1, 2, 2, 4, 4] : [1x4x4x4] into [1x2x2x4x4]\n"
    + fill("%zero", "1x2x3x3x3")
    + named("conv_2d_ngchw_gfchw", "%g1x2x2x4x4, %w2x3x2x2x2", "%f1x2x3x3x3"),
}
