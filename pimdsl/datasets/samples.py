"""A data set that is open for a network's inputs."""

import warnings
from collections.abc import Sequence

import numpy as np

from pimdsl.arguments import require_type
from pimdsl.datasets import sources
from pimdsl.datasets.dataset import SOURCE_TYPES, Dataset, Source
from pimdsl.datasets.inputs import AnyPort
from pimdsl.datasets.labels import FolderLabels, Labels, given_labels
from pimdsl.datasets.stacks import Array, Rows
from pimdsl.errors import PimError, PimNote


class Samples:
    """A run is what the network takes at once: one sample, or as many as its batch axis holds.

    100 images for an input of 1x3x32x32 may come as 100x3x32x32 or as 100x1x3x32x32. For an input
    of 8x3x32x32, the former are 13 runs, and the last image fills up the last of them.
    """

    def __init__(self, source: Source, ports: Sequence[AnyPort]):
        require_type("the data", source, *SOURCE_TYPES)
        self._dataset = source if isinstance(source, Dataset) else Dataset(source)
        if not ports:
            raise PimError("the network has no input, so it takes no samples")
        self._inputs, self._own_labels = sources.find(self._dataset, ports)
        first = self._inputs[0]
        for each in self._inputs:
            if each.count != first.count:
                raise PimError(
                    f"every input needs equally many samples, and {first.place} has {first.count} "
                    f"but {each.place} has {each.count}"
                )
            if each.per_run != first.per_run:
                raise PimError(
                    f"{first.place} gives {first.per_run} of its rows to a run of the network, but "
                    f"{each.place} gives {each.per_run}; store each as N times its input's shape"
                )
        self.place, self.per_run, self._stored = first.place, first.per_run, first.count
        self._rows = _evenly_spaced(first.count, self._dataset.limit or first.count)
        self.count = len(self._rows)
        self.runs = -(-self.count // self.per_run)
        if self.per_run > 1:
            note = f"the first axis of {first.port.name!r} is read as a batch of {self.per_run}"
            warnings.warn(f"{note} samples", PimNote, stacklevel=1)

    def read(self, runs: Sequence[int] | Rows) -> dict[str, Array]:
        """Each input's values, stacked on one more leading axis as `Program.run` takes them.

        Past the end, the last sample is repeated.
        """
        rows = self._rows.take(self._numbers(runs), mode="clip")
        return {x.port.name: x.read(rows).reshape(len(runs), *x.port.shape) for x in self._inputs}

    def read_some(self, most: int) -> dict[str, Array]:
        """At most so many runs."""
        return self.read(_evenly_spaced(self.runs, most))

    def rows_of(self, runs: Sequence[int] | Rows) -> Rows:
        """The samples in these runs, as the source numbers them, without any that fill up."""
        numbers = self._numbers(runs)
        return self._rows[numbers[numbers < self.count]]

    def _numbers(self, runs: Sequence[int] | Rows) -> Rows:
        return np.add.outer(np.asarray(runs) * self.per_run, np.arange(self.per_run)).ravel()

    def labels(self) -> Labels | None:
        if self._dataset.labels is not None:
            labels = given_labels(self._dataset.labels)
            self._inputs[0].note_order()
        else:
            labels = self._own_labels() if self._own_labels else None
        if self._dataset.classes is not None and not isinstance(labels, FolderLabels):
            raise PimError(
                f"--classes is for class folders, and no labels of {self.place} are such"
            )
        if labels and labels.count != self._stored:
            raise PimError(
                f"{labels.place} has {labels.count} labels, and {self.place} has {self._stored} "
                "samples; each needs one"
            )
        return labels


def _evenly_spaced(count: int, most: int) -> Rows:
    """Data is often sorted by class, so its first samples would not stand for it."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
