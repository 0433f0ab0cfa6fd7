"""How a layer is spread over the chip: what resource planning decides, and lowering carries out."""

from dataclasses import dataclass, fields
from typing import Any

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from pimdsl.ir.shapes import require

SPREAD = "spread"
"""The strategy of a plan without a window: `replicas` groups take boxes of `tile` elements."""

WRITTEN = "written"
"""A product of two run-time tensors on crossbars: a lane writes `tile` columns of a matrix, and
multiplies `row_block` vectors by them. `replicas` groups share the lanes."""

FOLLOW = ("follow-first", "follow-second")
"""The plan works on the lanes that made its first or second input, or else is spread."""

FOLLOW_USER = "follow-user"
"""The plan works on the lanes of its only user, which follows another plan, or else is spread."""


@dataclass(frozen=True)
class Mapping:
    """A strategy and its parameters. A strategy reads those that apply to it."""

    strategy: str
    replicas: int = 1
    """Copies of the layer side by side. Each owns a band of columns, and walks down it."""
    tile: int = 1
    """Output positions of a row that one lane computes. A band is a whole number of tiles."""
    row_replicas: int = 1
    """Copies of each band, which take turns at blocks of rows."""
    row_block: int = 1
    """Rows in such a block."""
    pack: int = 1
    """Positions that share one crossbar call or vector instruction."""
    chunk: int = 1
    """Packs whose patches exist at the same time."""
    input_parts: int = 1
    """Ranges of input channels on different cores, whose results are added."""
    patch_parts: int = 1
    """Further parts of each patch, for a kernel that is too large for a core even so."""
    output_parts: int = 1
    """Ranges of output channels on different cores."""
    interleave: int = 1
    """Array groups that a lane calls in turn, before it adds their results. If its matrix has
    fewer, the group holds copies of that. It pays only where `rob_size` lets calls overlap."""
    loaders: int = 0
    """Groups that take turns at loading the input's rows, and send each to those that read it.
    With 0, each group gets its strips for itself."""
    phase: int = 0
    """The phase in which its weights are written to crossbars. With 0 they are resident."""
    resident: int = 0
    """How many groups of a layer with a phase, from the first on, are resident even so."""

    @property
    def parts(self) -> int:
        return self.input_parts * self.patch_parts * self.output_parts

    @property
    def groups(self) -> int:
        """How many placement groups the layer has."""
        return self.replicas * self.row_replicas * self.parts


_COUNTS: dict[str, Any] = {field.name: field.default for field in fields(Mapping)[1:]}
"""Each with its default, which is also its least value."""


@irdl_attr_definition
class MappingAttr(Data[Mapping]):
    """How a layer is spread over the chip: a strategy, and counts that are 1 where left out.

    ```mlir
    #spat.mapping<"input-stationary", replicas = 8, tile = 7>
    ```

    With a `phase`, the layer's weights are written to crossbars while the program runs, except for
    those of its first `resident` groups. Both are 0 where left out.

    ```mlir
    #spat.mapping<"streamed-patch", output_parts = 4, phase = 2, resident = 1>
    ```
    """

    name = "spat.mapping"

    def verify(self) -> None:
        mapping = self.data
        for name, least in _COUNTS.items():
            require(getattr(mapping, name) >= least, f"{name} must be at least {least}")
            require(getattr(mapping, name) < 2**31, f"{name} must be less than 2^31")
        require(mapping.phase or not mapping.resident, "without a phase, all groups are resident")
        require(mapping.resident <= mapping.groups, f"resident must be at most {mapping.groups}")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Mapping:
        with parser.in_angle_brackets():
            strategy = parser.parse_str_literal()
            counts: dict[str, int] = {}
            while parser.parse_optional_punctuation(","):
                name = parser.parse_keyword_in(list(_COUNTS))
                parser.parse_punctuation("=")
                counts[name] = parser.parse_integer()
            return Mapping(strategy, **counts)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_attribute(StringAttr(self.data.strategy))
            for name, default in _COUNTS.items():
                if (count := getattr(self.data, name)) != default:
                    printer.print_string(f", {name} = {count}")
