"""One point of a sweep, and the work that a worker does for it."""

import tempfile
from collections.abc import Callable, Generator, Iterable
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pimdsl
from pimdsl.datasets import Dataset
from pimdsl.errors import PimError
from pimdsl.ir_files.reading import parse_ir
from pimdsl.processes import recorded_notes
from pimdsl.program import Program
from pimdsl.reports.quantization import least_total_db
from pimdsl.simulator.timing import Timing
from pimdsl.tools.console import explanation

FITS, REFUSED, CRASHED = "ok", "refused", "error"

_T = TypeVar("_T")


@dataclass(frozen=True)
class Model:
    """What all points share. For a cluster it names no file, since a worker may see other files."""

    source: bytes | str
    """An ONNX model or IR text, with all its weights inside."""
    calibration: Dataset | None = None
    data: Dataset | None = None
    reference: bytes | None = None
    """An ONNX model, like `source`."""
    evaluation: dict[str, Any] = field(default_factory=dict)
    """The other options of `Program.evaluate`."""


@dataclass(frozen=True)
class Point:
    key: str
    """A hash of all that the outcome depends on."""
    settings: dict[str, Any]
    """The values that the command line gives, as the table shows them."""
    varying: tuple[str, ...]
    """The names of those in which points differ."""
    options: dict[str, Any]
    """Those of the compiler."""
    program_key: str
    """Points that have the same one share a program."""
    late_fields: dict[str, Any]
    """The chip fields that no compiler pass reads."""

    @property
    def label(self) -> str:
        return self.label_without(None) or "the only point"

    def label_without(self, left_out: str | None) -> str:
        return " ".join(
            f"{name}={self.settings[name]}" for name in self.varying if name != left_out
        )


def by_program(points: Iterable[Point]) -> list[list[Point]]:
    groups: dict[str, list[Point]] = {}
    for point in points:
        groups.setdefault(point.program_key, []).append(point)
    return list(groups.values())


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
    """Of pimdsl's code and presets. A version number would not change when someone edits a pass."""
    paths = sorted(
        x for x in Path(pimdsl.__file__).parent.rglob("*") if x.suffix in (".py", ".toml")
    )
    return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


class Compiled(NamedTuple):
    program: Program
    notes: list[str]


def compile_point(model: Model, point: Point) -> Compiled | Outcome:
    """An outcome says why there is no program."""
    source = model.source
    calibration = None if point.options.get("values") == "ideal" else model.calibration

    def work() -> Program:
        read = parse_ir(source) if isinstance(source, str) else source
        return pimdsl.compile(read, calibration=calibration, **point.options)

    result = _attempt(work)
    return result if isinstance(result, Outcome) else Compiled(*result)


def measure_point(model: Model, point: Point, shared: Compiled | Outcome | None = None) -> Outcome:
    """A point that shares no program compiles its own."""
    compiled = compile_point(model, point) if shared is None else shared
    if isinstance(compiled, Outcome):
        return compiled
    result = _attempt(lambda: _figures(model, compiled.program, point.late_fields))
    if isinstance(result, Outcome):
        return result
    figures, notes = result
    return Outcome(FITS, figures, notes=list(dict.fromkeys(compiled.notes + notes)))


def _attempt(work: Callable[[], _T]) -> tuple[_T, list[str]] | Outcome:
    """Its result and its notes, or how it failed."""
    try:
        with recorded_notes() as notes:
            result = work()
    except Exception as error:
        status = REFUSED if isinstance(error, PimError) else CRASHED
        return Outcome(status, reason=" ".join(explanation(error).split()))
    return result, notes


def _figures(model: Model, program: Program, fields: dict[str, Any]) -> dict[str, Any]:
    if model.data is None:
        return _costs(program, program.time(chip_fields=fields))
    is_calibrated = program.image.chip.with_fields(fields).analog.adc_range == "calibrated"
    calibration = model.calibration if is_calibrated and model.evaluation["analog"] else None
    with tempfile.TemporaryDirectory() as folder:
        reference = None
        if model.reference:
            (reference := Path(folder, "reference.onnx")).write_bytes(model.reference)
        evaluation = program.evaluate(
            model.data,
            reference=reference,
            calibration=calibration,
            chip_fields=fields,
            **model.evaluation,
        )
    return _costs(program, evaluation.timing) | evaluation.accuracy()


def _costs(program: Program, timing: Timing) -> dict[str, Any]:
    image, efficiency = program.image, asdict(timing.efficiency)
    by_part = efficiency.pop("energy_by_part_pj")
    del efficiency["operations"]
    return {
        "latency_ns": timing.latency_ns,
        "period_ns": round(timing.period_ns, 3),
        "energy_pj": round(timing.energy_pj, 3),
        "crossbars": sum(timing.crossbars),
        "cores_used": sum(len(core.code) > 0 for core in image.cores),
        "peak_local_bytes": max(image.peak_local_bytes, default=0),
        "instructions": timing.instructions,
        **{name: figure and float(f"{figure:.6g}") for name, figure in efficiency.items()},
        **{f"{part}_energy_pj": spent and round(spent, 3) for part, spent in by_part.items()},
        **({"cell_writes": timing.cell_writes} if timing.listing.rewrites else {}),
        "least_db": least_total_db(image.metadata),
    }
