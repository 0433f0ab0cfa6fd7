"""Every collective against numpy, in the interpreter and through the emitted instructions.

The references work on all points at once: on arrays with the grid's axes in front.
"""

import random
from dataclasses import dataclass
from math import prod

import numpy as np
import pytest

import pimdsl
from pimdsl.interpreters import interpret
from pimdsl.ir_files.reading import parse_ir

GRIDS = [(count,) for count in range(1, 10)]
GRIDS += [(1, 1), (2, 2), (2, 3), (3, 2), (3, 3), (1, 5), (4, 2), (2, 2, 2)]
REDUCTIONS = {"sum": np.sum, "product": np.prod, "min": np.min, "max": np.max}


def tensor(shape):
    return f"tensor<{''.join(f'{size}x' for size in shape)}f32>"


@dataclass
class Case:
    """An op without its input, and its reference on an array of ranks x one rank's tensor."""

    name: str
    clauses: str
    axes: list
    shape: tuple
    reference: object

    def expected(self, grid, stacked):
        behind = range(len(grid) - len(self.axes), len(grid))
        moved = np.moveaxis(stacked, self.axes, behind)
        groups = moved.reshape(-1, prod(grid[axis] for axis in self.axes), *self.shape)
        results = np.array([self.reference(group) for group in groups], np.float32)
        results = results.reshape(moved.shape[: len(grid)] + results.shape[2:])
        return np.moveaxis(results, behind, self.axes)

    def text(self, operand, result_shape):
        source = tensor(self.shape)
        source = f"({source})" if "root" in self.clauses else source
        on = f" grid_axes = {self.axes}" if self.axes else ""
        signature = f"{source} -> {tensor(result_shape)}"
        return f"{self.name} {operand} on @grid{on} {self.clauses} : {signature}"


def only_at(rank, count, value):
    return [value if each == rank else np.zeros_like(value) for each in range(count)]


def shifted(group, offset, rotate):
    result = np.roll(group, offset, axis=0)
    if not rotate:
        result[[not 0 <= rank - offset < len(group) for rank in range(len(group))]] = 0
    return result


def with_halos(group, axis, low, high, rotate):
    """Joins what the ranks own, and cuts that up again with overlap."""
    parts = np.moveaxis(group, axis + 1, 1)
    own = parts.shape[1] - low - high
    whole = np.concatenate(parts[:, low : low + own])
    outer = (whole[len(whole) - low :], whole[:high])
    before, after = outer if rotate else (parts[0, :low], parts[-1, low + own :])
    padded = np.concatenate([before, whole, after])
    windows = [padded[rank * own :][: parts.shape[1]] for rank in range(len(group))]
    return np.moveaxis(np.array(windows), 1, axis + 1)


def random_case(rng, grid, name, variant):
    """`variant` is a reduction's name, or whether to rotate."""
    axes = rng.sample(range(len(grid)), 1 if name == "shard.shift" else rng.randint(1, len(grid)))
    sizes = [grid[axis] for axis in axes]
    count, at = prod(sizes), [rng.randrange(size) for size in sizes]
    root, rotate = np.ravel_multi_index(at, sizes), " rotate" * (variant is True)
    shape = [rng.randint(1, 3) for _ in range(rng.randint(1, 3))]
    axis, offset = rng.randrange(len(shape)), rng.randint(-count - 1, count + 1)
    low, high = rng.randint(0, 2), rng.randint(0, 2)
    if name.endswith("scatter"):
        shape[axis] *= count
    if name == "spat.update_halo":
        shape[axis] += low + high + max(low, high) - (low + high > 0)

    def total(group):
        return REDUCTIONS[variant](group, axis=0)

    clauses, reference = {
        "shard.all_reduce": (f"reduction = {variant}", lambda g: [total(g)] * count),
        "shard.reduce": (
            f"reduction = {variant} root = {at}",
            lambda g: only_at(root, count, total(g)),
        ),
        "shard.broadcast": (f"root = {at}", lambda g: [g[root]] * count),
        "shard.gather": (
            f"gather_axis = {axis} root = {at}",
            lambda g: only_at(root, count, np.concatenate(g, axis)),
        ),
        "shard.scatter": (
            f"scatter_axis = {axis} root = {at}",
            lambda g: np.split(g[root], count, axis),
        ),
        "shard.shift": (
            f"shift_axis = {axes[0]} offset = {offset}{rotate}",
            lambda g: shifted(g, offset, rotate),
        ),
        "spat.all_gather": (f"gather_axis = {axis}", lambda g: [np.concatenate(g, axis)] * count),
        "spat.reduce_scatter": (
            f"reduction = {variant} scatter_axis = {axis}",
            lambda g: np.split(total(g), count, axis),
        ),
        "spat.update_halo": (
            f"halo_axis = {axis} halo_sizes = {[low, high]}{rotate}",
            lambda g: with_halos(g, axis, low, high, rotate),
        ),
    }[name]
    return Case(name, clauses, axes, tuple(shape), reference)


