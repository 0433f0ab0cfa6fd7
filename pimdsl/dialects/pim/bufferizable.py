"""What an op tells bufferization about itself, after MLIR's `BufferizableOpInterface`."""

from dataclasses import dataclass

from pimdsl.dialects.pim.cores import Space


@dataclass(frozen=True)
class Usage:
    """What an op does with one of its tensor or memref operands."""

    reads: bool = True
    """Whether its contents matter, as they also do where only a part is overwritten."""
    writes: bool = False
    alias: int | None = None
    """The number of the result that lies in its buffer. Any other result gets a new buffer."""
    memory: Space | None = None
    """Where it must lie, if that matters: in local memory, or as a constant in the crossbars."""
    contiguous: bool = False
    """Whether its elements must follow each other. The op then gets it with a single axis."""
    elementwise: bool = False
    """Whether each element is needed only for its own place, so that it may be overwritten."""
    copied: bool = False
    """Whether it is only copied, so that nothing is written if it lies in its place already."""


VECTOR = Usage(memory=Space.LOCAL, contiguous=True)
"""What an instruction reads."""


class Bufferizable:
    """An op that `bufferize-pim` can move from tensors to buffers.

    The pass makes the op again, with memrefs for its tensors and without results. So each result
    must be the alias of an operand that the op writes.
    """

    def usage(self, operand: int) -> Usage:
        raise NotImplementedError
