"""Counting how often a network's scores are right."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pimdsl.datasets import Samples
from pimdsl.datasets.inputs import AnyPort
from pimdsl.datasets.labels import squeezed
from pimdsl.datasets.stacks import Rows
from pimdsl.decibels import Powers, bounded, note_left_out
from pimdsl.errors import PimError, PimNote
from pimdsl.evaluation.result import Figures
from pimdsl.target.fields import suggestion

Array = NDArray[Any]
Arrays = Mapping[str, Array]


class Scoring:
    """Which output scores the classes, and the right class for each sample."""

    def __init__(self, samples: Samples, outputs: Sequence[AnyPort], name: str | None):
        self._per_run, self.labels = samples.per_run, samples.labels()
        self._shapes = {port.name: self._sample_shape(port, samples) for port in outputs}
        self.name = self._choose(name)

    def _sample_shape(self, port: AnyPort, samples: Samples) -> tuple[int, ...]:
        if self._per_run == 1:
            return squeezed(port.shape)
        if port.shape[:1] != (self._per_run,):
            raise PimError(
                f"{samples.place} would be run in batches of {self._per_run}, but output "
                f"{port.name!r} has no such axis; store it as N times the input's whole shape"
            )
        return squeezed(port.shape[1:])

    def _class_axis(self, name: str) -> int | None:
        """Without labels, only a row of numbers, or several such rows, is taken for scores."""
        shape = self._shapes[name]
        if self.labels:
            return self.labels.class_axis(shape)
        return len(shape) - 1 if len(shape) in (1, 2) else None

    def _choose(self, name: str | None) -> str | None:
        if name is not None and name not in self._shapes:
            hint = suggestion(name, self._shapes) or f"; it has {list(self._shapes)}"
            raise PimError(f"--scores: the network has no output {name!r}{hint}")
        tried = list(self._shapes) if name is None else [name]
        fitting = [each for each in tried if self._class_axis(each) is not None]
        if not fitting and (self.labels or name is not None):
            found = ", ".join(f"{each!r} has {list(self._shapes[each]) or 1}" for each in tried)
            labels = f" for the labels of {self.labels.place}" if self.labels else ""
            raise PimError(
                f"no output has a score for each class{labels}: for a sample, {found}. "
                "Data without labels can be judged with --reference"
            )
        if len(fitting) > 1:
            note = f"output {fitting[0]!r} is read as the scores; --scores chooses another"
            warnings.warn(note, PimNote, stacklevel=1)
        return fitting[0] if fitting else None

    def right_classes(self, rows: Rows) -> Array | None:
        if self.labels is None or self.name is None:
            return None
        return self.labels.read(rows, self._shapes[self.name])

    def by_sample(self, outputs: Arrays, count: int) -> dict[str, Array]:
        """From a stack of runs to one of `count` samples."""
        runs = {name: outputs[name] for name in self._shapes}
        return {
            name: values.reshape(len(values) * self._per_run, *self._shapes[name])[:count]
            for name, values in runs.items()
        }

    def scores(self, outputs: Arrays) -> Array | None:
        """With the classes on the last axis."""
        if self.name is None:
            return None
        return np.moveaxis(outputs[self.name], 1 + (self._class_axis(self.name) or 0), -1)


class Tally:
    """One pass over the data, batch by batch."""

    def __init__(self, scoring: Scoring):
        self._scoring = scoring
        self._choices, self._hits = 0, defaultdict[str, int](int)
        self._powers = defaultdict[str, Powers](Powers)

    def add(self, outputs: Arrays, right: Array | None, expected: Arrays | None = None) -> None:
        for name, values in (expected or {}).items():
            note_left_out(name, values)
            if np.isfinite(values).any():
                self._powers[name].add(outputs[name], values)
        if (scores := self._scoring.scores(outputs)) is None:
            return
        self._choices += scores[..., 0].size
        if right is not None:
            ranks = _ranks(scores, right)
            self._hits["top1"] += int((ranks < 1).sum())
            self._hits["top5"] += int((ranks < 5).sum())
        if expected and (theirs := self._scoring.scores(expected)) is not None:
            agrees = _ranks(scores, theirs.argmax(axis=-1)) < 1
            self._hits["agreement"] += int((agrees & ~np.isnan(theirs).any(axis=-1)).sum())

    def figures(self) -> Figures:
        decibels = [bounded(each.decibels) for each in self._powers.values()]
        shares = {name: hits / self._choices for name, hits in self._hits.items()}
        return Figures(**shares, snr_db=min(decibels, default=None))


def _ranks(scores: Array, classes: Array) -> Array:
    """How many classes come before these. Of equal scores the first wins, as with `argmax`."""
    own = np.take_along_axis(scores, classes[..., None], axis=-1)
    is_earlier = np.arange(scores.shape[-1]) < classes[..., None]
    ahead = ((scores > own) | ((scores == own) & is_earlier)).sum(axis=-1)
    return np.where(np.isnan(scores).any(axis=-1), np.inf, ahead)