KINDS = [
    *(
        (name, reduction)
        for name in ("shard.all_reduce", "shard.reduce", "spat.reduce_scatter")
        for reduction in REDUCTIONS
    ),
    *((name, rotate) for name in ("shard.shift", "spat.update_halo") for rotate in (False, True)),
    *((f"shard.{name}", None) for name in ("broadcast", "gather", "scatter")),
    ("spat.all_gather", None),
]


def values(shape, seed=0):
    """Small whole numbers, so that sums and products are exact in any order."""
    return np.random.default_rng(seed).choice(np.float32([-3, -2, -1, 1, 2, 3, 4]), shape)


def sharded(grid, inputs, body, outputs):
    """A function of `%x0`, ... that returns `%y0`, ..., with the types of one point's parts."""
    arguments = ", ".join(f"%x{i}: {tensor(x.shape[len(grid) :])}" for i, x in enumerate(inputs))
    types = ", ".join(tensor(y.shape[len(grid) :]) for y in outputs)
    results = ", ".join(f"%y{i}" for i in range(len(outputs)))
    return (
        f"shard.grid @grid(shape = {'x'.join(map(str, grid))})\n"
        f"func.func @main({arguments}) -> ({types}) {{\n{body}\nfunc.return {results} : {types}\n}}"
    )


def assert_computes(grid, inputs, body, expected):
    module = parse_ir(sharded(grid, inputs, body, expected))
    feed = {f"input{i}": x for i, x in enumerate(inputs)}
    for outputs in (interpret(module, feed), pimdsl.compile(module).run(feed)):
        for i, right in enumerate(expected):
            np.testing.assert_array_equal(outputs[f"output{i}"], right, f"%y{i} of\n{body}")


def assert_cases(grid, cases):
    inputs = [values(grid + case.shape, seed) for seed, case in enumerate(cases)]
    expected = [case.expected(grid, x) for case, x in zip(cases, inputs, strict=True)]
    lines = [
        f"%y{i} = {case.text(f'%x{i}', y.shape[len(grid) :])}"
        for i, (case, y) in enumerate(zip(cases, expected, strict=True))
    ]
    assert_computes(grid, inputs, "\n".join(lines), expected)


@pytest.mark.parametrize("grid", GRIDS, ids=str)
def test_every_collective(grid):
    rng = random.Random(str(grid))
    assert_cases(grid, [random_case(rng, grid, *kind) for kind in KINDS])


@pytest.mark.parametrize("count", range(2, 10))
def test_every_rotation(count):
    clause = "shift_axis = 0 offset = {} rotate".format
    cases = [
        Case("shard.shift", clause(offset), [0], (2,), lambda g, by=offset: shifted(g, by, True))
        for offset in range(1, count)
    ]
    assert_cases((count,), cases)


def test_scalars_and_groups_of_one():
    scalar = Case("shard.all_reduce", "reduction = min", [1], (), lambda g: [g.min()] * 3)
    assert_cases((2, 3), [scalar, Case("shard.all_reduce", "", [], (2,), lambda g: g)])


