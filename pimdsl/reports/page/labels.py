"""Short labels for layers, whose names may be hundreds of characters long."""

import re
from collections import defaultdict
from collections.abc import Iterable
from os.path import commonprefix

LONGEST = 34
"""About what a cell of the layer table holds on one line."""

_SEPARATORS = ";/:"
_LONGEST_WORD = 16
_END_AFTER_WORD = 30
"""A label that needs a word in front, to tell it from another, has less room for its end."""


def short_labels(names: Iterable[str]) -> dict[str, str]:
    """A different label for each name: its end, which is where exporters say most.

    Names that end alike also keep the word in which they first differ, as in
    `layer.0…/self/query/MatMul` and `layer.1…/self/query/MatMul`.
    """
    labels = {name: _end(name, LONGEST) for name in names}
    for alike in _clashes(labels):
        shared = commonprefix(alike)
        word_start = max(map(shared.rfind, _SEPARATORS)) + 1
        start = max(word_start, len(shared) - _LONGEST_WORD // 2)
        for name in alike:
            word = re.split(f"[{_SEPARATORS}]", name[start:])[0][:_LONGEST_WORD]
            labels[name] = word + _end(name, _END_AFTER_WORD)
    for alike in _clashes(labels):
        for number, name in enumerate(alike, 1):
            labels[name] += f" ({number})"
    return labels


def last_word(name: str) -> str:
    return _end(re.split(f"[{_SEPARATORS}]", name.rstrip(_SEPARATORS))[-1], LONGEST)


def _end(name: str, most: int) -> str:
    """Cuts at a separator, unless that leaves less than a third of the room.

    A `;` comes first, since TensorFlow joins the whole names of fused nodes with it.
    """
    if len(name) <= most:
        return name
    end = name[1 - most :]
    cuts = (end.find(separator, 0, 2 * most // 3) for separator in _SEPARATORS)
    return "…" + end[next((cut for cut in cuts if cut >= 0), 0) :].lstrip(";")


def _clashes(labels: dict[str, str]) -> list[list[str]]:
    by_label = defaultdict[str, list[str]](list)
    for name, label in labels.items():
        by_label[label].append(name)
    return [names for names in by_label.values() if len(names) > 1]
