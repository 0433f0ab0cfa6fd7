"""What a network gives on real numbers, and whether ideal values are close enough to that."""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp

from pimdsl import compiler
from pimdsl.decibels import note_left_out
from pimdsl.errors import PimNote
from pimdsl.interpreters import interpret
from pimdsl.reference import EVALUATOR
from pimdsl.tools.reference import (
    FLOOR,
    Arrays,
    error_in,
    magnitude,
    reference_outputs,
    relative_error,
)

_NARROW_TOLERANCES = {"bfloat16": 0.08, "float16": 0.01}  # ten steps of each type, near 1


class Reference(NamedTuple):
    source: str
    outputs: list[Arrays]
    """For each sample."""

    @classmethod
    def of_model(cls, args: argparse.Namespace, module: ModuleOp, samples: list[Arrays]) -> Self:
        """`module` is the model as it was read."""
        if compiler.is_ir(args.model):
            return cls("the interpreted input", [interpret(module, sample) for sample in samples])
        cut = {name: getattr(args, name) for name in compiler.IMPORT_OPTIONS}
        return cls(*reference_outputs(args.model, samples, **cut))

    def note_small_outputs(self) -> None:
        for name in self.outputs[0]:
            if 0 < (size := magnitude(_stacked(self.outputs, name))) < FLOOR:
                note = f"output {name!r} is at most {size:.1e}, below the error's floor of {FLOOR}"
                warnings.warn(note, PimNote, stacklevel=1)

    def describe(self, error: float, tolerance: float) -> str:
        return f"error {error:.1e} against {self.source} (tolerance {tolerance:g})"

    def verdict(self, results: list[Arrays], tolerance: float) -> tuple[bool, str]:
        """Whether the results are within the tolerance, and what to tell the user."""
        error = max(map(relative_error, results, self.outputs))
        figure = self.describe(error, tolerance)
        if error > tolerance:
            return False, "\n".join([f"FAILED: {figure}", *self._excuses(error)])
        return True, _unless(figure, [self._doubt(name, results, tolerance) for name in results[0]])

    def passing_integers(self, figure: str) -> str:
        """What to tell the user of integer values that pass with this figure."""
        for name in self.outputs[0]:
            note_left_out(name, _stacked(self.outputs, name))
        return _unless(figure, [self._emptiness(name) for name in self.outputs[0]])

    def _excuses(self, error: float) -> Iterator[str]:
        """How the reference, and not the program, may have caused this error."""
        dtypes = {values.dtype.name for values in self.outputs[0].values()}
        for dtype, tolerance in _NARROW_TOLERANCES.items():
            if dtype in dtypes and error <= tolerance:
                yield f"The reference rounds to {dtype}; for that, use --tolerance {tolerance}"
                return
        if self.source == EVALUATOR:
            yield f"{EVALUATOR} misreads some old opsets and functions, so it may be at fault"

    def _doubt(self, name: str, results: list[Arrays], tolerance: float) -> str | None:
        """Why it means little that this output is within the tolerance."""
        expected = _stacked(self.outputs, name)
        if (size := magnitude(expected)) >= FLOOR or expected.dtype.kind in "biu":
            return None
        if not size:
            return self._emptiness(name)
        error = error_in(_stacked(results, name), expected, floor=0)
        if error <= tolerance:
            return None
        return (
            f"{name!r} passes only by the floor: relative to its own size, its error is {error:.1e}"
        )

    def _emptiness(self, name: str) -> str | None:
        expected = _stacked(self.outputs, name)
        is_empty = expected.dtype.kind not in "biu" and not magnitude(expected)
        return f"{name!r} has no finite value but 0 to compare" if is_empty else None


def _unless(figure: str, doubts: list[str | None]) -> str:
    """The verdict on a figure that passes: ok, unless there are doubts."""
    if not (lines := [f"  {doubt}" for doubt in doubts if doubt]):
        return f"ok: {figure}"
    way_out = "Give inputs that make the outputs larger with --input"
    return "\n".join([f"inconclusive: {figure}, but", *lines, way_out])


def _stacked(samples: list[Arrays], name: str) -> NDArray[Any]:
    return np.stack([sample[name] for sample in samples])