@pytest.mark.parametrize("grid", [(1,), (2,), (5,), (7,), (2, 3), (3, 3)], ids=str)
def test_chains_in_a_loop_leave_their_inputs_intact(grid):
    rng, shape, cases = random.Random(str(grid)), (4, 3), []
    while len(cases) < 5:
        name, variant = rng.choice(KINDS)
        case = random_case(rng, grid, name, variant)
        if case.shape == shape and variant != "product" and not name.endswith(("ther", "tter")):
            cases.append(case)
    x = result = values(grid + shape)
    for case in cases * 2:
        result = np.maximum(case.expected(grid, result) - result, x)
    steps = "\n".join(
        f"%moved{i} = {case.text(f'%v{i}', shape)}\n"
        f"%change{i} = spat.vsub %moved{i}, %v{i} : {tensor(shape)}\n"
        f"%v{i + 1} = spat.vmax %change{i}, %x0 : {tensor(shape)}"
        for i, case in enumerate(cases)
    )
    body = f"""{counting_to(2)}
        %y0 = scf.for %i = %c0 to %end step %c1 iter_args(%v0 = %x0) -> ({tensor(shape)}) {{
          {steps}
          scf.yield %v{len(cases)} : {tensor(shape)}
        }}"""
    assert_computes(grid, [x], body, [result])


def counting_to(end):
    named = {"c0": 0, "c1": 1, "end": end}
    return "\n".join(f"%{name} = arith.constant {n} : index" for name, n in named.items())


@pytest.mark.parametrize("count", [1, 3, 4, 6])
def test_roots_that_change_with_the_iteration_and_the_group(count):
    grid, x = (2, count), values((2, count, count))
    whole, part = tensor([count]), tensor([1])
    on = "on @grid grid_axes = [1]"
    body = f"""{counting_to(count)}
        %row = spat.core_index on @grid grid_axes = [0]
        %y0 = scf.for %i = %c0 to %end step %c1 iter_args(%v = %x0) -> ({whole}) {{
          %r = affine.apply affine_map<(i, row) -> ((i + row) mod {count})> (%i, %row)
          %b = shard.broadcast %x0 {on} root = [%r] : ({whole}, index) -> {whole}
          %t = shard.reduce %x0 {on} root = [%r] : ({whole}, index) -> {whole}
          %s = shard.scatter %v {on} scatter_axis = 0 root = [%r] : ({whole}, index) -> {part}
          %g = shard.gather %s {on} gather_axis = 0 root = [%i] : ({part}, index) -> {whole}
          %bt = spat.vadd %b, %t : {whole}
          %vg = spat.vadd %v, %g : {whole}
          %next = spat.vsub %bt, %vg : {whole}
          scf.yield %next : {whole}
        }}"""
    result = x.copy()
    for row, i in np.ndindex(grid):
        root, own = (i + row) % count, x[row]
        gathered = only_at(i, count, result[row, root])
        result[row] = own[root] + only_at(root, count, own.sum(0)) - (result[row] + gathered)
    assert_computes(grid, [x], body, [result])


def test_groups_may_repeat_a_collective_a_different_number_of_times():
    x, part = values((3, 3, 2)), tensor([2])
    body = f"""{counting_to(0)}
        %row = spat.core_index on @grid grid_axes = [0]
        %y0 = scf.for %i = %c0 to %row step %c1 iter_args(%v = %x0) -> ({part}) {{
          %sum = shard.all_reduce %v on @grid grid_axes = [1] : {part} -> {part}
          scf.yield %sum : {part}
        }}"""
    expected = np.stack([x[0], [x[1].sum(0)] * 3, [3 * x[2].sum(0)] * 3])
    assert_computes((3, 3), [x], body, [expected])


