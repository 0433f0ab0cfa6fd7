"""Writing random indices, tensors and slices, as IR and as steps that numpy can take."""

import random
from math import prod
from typing import NamedTuple

import numpy as np

SHAPES = [(), (1,), (4,), (4,), (4,), (8,), (8,), (8,), (2, 4), (4, 2), (1, 4), (2, 2, 2)]
RARE_SHAPES = [(0,), (2, 0), (3, 4), (2, 1, 4)]
INPUT_SIZE = 24


class Tensor(NamedTuple):
    name: str
    shape: tuple
    """Each size is a number or, for the first axis, the name of an index."""

    @property
    def type(self):
        return type_of(self.shape)

    @property
    def is_static(self):
        return not any(isinstance(size, str) for size in self.shape)


def type_of(shape):
    return f"tensor<{''.join('?x' if isinstance(n, str) else f'{n}x' for n in shape)}f32>"


def listed(items):
    return ", ".join(map(str, items))


def types_of(tensors):
    return listed(each.type for each in tensors)


def run(steps, values):
    for step in steps:
        step(values)


class Box(NamedTuple):
    offsets: list
    sizes: list
    strides: list

    def __str__(self):
        return " ".join(f"[{listed(each)}]" for each in self)

    def cuts(self, values):
        axes = ([values.get(x, x) for x in axis] for axis in zip(*self, strict=True))
        return (*(slice(at, at + size * step, step) for at, size, step in axes), ...)


class ValueWriter:
    def __init__(self, seed, form):
        self.chance, self.form = random.Random(f"{form} {seed}"), form
        self.lines, self.steps, self.count = [], [], 0
        self.input = Tensor("%x", (INPUT_SIZE,))
        self.tensors, self.empties = [self.input], {}
        self.counters = [] if form == "loose" else ["%lane"]

    # Values.

    def name(self):
        self.count += 1
        return f"%n{self.count}"

    def emit(self, text, compute):
        name = self.name()
        self.lines.append(f"{name} = {text}")
        self.steps.append(lambda values: values.update({name: compute(values)}))
        return name

    def define(self, shape, text, compute):
        self.tensors.append(Tensor(self.emit(text, compute), tuple(shape)))
        return self.tensors[-1]

    def number(self, value):
        return self.emit(f"arith.constant {value} : index", lambda _: value)

    def affine(self, index, factor, modulus):
        text = f"d0 * {factor}" if modulus is None else f"(d0 * {factor}) mod {modulus}"
        return self.emit(
            f"affine.apply affine_map<(d0) -> ({text})> ({index})",
            lambda values: values[index] * factor % (modulus or 1 << 30),
        )

    def index(self, most):
        """The name of an index from 0 to `most`."""
        if not self.counters or self.chance.random() < 0.2:
            return self.number(self.chance.randint(0, most))
        counter = self.chance.choice(self.counters)
        if self.chance.random() < 0.7:
            return self.affine(counter, self.chance.randint(1, 3), most + 1)
        table = [self.chance.randint(0, most) for _ in range(4)]
        return self.emit(
            f"pim.lookup {counter} in dense<{[[n] for n in table]}> : tensor<4x1xi32>",
            lambda values: table[values[counter]],
        )

    def offset(self, most):
        return self.index(most) if self.chance.random() < 0.4 else self.chance.randint(0, most)

    def shape(self):
        return self.chance.choice(RARE_SHAPES if self.chance.random() < 0.08 else SHAPES)

    def tensor(self, shape=None):
        """Mostly one that exists, and of those mostly a recent one."""
        found = [t for t in self.tensors if t.shape == shape or (shape is None and t.is_static)]
        if found and (self.chance.random() < 0.9 or not Tensor("", shape or ()).is_static):
            return self.chance.choice(found[-3:] if self.chance.random() < 0.6 else found)
        shape = self.shape() if shape is None else shape
        vectors = [t for t in self.tensors if t.is_static and len(t.shape) == 1]
        vector = self.chance.choice([t for t in vectors if t.shape[0] >= prod(shape)])
        return self.reshaped(self.window(vector, prod(shape)), shape)

    def empty(self, shape):
        """Often one that other ops have too, as after `cse`."""
        if shape not in self.empties or self.chance.random() < 0.5:
            sizes = listed(size for size in shape if isinstance(size, str))
            name = self.emit(
                f"tensor.empty({sizes}) : {type_of(shape)}",
                lambda values: np.full([values.get(n, n) for n in shape], np.nan, np.float32),
            )
            self.empties[shape] = Tensor(name, shape)
        return self.empties[shape]

    def work(self, ops, inputs, shape, compute, *, settings="", spat=None):
        """An op of the `pim` or the `spat` dialect."""
        names = listed(each.name for each in inputs)
        text = f"spat.{ops[1]} {names} {spat or f': {type_of(shape)}'}"
        if self.form == "pim":
            reuses = self.chance.random() < 0.4
            dest = self.tensor(shape) if reuses else self.empty(shape)
            text = f"pim.{ops[0]} {names} into {dest.name} {settings} : {types_of([*inputs, dest])}"
        return self.define(shape, text, lambda values: compute(*(values[t.name] for t in inputs)))

    # Slices.

    def box(self, whole, sizes=None):
        sizes = sizes or [self.chance.randint(min(n, 1), n) for n in whole.shape]
        strides = [
            self.chance.choice([1, 1, 2]) if 0 < 2 * size - 1 <= n else 1
            for n, size in zip(whole.shape, sizes, strict=True)
        ]
        axes = zip(whole.shape, sizes, strides, strict=True)
        offsets = [self.offset(n - (size - 1) * step - 1) for n, size, step in axes]
        return Box(offsets, list(sizes), strides)

    def part_shape(self, box):
        drops_ones = self.chance.random() < 0.5
        return tuple(size for size in box.sizes if size != 1 or not drops_ones)

    def extracted(self, whole, box, shape):
        return self.define(
            shape,
            f"tensor.extract_slice {whole.name}{box} : {whole.type} to {type_of(shape)}",
            lambda v: v[whole.name][box.cuts(v)].reshape([v.get(n, n) for n in shape]),
        )

    def inserted(self, part, whole, box):
        def compute(values):
            result = np.array(values[whole.name])
            window = result[box.cuts(values)]
            window[...] = values[part.name].reshape(window.shape)
            return result

        text = f"tensor.insert_slice {part.name} into {whole.name}{box}"
        return self.define(whole.shape, f"{text} : {part.type} into {whole.type}", compute)

    def window(self, vector, size):
        return self.extracted(vector, self.box(vector, [size]), (size,))

    def reshaped(self, value, shape):
        """To or from a vector."""
        if value.shape == shape:
            return value
        if not shape:
            return self.extracted(value, Box([0], [1], [1]), ())
        if not value.shape:
            return self.inserted(value, self.empty((1,)), Box([0], [1], [1]))
        groups = f"[[{listed(range(max(len(shape), len(value.shape))))}]]"
        text = f"tensor.collapse_shape {value.name} {groups}"
        if len(shape) > len(value.shape):
            text = f"tensor.expand_shape {value.name} {groups} output_shape {list(shape)}"
        text += f" : {value.type} into {type_of(shape)}"
        return self.define(shape, text, lambda values: values[value.name].reshape(shape))
