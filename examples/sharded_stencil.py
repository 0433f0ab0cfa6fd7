"""Compiles sharded_stencil.mlir, a stencil with halo exchange on six cores, and checks it."""

from pathlib import Path

import numpy as np

import pimdsl

program = pimdsl.compile(Path(__file__).with_suffix(".mlir"))

field = np.random.default_rng(0).normal(size=(8, 12)).astype(np.float32)
tiles = field.reshape(2, 4, 3, 4).swapaxes(1, 2)  # the grid's axes come first
result = program.run({"input0": tiles})["output0"].swapaxes(1, 2).reshape(8, 12)

for _ in range(5):
    padded = np.pad(field, 1)
    field = (padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]) / 4
np.testing.assert_allclose(result, field, atol=1e-5)
print(f"{program} matches numpy, and takes {program.time().latency_ns:.0f} ns")
