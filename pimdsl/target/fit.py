"""Whether a compiled program also fits a chip other than its own."""

import warnings
from dataclasses import dataclass

from pimdsl.errors import PimError, PimNote
from pimdsl.target.chip import Chip
from pimdsl.target.image import ProgramImage
from pimdsl.target.listing import Listing


@dataclass(frozen=True)
class Footprint:
    """What a program needs of a chip, beyond the cores and crossbars that its listing shows."""

    matrices: list[list[tuple[int, ...]]]
    """For each core, the rows and columns of the matrix in each array group."""
    local_bytes: int
    activation_bits: int
    weight_bits: int

    @staticmethod
    def of_image(image: ProgramImage) -> "Footprint":
        chip = image.chip
        return Footprint(
            [list(image.group_shapes(core)) for core in range(len(image.cores))],
            max(image.peak_local_bytes, default=chip.local_memory_bytes),
            chip.activation_bits,
            chip.weight_bits,
        )

    @staticmethod
    def filling(listing: Listing, chip: Chip) -> "Footprint":
        """For a program without its data, which may use all of a crossbar and all of a memory."""
        rows, columns = chip.crossbar_rows, chip.crossbar_columns
        return Footprint(
            [[(rows, count * columns) for count in core.crossbars] for core in listing.cores],
            chip.local_memory_bytes,
            chip.activation_bits,
            chip.weight_bits,
        )

    def require_fit(self, listing: Listing, chip: Chip) -> None:
        listing.check_fits(chip)
        rows, columns = self._smallest_crossbar(listing)
        if rows > chip.crossbar_rows or columns > chip.crossbar_columns:
            has = f"{chip.crossbar_rows}x{chip.crossbar_columns}"
            raise _too_small(chip, "crossbar_size", f"{rows}x{columns}", has)
        if self.local_bytes > chip.local_memory_bytes:
            raise _too_small(chip, "local_memory", self.local_bytes, chip.local_memory_bytes)
        for field in ("activation_bits", "weight_bits"):
            needs, has = getattr(self, field), getattr(chip, field)
            if needs > has:
                raise _too_small(chip, field, needs, has)
            if needs < has:
                warnings.warn(
                    f"the program's instructions set {field} to {needs}, so it is timed at that "
                    f"width; compile it again to use the {has} bits of {chip.name!r}",
                    PimNote,
                    stacklevel=2,
                )

    def _smallest_crossbar(self, listing: Listing) -> tuple[int, int]:
        """On any chip, an array group keeps the number of crossbars that it was compiled with."""
        shares = [
            (rows, -(-columns // crossbars))
            for core, shapes in zip(listing.cores, self.matrices, strict=True)
            for crossbars, (rows, columns) in zip(core.crossbars, shapes, strict=True)
            if crossbars  # a rewritable group takes as many as it needs
        ]
        return max((r for r, _ in shares), default=0), max((c for _, c in shares), default=0)


def _too_small(chip: Chip, field: str, needs: object, has: object) -> PimError:
    return PimError(
        f"the program does not fit {chip.name!r}: it needs {field} {needs}, and that chip has "
        f"{has}; compile it again for that chip, or use --set {field}={needs}"
    )
