"""How to evaluate, checked before the long work."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

from pimdsl.arguments import require_path, require_type
from pimdsl.constants import Constants, constant_arrays
from pimdsl.datasets import Source
from pimdsl.errors import PimError, PimNote
from pimdsl.simulator.analog import changes_values
from pimdsl.target.chip import full_key


@dataclass(frozen=True, eq=False)
class Options:
    """Those of `Program.evaluate`."""

    reference: str | Path | None = None
    scores: str | None = None
    analog: bool = False
    seed: int | None = None
    seeds: int = 1
    calibration: Source | None = None
    jobs: int = 1
    constants: Constants | None = None

    def __post_init__(self) -> None:
        if self.reference is not None:
            require_path("reference", self.reference)
        if constant_arrays(self.constants) and self.reference is None:
            raise PimError("--constant fixes an input of the reference; add --reference")
        require_type("scores", self.scores, str | None, "the name of an output")
        require_type("analog", self.analog, bool, "True or False")
        seed = 0 if self.seed is None else self.seed
        for name, value, least in (
            ("seed", seed, 0),
            ("seeds", self.seeds, 1),
            ("jobs", self.jobs, 1),
        ):
            require_type(name, value, Integral, "a whole number")
            if value < least:
                raise PimError(f"{name} must be at least {least}, not {value}")

    @property
    def each_seed(self) -> list[int | None]:
        """None stands for exact values."""
        first = int(self.seed or 0)
        return list(range(first, first + self.seeds)) if self.analog else [None]

    def require_effect(self, chip_fields: Iterable[str]) -> None:
        """An exact result must not pass for one of the analog settings that were asked for."""
        if self.analog:
            return
        fields = [name for name in chip_fields if changes_values(name)]
        idle = {f"--set {name}": full_key(name).startswith("analog.") for name in fields}
        idle["--seed"], idle["--seeds"] = self.seed is not None, self.seeds != 1
        idle["--calibration"] = self.calibration is not None
        for flag, is_given in idle.items():
            if is_given:
                raise PimError(f"{flag} has no effect on exact values; add --analog")
        for name in fields:  # It may be there for its cost.
            warnings.warn(f"{name} changes accuracy only with --analog", PimNote, stacklevel=1)
