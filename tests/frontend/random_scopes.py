"""Random nests of `If`s and local functions that draw all their names from a small pool."""

import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from tests.frontend.models import model_of, node

WIDTH = 4
NAMES = ["a", "b", "c", "t", "w", "x", "a__1", "t__1", "t__2", "w__1"]
"""Some are those that inlining would make up."""
ATTRIBUTES = ["alpha", "p", "q"]
OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]


def vector(name):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [WIDTH])


def reference(name, to, kind=AttributeProto.FLOAT):
    return AttributeProto(name=name, ref_attr_name=to, type=kind)


class Nest:
    """With `hides`, branches reuse names that they can see, and functions are overloaded.

    onnxruntime refuses most of those, and some of the others.
    """

    def __init__(self, seed, hides):
        self.rng, self.hides, self.functions, self.count = np.random.default_rng(seed), hides, [], 0

    def model(self):
        for _ in range(3):
            self.functions.append(self.function())
        nodes, made = self.body(["x", "w"], {"x", "w"}, depth=0, in_function=False, length=4)
        model = model_of(nodes, {"x": [WIDTH]}, {"w": self.values()}, outputs=made)
        del model.opset_import[:]
        model.opset_import.extend(OPSETS)
        model.functions.extend(self.functions)
        return model

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def values(self):
        return self.rng.uniform(-2, 2, WIDTH).astype(np.float32)

    def unique(self):
        self.count += 1
        return f"n{self.count}"

    def name(self, taken):
        taken.add(
            name := self.pick([each for each in NAMES if each not in taken] or [self.unique()])
        )
        return name

    def function(self):
        taken = set()
        inputs = [self.name(taken), self.name(taken)]
        nodes, made = self.body(inputs, taken, depth=1, in_function=True, length=3)
        with_default = [name for name in ATTRIBUTES if self.rng.integers(2)]
        return helper.make_function(
            "local",
            self.pick(["F", "G"]) if self.hides else self.unique(),
            inputs,
            made[-2:],
            nodes,
            OPSETS,
            attributes=[name for name in ATTRIBUTES if name not in with_default],
            attribute_protos=[helper.make_attribute(n, self.rng.random()) for n in with_default],
            overload=self.unique() if self.hides else None,
        )

    def body(self, visible, taken, depth, in_function, length):
        nodes, made = [], []
        for _ in range(length):
            seen = [*visible, *made]
            operands = [seen[-1], self.pick(seen)]
            kind = self.pick(["Sub", "LeakyRelu", *["call"] * bool(self.functions), "If"])
            if kind == "If" and depth < 3:
                flag = numpy_helper.from_array(np.array(bool(self.rng.integers(2))))
                nodes.append(node("Constant", [], [condition := self.unique()], value=flag))
                then, otherwise = (self.branch(seen, depth + 1, in_function) for _ in range(2))
                new = node("If", [condition], [], then_branch=then, else_branch=otherwise)
            elif kind == "call":
                function = self.pick(self.functions)
                new = node(function.name, operands, [], domain="local", overload=function.overload)
                new.output.append(self.name(taken))
                self.set_some(new, ATTRIBUTES, in_function)
            elif kind == "LeakyRelu":
                self.set_some(new := node(kind, operands[:1], []), ["alpha"], in_function)
            else:
                new = node("Sub", operands, [])
            new.output.append(self.name(taken))
            nodes.append(new)
            made += new.output
        return nodes, made

    def set_some(self, target, names, in_function):
        for name in names:
            if (how := self.rng.integers(4)) == 1:
                target.attribute.append(helper.make_attribute(name, self.rng.random()))
            elif how > 1 and in_function:
                target.attribute.append(reference(name, self.pick(ATTRIBUTES)))

    def branch(self, visible, depth, in_function):
        taken = set() if self.hides else set(visible)
        weight = numpy_helper.from_array(self.values(), self.name(taken))
        nodes, made = self.body([*visible, weight.name], taken, depth, in_function, length=2)
        return helper.make_graph(nodes, self.unique(), [], [vector(made[-1])], [weight])


def evaluate(model, x):
    """Runs such a model as it stands, with a table of values for each scope."""
    functions = {(each.name, each.overload): each for each in model.functions}

    def run_graph(graph, outer, given):
        own = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        return run(graph.node, outer | own, given, [each.name for each in graph.output])

    def run(nodes, values, given, outputs):
        for each in nodes:
            settings = {
                a.name: given[a.ref_attr_name] if a.ref_attr_name else helper.get_attribute_value(a)
                for a in each.attribute
                if not a.ref_attr_name or a.ref_attr_name in given
            }
            operands = [values[name] for name in each.input]
            if each.op_type == "Constant":
                results = [numpy_helper.to_array(settings["value"])]
            elif each.op_type == "Sub":
                results = [operands[0] - operands[1]]
            elif each.op_type == "LeakyRelu":
                results = [operands[0] * np.where(operands[0] < 0, settings.get("alpha", 0.01), 1)]
            elif each.op_type == "If":
                branch = settings["then_branch" if operands[0] else "else_branch"]
                results = run_graph(branch, values, given)
            else:
                function = functions[each.op_type, each.overload]
                defaults = {a.name: a.f for a in function.attribute_proto}
                inputs = dict(zip(function.input, operands, strict=True))
                results = run(function.node, inputs, defaults | settings, function.output)
            values.update(zip(each.output, results, strict=True))
        return [values[name] for name in outputs]

    results = run_graph(model.graph, {"x": x}, {})
    return dict(zip((each.name for each in model.graph.output), results, strict=True))
