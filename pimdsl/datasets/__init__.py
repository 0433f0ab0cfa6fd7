"""Samples of a network's inputs and their labels, as users have them.

A `Dataset` says where they are and how to prepare them. `Samples` opens one for a network's inputs,
and reads only the samples that are asked for.
"""

from pimdsl.datasets.dataset import SOURCE_TYPES, Dataset, Source
from pimdsl.datasets.samples import Samples

__all__ = ["SOURCE_TYPES", "Dataset", "Samples", "Source"]
