"""Random tensor programs, as IR and as numpy. They use few shapes, so that values meet often."""

from contextlib import contextmanager
from math import prod

import numpy as np

from tests.backend.random_values import (
    INPUT_SIZE,
    SHAPES,
    Box,
    Tensor,
    ValueWriter,
    listed,
    run,
    type_of,
    types_of,
)

LANES = 2

UNARY = [("vrelu", "relu", lambda a: np.maximum(a, 0)), ("vtanh", "tanh", np.tanh)]
BINARY = [("vvadd", "vadd", np.add), ("vvsub", "vsub", np.subtract), ("vvmax", "vmax", np.maximum)]


class RandomProgram(ValueWriter):
    """A function with one input, in one of the forms `loose`, `graph`, `scheduled` and `pim`."""

    def __init__(self, seed, form):
        super().__init__(seed, form)
        self.lanes, self.depth = 1 if form == "loose" else LANES, 0
        self.statements(self.chance.randint(2, 10))
        static = [each for each in self.tensors if each.is_static]
        chosen = [static[-1], *self.chance.choices(static, k=self.chance.randint(0, 3))]
        self.results = [*chosen, self.window(self.input, 1)]
        self.text = getattr(self, f"_as_{form}")()

    def expected(self, x):
        lanes = [{"%x": x, "%lane": lane} for lane in range(self.lanes)]
        for values in lanes:
            run(self.steps, values)
        return [np.stack([values[each.name] for values in lanes]) for each in self.results]

    # The function around the statements.

    def _outputs(self):
        return [Tensor(f"%y{i}", (self.lanes, *r.shape)) for i, r in enumerate(self.results)]

    def _function(self, body, returned):
        signature = f"(%x: {self.input.type}) -> ({types_of(returned)})"
        ending = f"func.return {listed(each.name for each in returned)} : {types_of(returned)}"
        return "\n".join([f"func.func @main{signature} {{", *body, ending, "}"])

    def _as_loose(self):
        return self._function(self.lines, self.results)

    def _as_graph(self, op="graph_compute_batch", cores=""):
        outputs = self._outputs()
        shared = listed(f"%out{i} = %e{i} : {y.type}" for i, y in enumerate(outputs))
        body = [f"%e{i} = tensor.empty() : {y.type}" for i, y in enumerate(outputs)]
        body.append(
            f"{listed(y.name for y in outputs)} = spat.{op} %lane = 0 to {LANES} {cores}"
            f"(%v = %x : {self.input.type}) shared_outs({shared}) {{"
        )
        body += [*self.lines, "spat.in_parallel {"]
        for i, (result, y) in enumerate(zip(self.results, outputs, strict=True)):
            rank = len(result.shape)
            box = Box(["%lane", *[0] * rank], [1, *result.shape], [1] * (rank + 1))
            body.append(
                f"spat.parallel_insert_slice {result.name} into %out{i}{box}"
                f" : {result.type} into {y.type}"
            )
        start = len(outputs) + 1
        inner = [line.replace("%x", "%v") for line in body[start:]]
        return self._function([*body[:start], *inner, "}", "}"], outputs)

    def _as_scheduled(self):
        return self._as_graph("scheduled_compute_batch", "cores [3, 1] ")

    def _as_pim(self):
        outputs = self._outputs()
        buffers = [y.type.replace("tensor", "memref")[:-1] + ', "host">' for y in outputs]
        for result, y, buffer in zip(self.results, outputs, buffers, strict=True):
            size = prod(result.shape)
            indices = self.number(0), self.affine("%lane", size, None), self.number(size)
            self.lines.append(
                f"pim.memcp_dh {result.name} into {y.name} [{listed(indices)}]"
                f" : {result.type}, {buffer}"
            )
        arguments = listed(f"{y.name}: {b}" for y, b in zip(outputs, buffers, strict=True))
        ports = listed(f'#pim.port<"output{i}", {list(y.shape)}>' for i, y in enumerate(outputs))
        return "\n".join(
            [
                f"func.func @main(%x: {self.input.type}, {arguments})",
                f"attributes {{pim.outputs = [{ports}]}} {{",
                "pim.core_batch %lane on [3, 1] {",
                *self.lines,
                "pim.halt\n}\nfunc.return\n}",
            ]
        )

    # Statements.

    def statements(self, count):
        kinds = [name for name in dir(self) if name.startswith("add_")]
        kinds += ["add_elementwise", "add_update"] * 3 + ["add_loop", "add_branches"] * 2
        for _ in range(count):
            getattr(self, self.chance.choice(kinds))()

    def changed(self, value):
        """A new value of the same shape."""
        if self.depth < 2 and self.chance.random() < 0.15:
            return self.add_loop(value)
        return self.add_elementwise(value)

    def add_elementwise(self, value=None):
        value = value or self.tensor(self.shape())
        *ops, compute = self.chance.choice(UNARY + BINARY)
        inputs = [value, self.tensor(value.shape)] if ops[0].startswith("vv") else [value]
        self.chance.shuffle(inputs)
        return self.work(ops, inputs, value.shape, compute)

    def add_extract(self):
        box = self.box(whole := self.tensor())
        if whole.shape:
            self.extracted(whole, box, self.part_shape(box))

    def add_insert(self):
        box = self.box(whole := self.tensor())
        if whole.shape and prod(box.sizes) <= INPUT_SIZE:
            self.inserted(self.tensor(self.part_shape(box)), whole, box)

    def add_update(self, whole=None):
        """Changes a slice, and puts it back in its place or elsewhere."""
        whole = whole or self.tensor(self.shape())
        if not whole.shape:
            return self.changed(whole)
        box = self.box(whole)
        part = self.changed(self.extracted(whole, box, self.part_shape(box)))
        self.statements(self.chance.random() < 0.2)
        target = box if self.chance.random() < 0.6 else self.box(whole, box.sizes)
        return self.inserted(part, whole, target)

    def add_assembly(self):
        whole = self.empty((8,))
        for offset in self.chance.sample([0, 4], 2):
            part = self.changed(self.tensor((4,)))
            whole = self.inserted(part, whole, Box([offset], [4], [1]))
            self.tensors.pop()  # half of it may be undefined
        self.tensors.append(whole)

    def add_dynamic_update(self):
        if self.form == "loose":
            return
        shape = self.chance.choice([(8,), (4, 2)])
        half, rest = shape[0] // 2, shape[1:]
        sizes = (self.index(half), *rest)
        boxes = [Box([self.offset(half), *[0] * len(rest)], sizes, [1] * len(shape)) for _ in "abc"]
        part, _ = (self.extracted(self.tensor(shape), box, sizes) for box in boxes[:2])
        self.inserted(self.changed(part), self.tensor(shape), self.chance.choice(boxes))

    def add_flattening(self):
        value = self.tensor()
        self.reshaped(value, (prod(value.shape),))

    def add_constant(self):
        shape = self.chance.choice(SHAPES)
        array = np.array([self.chance.randint(-4, 4) / 2 for _ in range(prod(shape))], np.float32)
        array = array[: self.chance.choice([1, None, None])]
        text = f"pim.constant #pim.values<{array.tolist()}> : {type_of(shape)}"
        value = self.define(shape, text, lambda _: np.resize(array, shape))
        for _ in range(self.chance.randint(0, 2)):
            value = self.changed(value)

    def scalar(self):
        value = self.chance.choice([0.0, 0.0, 1.5])
        return value, self.emit(f"arith.constant {value} : f32", lambda _: None)

    def add_fill(self):
        shape = self.shape()
        if self.form == "pim":
            self.work(["zero", ""], [], shape, lambda: np.zeros(shape, np.float32))
            return
        value, name = self.scalar()
        text = f"tensor.splat {name} : {type_of(shape)}"
        self.define(shape, text, lambda _: np.full(shape, value, np.float32))

    def add_pad(self):
        source, (value, name) = self.tensor(self.shape() or (4,)), self.scalar()
        pads = np.array([self.chance.choices([0, 0, 1, 2], k=2) for _ in source.shape])
        shape = tuple((pads.sum(axis=1) + source.shape).tolist())
        text = (
            f"tensor.pad {source.name} low{pads[:, 0].tolist()} high{pads[:, 1].tolist()} {{\n"
            f"^bb0({listed(f'{self.name()}: index' for _ in shape)}):\n"
            f"tensor.yield {name} : f32\n}} : {source.type} to {type_of(shape)}"
        )
        self.define(shape, text, lambda v: np.pad(v[source.name], pads, constant_values=value))

    def add_transpose(self):
        source = self.tensor(self.shape() or (2, 4))
        order = self.chance.sample(range(len(source.shape)), len(source.shape))
        shape = tuple(source.shape[axis] for axis in order)
        self.work(
            ["transpose"] * 2,
            [source],
            shape,
            lambda a: a.transpose(order),
            settings=f"{{permutation = array<i64: {listed(order)}>}}",
            spat=f"{order} : {source.type} to {type_of(shape)}",
        )

    def add_broadcast(self):
        shape = self.shape()
        source = self.tensor(tuple(self.chance.choice([1, size]) for size in shape))
        spat = f": {source.type} to {type_of(shape)}"
        self.work(
            ["broadcast"] * 2, [source], shape, lambda a: np.broadcast_to(a, shape), spat=spat
        )

    def add_concat(self):
        narrow, axis = self.chance.choice([((4,), 0), ((1, 4), 0), ((4, 1), 1), ((2, 2), 1)])
        parts = [self.tensor(narrow), self.tensor(narrow)]
        shape = tuple(size * (1 + (i == axis)) for i, size in enumerate(narrow))
        self.work(
            ["concat"] * 2,
            parts,
            shape,
            lambda *arrays: np.concatenate(arrays, axis),
            settings=f"{{axis = {axis} : i64}}",
            spat=f"axis {axis} : ({types_of(parts)}) -> {type_of(shape)}",
        )

    def add_mean(self):
        source = self.tensor(self.chance.choice(SHAPES))
        spat = f": ({source.type}) -> tensor<1xf32>"
        self.work(["vavg"] * 2, [source], (1,), lambda a: a.mean().reshape(1), spat=spat)

    def add_product(self):
        array = np.array([self.chance.randint(-2, 2) / 4 for _ in range(48)], np.float32)
        text = f"pim.constant #pim.values<{array.tolist()}> : tensor<6x8xf32>"
        bank = self.define((6, 8), text, lambda _: array.reshape(6, 8))
        matrix = self.extracted(bank, self.box(bank, [4, 4]), (4, 4))
        del self.tensors[-2:]
        spat = ": (tensor<4xf32>, tensor<4x4xf32>) -> tensor<4xf32>"
        self.work(["vmm"] * 2, [self.tensor((4,)), matrix], (4,), np.matmul, spat=spat)

    def add_range_copy(self):
        if self.form != "pim":
            return
        source, dest = (self.tensor(self.chance.choice([(8,), (2, 4)])) for _ in "ab")
        stride = self.chance.choice([None, None, 0, 1, 2])
        indices = [self.index(3), self.index(4), self.index(3)]

        def compute(values):
            origin, to, size = (values[index] for index in indices)
            picked = origin + np.arange(size) * (1 if stride is None else stride)
            result = values[dest.name].flatten()
            result[to : to + size] = values[source.name].ravel()[picked]
            return result.reshape(dest.shape)

        op, settings = ("memcp", "") if stride is None else ("vmv", f"{{stride = {stride} : i64}}")
        text = f"pim.{op} {source.name} into {dest.name} [{listed(indices)}] {settings}"
        self.define(dest.shape, f"{text} : {types_of([source, dest])}", compute)

    # Control flow.

    @contextmanager
    def block(self):
        outer = self.steps, self.tensors, self.empties, self.counters
        self.steps, self.tensors, self.empties, self.counters = [], *(x.copy() for x in outer[1:])
        self.depth += 1
        yield self.steps
        self.depth -= 1
        self.steps, self.tensors, self.empties, self.counters = outer

    def body(self, models):
        """Ends a block, and gives what it yields: the models as they are, changed, or others."""
        self.statements(self.chance.randint(0, 2))
        ways = [lambda t: t, lambda t: self.tensor(t.shape), self.changed]
        yielded = [
            self.chance.choice(ways + [self.add_update] * model.is_static)(model)
            for model in models
        ]
        if len({each.shape for each in models}) == 1 and self.chance.random() < 0.4:
            self.chance.shuffle(yielded)
        self.lines.append(f"scf.yield {listed(t.name for t in yielded)} : {types_of(yielded)}\n}}")
        return yielded

    def several(self):
        shapes = [self.shape(), self.shape()]
        return [self.tensor(self.chance.choice(shapes)) for _ in range(self.chance.randint(1, 3))]

    def add_loop(self, only=None):
        if self.depth > 2:
            return None
        starts = [only] if only else self.several()
        results, arguments = ([Tensor(self.name(), t.shape) for t in starts] for _ in "ab")
        counter, first, one = self.name(), self.number(0), self.number(1)
        end = self.index(3) if self.chance.random() < 0.3 else self.number(3)
        carried = listed(f"{a.name} = {s.name}" for a, s in zip(arguments, starts, strict=True))
        self.lines.append(
            f"{listed(r.name for r in results)} = scf.for {counter} = {first} to {end} step {one} "
            f"iter_args({carried}) -> ({types_of(starts)}) {{"
        )
        with self.block() as steps:
            self.tensors += arguments
            self.counters.append(counter)
            yielded = self.body(arguments)

        def loop(values):
            current = [values[each.name] for each in starts]
            for iteration in range(values[end]):
                values[counter] = iteration
                values.update(zip((a.name for a in arguments), current, strict=True))
                run(steps, values)
                current = [values[each.name] for each in yielded]
            values.update(zip((r.name for r in results), current, strict=True))

        self.steps.append(loop)
        self.tensors += results
        return results[0]

    def add_branches(self):
        if self.depth > 2:
            return
        models, choice = self.several(), self.index(2)
        results = [Tensor(self.name(), each.shape) for each in models]
        names = listed(each.name for each in results)
        if self.form == "loose" or self.chance.random() < 0.5:
            test = self.emit(f"arith.cmpi eq, {choice}, {self.number(0)} : index", lambda _: None)
            heads = [f"{names} = scf.if {test} -> ({types_of(models)}) {{", "else {"]
        else:
            switch = f"{names} = scf.index_switch {choice} -> {types_of(models)}"
            heads = [f"{switch}\ncase 0 {{", "case 1 {", "default {"]
        branches = []
        for head in heads:
            self.lines.append(head)
            with self.block() as steps:
                branches.append((steps, self.body(models)))

        def branch(values):
            steps, yielded = branches[min(values[choice], len(branches) - 1)]
            run(steps, values)
            values.update({r.name: values[y.name] for r, y in zip(results, yielded, strict=True)})

        self.steps.append(branch)
        self.tensors += results
