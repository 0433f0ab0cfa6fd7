"""Crossbars for products of two run-time tensors, on a chip whose weights take turns.

Such a product needs its crossbar only while one of its lanes runs. So all products on a core can
share one, which the phases then do without. The scheduler sets it aside in `lend_crossbars`.
"""

from collections.abc import Iterator

import numpy as np

from pimdsl.dialects.spatial.mapping import WRITTEN
from pimdsl.ir.syntax import Ints
from pimdsl.strategies import Candidates
from pimdsl.transforms.spatial_plan_resources.table import CandidateTable


def tables_for_phases(table: CandidateTable) -> Iterator[tuple[list[Ints], CandidateTable]]:
    """Without such products on crossbars, and then with a crossbar of each core set aside for them.

    Each comes with the rows of `table` that it has kept for each actor.
    """
    chip = table.chip
    borrowed = [each["crossbars"] * (each["strategy"] == WRITTEN) for each in table.candidates]
    for loan in range(1 + any(each.any() for each in borrowed)):
        left = chip.crossbars_per_core - loan
        rows, candidates = [], []
        for found, own in zip(table.candidates, borrowed, strict=True):
            crossbars = found["crossbars"] - own
            rows.append(np.flatnonzero((own <= loan) & (crossbars <= left)))
            candidates.append(Candidates(found.columns | {"crossbars": crossbars}).where(rows[-1]))
        if left and all(map(len, rows)):
            smaller = chip.with_fields({"crossbar_count": left})
            yield rows, CandidateTable(table.actors, smaller, table.options, candidates)
