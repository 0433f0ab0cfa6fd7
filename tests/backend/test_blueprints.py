"""Random fragment assemblies, wherever a blueprint may stand."""

import random
from math import prod

import numpy as np
import pytest

import pimdsl
from pimdsl.target.isa import Opcode
from tests.backend.harness import assert_outputs, check, named, parsed, sample
from tests.backend.random_values import listed, type_of

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")


def tiling(chance, offsets, sizes):
    """Boxes that fill a box: it is cut again and again, into equal or into unequal parts."""
    axis = chance.randrange(len(sizes))
    if chance.random() < 0.2 or prod(sizes) == 1:
        return [(offsets, sizes)]
    starts = range(0, sizes[axis], chance.randint(1, max(sizes[axis] - 1, 1)))
    parts = [
        (
            (*offsets[:axis], offsets[axis] + start, *offsets[axis + 1 :]),
            (*sizes[:axis], min(starts.step, sizes[axis] - start), *sizes[axis + 1 :]),
        )
        for start in starts
    ]
    return parts if chance.random() < 0.4 else [x for part in parts for x in tiling(chance, *part)]


class Assembly:
    """Fragments are (operand, corner in the operand, offsets, sizes)."""

    def __init__(self, shape, shapes, fragments, coverage):
        self.shape, self.shapes, self.fragments, self.coverage = shape, shapes, fragments, coverage

    @staticmethod
    def random(chance, coverage):
        shape = tuple(chance.randint(1, 6) for _ in range(chance.randint(1, 3)))
        boxes = tiling(chance, (0,) * len(shape), shape)
        if coverage == "partial":
            boxes = chance.sample(boxes, chance.randint(1, len(boxes)))
        count = chance.randint(1, min(3, len(boxes)))
        shapes = [tuple(size + chance.choice([0, 0, 2]) for size in shape) for _ in range(count)]
        repeats, fragments = chance.random() < 0.2, []
        for number, (offsets, sizes) in enumerate(boxes):
            operand = number % count
            room = np.subtract(shapes[operand], sizes) * (not repeats)
            corner = [chance.randint(0, most) for most in room]
            moves = repeats or chance.random() < 0.5
            fragments.append((operand, corner if moves else offsets, offsets, sizes))
        return Assembly(shape, shapes, fragments, coverage)

    def of(self, arrays):
        result = np.zeros(self.shape, np.float32)
        for operand, corner, offsets, sizes in self.fragments:
            source = arrays[operand][tuple(map(slice, corner, np.add(corner, sizes)))]
            result[tuple(map(slice, offsets, np.add(offsets, sizes)))] = source
        return result

    def text(self, stem):
        operands, corners, offsets, sizes = zip(*self.fragments, strict=True)
        starts = map(np.ravel_multi_index, corners, (self.shapes[each] for each in operands))
        by_axis = [" ".join(map(str, np.transpose(each).tolist())) for each in (offsets, sizes)]
        return (
            f"spat.blueprint fragment_assembly {listed(f'{stem}{i}' for i in self.numbers)} "
            f"disjoint {self.coverage} operand {list(operands)} source [{listed(starts)}] "
            f"offsets {by_axis[0]} sizes {by_axis[1]} "
            f": {listed(map(type_of, self.shapes))} -> {type_of(self.shape)}"
        )

    @property
    def numbers(self):
        return range(len(self.shapes))

    def bindings(self, stem):
        return listed(f"{stem}{i} = %x{i} : {type_of(self.shapes[i])}" for i in self.numbers)

    def function(self, body, shape=None):
        result = type_of(shape or self.shape)
        arguments = listed(f"%x{i}: {type_of(self.shapes[i])}" for i in self.numbers)
        return f"func.func @main({arguments}) -> {result} {{\n{body}\nfunc.return %y : {result}\n}}"


