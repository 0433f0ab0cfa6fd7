"""The lanes of a product whose right operand is written to crossbars."""

from pimdsl.building.tiling import contiguous_box, even_piece
from pimdsl.ir.shapes import Shape


def written_box(result: Shape, rhs: Shape, vectors: int, columns: int) -> Shape:
    """What a lane computes with one written matrix: at most so many vectors, and columns.

    The vectors may come from any batches that share the matrix.
    """
    sharing = [size if own == 1 else 1 for size, own in zip(result, rhs[:-2], strict=False)]
    return (*contiguous_box((*sharing, result[-2]), vectors), even_piece(result[-1], columns))
