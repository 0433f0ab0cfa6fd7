"""Inlines a model's functions, and gives every tensor a name that no other scope uses.

Two branches of `If`s may each call a result `t`, and a branch's initializer may hide a tensor of
the graph around it. After `flatten_scopes` a name means one tensor in the whole model, so the rest
of the importer needs only one table of them. The main graph's tensors keep their names.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, helper

from pimdsl.errors import PimError
from pimdsl.frontend.opsets import (
    domain_of,
    note_changed_op,
    opsets_of,
    require_known_opset,
    set_own_opset,
)
from pimdsl.frontend.source import MOST_EXTERNAL_BYTES, all_nodes, require_dense, subgraphs

MOST_NODES = 100_000
MOST_NESTING = 100
"""Of calls and subgraphs. It keeps the recursion within Python's limit."""


def flatten_scopes(model: ModelProto) -> ModelProto:
    """A model without functions that computes the same. The one passed in is not changed."""
    if not model.functions and not any(map(subgraphs, model.graph.node)):
        return model
    flat = ModelProto()
    flat.CopyFrom(model)
    del flat.functions[:], flat.graph.node[:]
    flat.graph.node.extend(_Flattener(model).main_nodes())
    return flat


@dataclass(frozen=True)
class _Scope:
    """What the names in a graph, or in a function's body during one call, stand for."""

    tensors: dict[str, str]
    """From the name in the file to the one in the flat model. An absent input has ""."""
    opsets: Mapping[str, int]
    attributes: Mapping[str, tuple[AttributeProto, "_Scope"]] = field(default_factory=dict)
    """The call's, each with the scope that it was written in, as it may hold a graph."""
    calls: tuple[FunctionProto, ...] = ()
    """The functions that are being inlined, from the outermost in."""
    suffix: str = ""
    """Tells the names of one call from those of another."""
    depth: int = 0

    def __post_init__(self) -> None:
        if self.depth > MOST_NESTING:
            raise PimError(f"functions and subgraphs nest past the limit of {MOST_NESTING} levels")

    def tensor(self, name: str) -> str:
        if name and name not in self.tensors:
            where = f" in function {self.calls[-1].name!r}" if self.calls else ""
            raise PimError(f"the graph is invalid: nothing produces the tensor {name!r}{where}")
        return name and self.tensors[name]

    def attributes_of(self, node: NodeProto) -> dict[str, tuple[AttributeProto, "_Scope"]]:
        """A reference to an attribute that has no value in this call is left out."""
        found: dict[str, tuple[AttributeProto, _Scope]] = {}
        for attribute in node.attribute:
            if not (attribute.ref_attr_name and self.calls):
                found[attribute.name] = attribute, self
            elif attribute.ref_attr_name in self.attributes:
                found[attribute.name] = self.attributes[attribute.ref_attr_name]
        return found


