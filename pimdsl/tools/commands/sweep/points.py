"""One point of a sweep, and the work that a worker does for it."""

import warnings
from collections.abc import Generator
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

import pimdsl
from pimdsl.errors import PimError, PimNote
from pimdsl.ir_files.reading import parse_ir
from pimdsl.reports.quantization import least_total_db
from pimdsl.tools.console import explanation

FITS, REFUSED, CRASHED = "ok", "refused", "error"
FIGURES = (
    *("latency_ns", "period_ns", "energy_pj", "crossbars"),
    *("cores_used", "peak_local_bytes", "instructions"),
)
LEAST_DB = "least_db"
"""One more figure, which only calibrated integer values have."""


@dataclass(frozen=True)
class Model:
    """It names no file, since a worker may see other files."""

    source: bytes | str
    """An ONNX model or IR text, with all its weights inside."""
    calibration: dict[str, NDArray[Any]] | None = None


@dataclass(frozen=True)
class Point:
    key: str
    """A hash of all that the outcome depends on."""
    label: str
    settings: dict[str, Any]
    """The values that the command line gives, as the table shows them."""
    options: dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    status: str
    figures: dict[str, Any] = field(default_factory=dict)
    reason: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def crashed(self) -> bool:
        return self.status == CRASHED


WORKER_DIED = Outcome(CRASHED, reason="its worker died, perhaps for lack of memory")

Finished = Generator[tuple[Point, Outcome], None, None]
"""Each point as it finishes. Closing it stops the others."""


def source_digest() -> str:
    """Of pimdsl's own code. A version number would not change when someone edits a pass."""
    paths = sorted(Path(pimdsl.__file__).parent.rglob("*.py"))
    return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def evaluate(model: Model, point: Point) -> Outcome:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PimNote)
        try:
            figures = _figures(model, point.options)
        except Exception as error:
            status = REFUSED if isinstance(error, PimError) else CRASHED
            return Outcome(status, reason=" ".join(explanation(error).split()))
    notes = (str(each.message) for each in caught if issubclass(each.category, PimNote))
    return Outcome(FITS, figures, notes=list(dict.fromkeys(notes)))


def _figures(model: Model, options: dict[str, Any]) -> dict[str, Any]:
    source = parse_ir(model.source) if isinstance(model.source, str) else model.source
    calibration = None if options.get("values") == "ideal" else model.calibration
    program = pimdsl.compile(source, calibration=calibration, **options)
    image, timing = program.image, program.time()
    return {
        "latency_ns": timing.latency_ns,
        "period_ns": round(timing.period_ns, 3),
        "energy_pj": round(timing.energy_pj, 3),
        "crossbars": sum(sum(core.crossbars) for core in timing.listing.cores),
        "cores_used": sum(len(core.code) > 0 for core in image.cores),
        "peak_local_bytes": max(image.peak_local_bytes, default=0),
        "instructions": timing.instructions,
        LEAST_DB: least_total_db(image.metadata),
    }