@pytest.mark.parametrize("grid", [(1, 1), (1, 7), (3, 2), (2, 4)], ids=str)
def test_queries(grid):
    rows, columns = np.indices(grid)
    points, width = rows * grid[1] + columns, grid[1]
    sizes = np.array([len(part) for part in np.array_split(range(10), width)])
    starts = [0, 1, 1, 4, 5, 8, 10][:width]
    on = "on @grid grid_axes"
    queries = {
        f"core_index {on} = [1]": [columns],
        f"core_index {on} = [0, 1]": [points],
        f"core_index {on} = [1, 0]": [columns * grid[0] + rows],
        f"neighbors {on} = [1]": [
            np.where(columns > 0, points - 1, -1),
            np.where(columns + 1 < width, points + 1, -1),
        ],
        f"neighbors {on} = [0] rotate": [np.roll(points, 1, 0), np.roll(points, -1, 0)],
        f"share 10 {on} = [1]": [(sizes.cumsum() - sizes)[columns], sizes[columns]],
        f"share 10 {on} = [1] offsets = {starts}": [
            np.take(starts, columns),
            np.diff([*starts, 10])[columns],
        ],
    }
    # An index becomes visible by picking its own value from a constant.
    lines = [f"%numbers = arith.constant dense<{np.arange(-1.0, 11).tolist()}> : tensor<12xf32>"]
    expected = []
    for query, answers in queries.items():
        numbers = range(len(expected), len(expected) + len(answers))
        lines.append(f"{', '.join(f'%q{i}' for i in numbers)} = spat.{query}")
        for i in numbers:
            lines.append(f"%at{i} = affine.apply affine_map<(q) -> (q + 1)> (%q{i})")
            lines.append(
                f"%y{i} = tensor.extract_slice %numbers[%at{i}] [1] [1]"
                " : tensor<12xf32> to tensor<1xf32>"
            )
        expected += [answer[..., None] for answer in answers]
    assert_computes(grid, [], "\n".join(lines), expected)


@pytest.mark.parametrize("count", [3, 4, 9])
def test_work_on_uneven_shares(count):
    """Each core handles its share of 7 elements, which for some of nine is none."""
    x = np.tile(values((7,)), (count, 1))
    body = """
        %start, %size = spat.share 7 on @grid grid_axes = [0]
        %own = tensor.extract_slice %x0[%start] [%size] [1] : tensor<7xf32> to tensor<?xf32>
        %squares = spat.vmul %own, %own : tensor<?xf32>
        %zeros = arith.constant dense<0.0> : tensor<7xf32>
        %placed = tensor.insert_slice %squares into %zeros[%start] [%size] [1]
            : tensor<?xf32> into tensor<7xf32>
        %y0 = shard.all_reduce %placed on @grid grid_axes = [0] : tensor<7xf32> -> tensor<7xf32>"""
    assert_computes((count,), [x], body, [x * x])


def test_a_function_without_collectives_runs_on_the_declared_grid():
    x = values((2, 3, 4))
    assert_computes((2, 3), [x, x], "%y0 = spat.relu %x1 : tensor<4xf32>", [np.maximum(x, 0)])


def test_a_hand_written_batch_may_use_any_cores():
    module = parse_ir("""
        shard.grid @grid(shape = 3)
        func.func @main(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
          %e = tensor.empty() : tensor<3x2xf32>
          %r = spat.scheduled_compute_batch %i = 0 to 3 cores [7, 2, 4] (%in = %x : tensor<3x2xf32>)
              shared_outs(%out = %e : tensor<3x2xf32>) {
            %at = spat.core_index on @grid grid_axes = [0]
            %own = tensor.extract_slice %in[%at, 0] [1, 2] [1, 1] : tensor<3x2xf32> to tensor<2xf32>
            %y = shard.shift %own on @grid grid_axes = [0] shift_axis = 0 offset = 1 rotate
                : tensor<2xf32> -> tensor<2xf32>
            spat.in_parallel {
              spat.parallel_insert_slice %y into %out[%i, 0] [1, 2] [1, 1]
                  : tensor<2xf32> into tensor<3x2xf32>
            }
          }
          func.return %r : tensor<3x2xf32>
        }""")
    feed = {"input0": values((3, 2))}
    for outputs in (interpret(module, feed), pimdsl.compile(module).run(feed)):
        np.testing.assert_array_equal(outputs["output0"], np.roll(feed["input0"], 1, 0))


def test_the_lowering_stays_rolled_on_a_large_grid():
    def lowered(count):
        x = values((count, 2))
        body = """
            %all = spat.all_gather %x0 on @grid grid_axes = [0] gather_axis = 0 : tensor<2xf32> -> T
            %y0 = shard.all_reduce %all on @grid grid_axes = [0] : T -> T"""
        whole = np.zeros((count, 2 * count))
        text = sharded((count,), [x], body.replace("T", tensor([2 * count])), [whole])
        return pimdsl.lower(parse_ir(text), "channels", cores="auto")

    assert len(list(lowered(200).walk())) == len(list(lowered(9).walk()))