def tanh_by_rows(source, result, shape):
    """A batch with a lane for each index of the first axis."""
    whole, row = type_of(shape), type_of((1, *shape[1:]))
    box = f"[%lane{', 0' * len(shape[1:])}] {[1, *shape[1:]]} {[1] * len(shape)}"
    return f"""
    {result}_start = tensor.empty() : {whole}
    {result} = spat.graph_compute_batch %lane = 0 to {shape[0]}
        groups {[lane % 4 for lane in range(shape[0])]}
        (%v = {source} : {whole}) shared_outs(%out = {result}_start : {whole}) {{
      %row = tensor.extract_slice %v{box} : {whole} to {row}
      %t = spat.tanh %row : {row}
      spat.in_parallel {{
        spat.parallel_insert_slice %t into %out{box} : {row} into {whole}
      }}
    }}"""


def producers(assembly):
    return "".join(tanh_by_rows(f"%x{i}", f"%t{i}", assembly.shapes[i]) for i in assembly.numbers)


def in_a_core(assembly, arrays):
    result = type_of(assembly.shape)
    body = f"""%y = spat.graph_compute ({assembly.bindings("%v")}) -> {result} {{
      %whole = {assembly.text("%v")}
      spat.yield %whole : {result}
    }}"""
    return assembly.function(body), assembly.of(arrays)


def in_a_batch(assembly, arrays):
    shape, rank = (2, *assembly.shape), len(assembly.shape)
    body = f"""%e = tensor.empty() : {type_of(shape)}
    %y = spat.scheduled_compute_batch %lane = 0 to 2 cores [1, 2] ({assembly.bindings("%v")})
        shared_outs(%out = %e : {type_of(shape)}) {{
      %whole = {assembly.text("%v")}
      spat.in_parallel {{
        spat.parallel_insert_slice %whole into %out[%lane{", 0" * rank}] {[1, *assembly.shape]}
            {[1] * (rank + 1)} : {type_of(assembly.shape)} into {type_of(shape)}
      }}
    }}"""
    return assembly.function(body, shape), np.stack([assembly.of(arrays)] * 2)


def between_computes(assembly, arrays):
    consumer = tanh_by_rows("%whole", "%y", assembly.shape)
    body = f"{producers(assembly)}\n%whole = {assembly.text('%t')}{consumer}"
    return assembly.function(body), np.tanh(assembly.of(list(map(np.tanh, arrays))))


def into_a_result(assembly, arrays):
    body = f"{producers(assembly)}\n%y = {assembly.text('%t')}"
    return assembly.function(body), assembly.of(list(map(np.tanh, arrays)))


def of_arguments(assembly, arrays):
    return assembly.function(f"%y = {assembly.text('%x')}"), assembly.of(arrays)


PLACES = [in_a_core, in_a_batch, between_computes, into_a_result, of_arguments]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("coverage", ["complete", "partial"])
@pytest.mark.parametrize("place", PLACES)
def test_random_assembly(place, coverage, seed):
    assembly = Assembly.random(random.Random(f"{place.__name__} {coverage} {seed}"), coverage)
    arrays = [sample(shape, number) for number, shape in enumerate(assembly.shapes)]
    text, expected = place(assembly, arrays)
    check(text, arrays, [expected])


@pytest.mark.parametrize("place", [in_a_core, in_a_batch, into_a_result, of_arguments])
def test_a_regular_assembly_is_a_handful_of_loops(place):
    """It transposes 100 x 100 pairs of elements."""
    fragments = [(0, (j, 2 * i), (i, 2 * j), (1, 2)) for i in range(100) for j in range(100)]
    assembly, arrays = (
        Assembly((100, 200), [(100, 200)], fragments, "complete"),
        [sample((100, 200))],
    )
    text, expected = place(assembly, arrays)
    module = pimdsl.lower(parsed(text), "bufferized")
    names = [op.name for op in module.walk()]
    assert 2 <= names.count("scf.for") <= 5 and len(names) < 80
    program = pimdsl.compile(module)
    assert_outputs(program.run(named(arrays)), [expected])
    if place is into_a_result:
        assert not any(Opcode.SEND in core.code["opcode"] for core in program.image.cores)
