"""The resistance of an array's wires.

    input 0 --r--+--r--+        Each + is a cell, between its row's wire and its column's.
                 r     r        Each r is a segment of wire.
    input 1 --r--+--r--+
                 r     r
                0 V   0 V       The currents are sensed here.

The last two axes of an array are its rows and columns. `resistance` is a segment's, in units of
that of a cell at the greatest conductance.
"""

import numpy as np

from pimdsl.simulator.machine import Array


def effective_conductances(cells: Array, resistance: float) -> Array:
    """The current in each column for a unit voltage on each row, with the other rows at 0 V.

    The circuit is linear, so this one matrix gives the currents for any input.
    """
    rows, columns = cells.shape[-2:]
    if rows <= columns:
        return _solve_by_columns(cells, resistance)
    # By reciprocity, one may as well drive the columns and sense the rows, for smaller systems.
    return _mirrored(_solve_by_columns(_mirrored(cells), resistance))


def attenuations(cells: Array, resistance: float) -> Array:
    """How much of a small change in each cell's conductance is seen at the end of its column.

    This is an estimate, as it depends on the input: each wire is taken as a ladder by itself.
    """
    along_row = _along_rows(cells, resistance)
    down_column = _mirrored(_along_rows(_mirrored(cells), resistance))
    # With all rows driven, the column's wire would rise by 1 - down_column. About half of them are.
    across_cell = along_row * (1 + down_column) / 2
    return across_cell * down_column


def _mirrored(cells: Array) -> Array:
    """The same circuit, in which the sensed ends of the columns are the driven ends of rows."""
    return cells[..., ::-1, ::-1].swapaxes(-1, -2)


def _solve_by_columns(cells: Array, resistance: float) -> Array:
    """Nodal analysis, eliminating a column at a time from the far end of the rows.

    For the voltages v on the rows where they reach a column, that column and those beyond it draw
    the currents `load @ v`, and their outputs are `sensed @ v`.
    """
    *arrays, rows, columns = cells.shape
    identity = np.eye(rows)
    load, sensed = np.zeros((*arrays, rows, rows)), np.zeros((*arrays, columns, rows))
    for column in reversed(range(columns)):
        drawn = _column_admittance(cells[..., column], resistance)
        load += drawn
        sensed[..., column, :] = drawn.sum(axis=-2)  # all that a column draws leaves by its end
        # One segment nearer to the inputs, the voltages are higher by resistance * load @ v.
        divider = np.linalg.inv(identity + resistance * load)
        load = load @ divider
        sensed[..., column:, :] = sensed[..., column:, :] @ divider
    return sensed.swapaxes(-1, -2)


def _column_admittance(cells: Array, resistance: float) -> Array:
    """From the voltages on the rows to the currents through one column's cells."""
    rows = cells.shape[-1]
    # A current from row j raises the wire at row i by the resistance that their ways out share.
    segments_to_end = rows - np.arange(rows)
    shared = resistance * np.minimum.outer(segments_to_end, segments_to_end)
    # Ohm's law for the cells: currents = cells * (voltages - shared @ currents).
    identity, cells = np.eye(rows), cells[..., None]
    return np.linalg.solve(identity + cells * shared, identity * cells)


def _along_rows(cells: Array, resistance: float) -> Array:
    """The voltage at each cell of a ladder that is driven with 1."""
    dividers, load = np.empty_like(cells), np.zeros(cells.shape[:-1])
    for column in reversed(range(cells.shape[-1])):
        load += cells[..., column]
        dividers[..., column] = 1 / (1 + resistance * load)
        load *= dividers[..., column]
    return dividers.cumprod(axis=-1)