class _Flattener:
    def __init__(self, model: ModelProto):
        self.graph, self.opsets = model.graph, opsets_of(model)
        self.functions: dict[tuple[str, str, str], FunctionProto] = {}
        for function in model.functions:
            key = domain_of(function.domain), function.name, function.overload
            if self.functions.setdefault(key, function) != function:
                raise PimError(f"the model has two different functions named {function.name!r}")
        self.taken: set[str] = set()
        self.call_count = self.node_count = self.copied_bytes = 0

    def main_nodes(self) -> Iterator[NodeProto]:
        self.taken.update(each.name for each in (*self.graph.input, *self.graph.initializer))
        # A name that nothing produces is kept too: it is an error only inside the user's cut.
        self.taken.update(name for node in self.graph.node for name in (*node.input, *node.output))
        names = {name: name for name in self.taken}
        return self._body(self.graph.node, _Scope(dict(names), self.opsets), names)

    def _fresh(self, wanted: str) -> str:
        name, number = wanted, len(self.taken)
        while name in self.taken:
            name, number = f"{wanted}_{number}", number + 1
        self.taken.add(name)
        return name

    def _body(
        self, nodes: Sequence[NodeProto], scope: _Scope, agreed: Mapping[str, str]
    ) -> Iterator[NodeProto]:
        """The nodes of one scope, which gains their results. Some have `agreed` names."""
        made = dict.fromkeys(name for node in nodes for name in node.output if name)
        own = {name: agreed.get(name) or self._fresh(name + scope.suffix) for name in made}
        # A result hides an outer tensor only from its node on. Others may be read out of order.
        for name, flat_name in own.items():
            scope.tensors.setdefault(name, flat_name)
        for node in nodes:
            self._count_node()
            results = [name and own[name] for name in node.output]
            if function := self.functions.get(
                (domain_of(node.domain), node.op_type, node.overload)
            ):
                yield from self._call(node, function, scope, results)
            else:
                yield self._node(node, scope, results)
            scope.tensors.update(zip(node.output, results, strict=True))

    def _count_node(self) -> None:
        self.node_count += 1
        if self.node_count > MOST_NODES:
            raise PimError(f"the model expands past the limit of {MOST_NODES} nodes")

    def _count_bytes(self, size: int) -> None:
        self.copied_bytes += size
        if self.copied_bytes > MOST_EXTERNAL_BYTES:
            limit = MOST_EXTERNAL_BYTES >> 30
            raise PimError(f"the model's functions expand past the limit of {limit} GiB")

    def _node(self, node: NodeProto, scope: _Scope, results: Sequence[str]) -> NodeProto:
        flat = NodeProto(
            op_type=node.op_type,
            domain=node.domain,
            name=node.name and node.name + scope.suffix,
            input=map(scope.tensor, node.input),
            output=results,
        )
        for name, (attribute, written_in) in scope.attributes_of(node).items():
            if attribute.HasField("g"):
                graph = self._subgraph(attribute.g, replace(written_in, depth=scope.depth + 1))
                flat.attribute.add(name=name, type=attribute.type).g.CopyFrom(graph)
            else:
                self._count_bytes(attribute.ByteSize())
                flat.attribute.add().CopyFrom(attribute)
                flat.attribute[-1].name = name
        domain = domain_of(node.domain)
        if (opset := scope.opsets.get(domain)) and opset != self.opsets.get(domain):
            set_own_opset(flat, opset)
            note_changed_op(flat, opset, self.opsets.get(domain, opset))
        return flat

    def _subgraph(self, graph: GraphProto, outer: _Scope) -> GraphProto:
        require_dense(graph)
        given = dict.fromkeys(each.name for each in (*graph.input, *graph.initializer))
        own = {name: self._fresh(name + outer.suffix) for name in given}
        scope = replace(outer, tensors=outer.tensors | own)
        self._count_bytes(sum(tensor.ByteSize() for tensor in graph.initializer))
        flat = GraphProto(name=graph.name, input=graph.input, output=graph.output)
        for tensor in graph.initializer:
            flat.initializer.add().CopyFrom(tensor)
        for each in (*flat.input, *flat.initializer):
            each.name = own[each.name]
        flat.node.extend(self._body(graph.node, scope, {}))
        for each in flat.output:
            each.name = scope.tensor(each.name)
        return flat

    def _call(
        self, node: NodeProto, function: FunctionProto, caller: _Scope, results: Sequence[str]
    ) -> Iterator[NodeProto]:
        _require_valid_call(node, function, caller.calls)
        self.call_count += 1
        operands = dict.fromkeys(function.input, "")
        operands.update(zip(function.input, map(caller.tensor, node.input), strict=False))
        attributes = caller.attributes_of(node)
        scope = _Scope(
            operands,
            self.opsets | opsets_of(function),
            attributes,
            (*caller.calls, function),
            f"__{self.call_count}",
            caller.depth + 1,
        )
        for default in function.attribute_proto:
            attributes.setdefault(default.name, (default, scope))
        returned = [pair for pair in zip(function.output, results, strict=False) if pair[1]]
        yield from self._body(function.node, scope, dict(returned))
        for formal, result in returned:
            if scope.tensor(formal) != result:  # It is an input, or is returned twice.
                yield helper.make_node("Identity", [scope.tensor(formal)], [result])


def _require_valid_call(
    node: NodeProto, function: FunctionProto, callers: Iterable[FunctionProto]
) -> None:
    what = f"function {function.name!r}"
    if any(each is function for each in callers):
        raise PimError(f"{what} calls itself, so it cannot be inlined")
    require_known_opset(what, function)
    call = f"node {node.name!r}" if node.name else "a call"
    for kind, given, most in (
        ("inputs", len(node.input), len(function.input)),
        ("outputs", len(node.output), len(function.output)),
    ):
        if given > most:
            raise PimError(f"{call} has {given} {kind}, but its {what} has {most}")
    unknown = {each.name for each in node.attribute}
    unknown -= {*function.attribute, *(each.name for each in function.attribute_proto)}
    if unknown:  # Some exporters refer to attributes without declaring them.
        inner = all_nodes(function.node)
        unknown -= {attribute.ref_attr_name for each in inner for attribute in each.attribute}
    if unknown:
        raise PimError(f"{call} sets the attribute {min(unknown)!r}, which its {what} lacks")
