"""The folder of models, programs and results, which lets a run go on where another stopped."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import networks
from benchmarks.processes import PIMDSL, describe_machine, in_fresh_process, run_command
from pimdsl.files import atomic_file

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
DEFAULT_FOLDER = ROOT / "build" / "bench"

Result = dict[str, Any]


class Workspace:
    def __init__(
        self,
        folder: Path = DEFAULT_FOLDER,
        *,
        chiptest: Path | None = None,
        second_chip: Path | None = None,
        data: Path | None = None,
        imagenet: Path | None = None,
        crosssim: Path | None = None,
        jobs: int = 1,
    ) -> None:
        self.folder, self.chiptest, self.second_chip = folder, chiptest, second_chip
        self.data, self.imagenet, self.crosssim = data, imagenet, crosssim
        self.machine = describe_machine() + (f"; {jobs} jobs at once" if jobs > 1 else "")
        definitions = [Path(networks.__file__), ROOT / "examples" / "resnet18.py"]
        self._models = folder / "models" / _digest(definitions)
        self.source = _digest([*definitions, *sorted((ROOT / "pimdsl").rglob("*.py"))])
        self._writing_model = threading.Lock()

    def stored(self, key: str) -> Result | None:
        path = self.folder / f"{key}.json"
        return json.loads(path.read_text()) if path.exists() else None

    def result(self, key: str, measure: Callable[[], Result]) -> Result:
        """The stored result, if the source is as it was then; else a new one."""
        if (result := self.stored(key)) and result["source"] == self.source:
            return result
        path = self.folder / f"{key}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # an old figure must not stand in for a failure
        result = measure() | {"source": self.source, "machine": self.machine}
        with atomic_file(path) as file:
            file.write(json.dumps(result, indent=1).encode())
        return result

    def model(self, network: str, side: int | None = None, batch: int = 1) -> Path:
        path = self._models / f"{network}-{batch}x{side or networks.NETWORKS[network].side}.onnx"
        return self._written(path, partial(networks.write, network, side=side, batch=batch))

    def calibration(self, network: str) -> Path:
        path = self._models / f"{network}.npz"
        return self._written(path, partial(networks.write_calibration, network))

    def _written(self, path: Path, write: Callable[[Path], None]) -> Path:
        with self._writing_model:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                unfinished = path.with_suffix(f".part{path.suffix}")
                in_fresh_process(write, unfinished)
                unfinished.rename(path)
        return path

    def program(
        self, network: str, variant: str, *flags: str | Path, batch: int = 1
    ) -> tuple[Path, Result]:
        """A program that `pimdsl compile` wrote, and what the command cost."""
        key = f"programs/{network}-{variant}"

        def measure() -> Result:
            model = self.model(network, batch=batch)
            finished = run_command(PIMDSL, "compile", model, "-o", self.folder / key, *flags)
            return {"compile_seconds": finished.seconds, "compile_bytes": finished.peak_bytes}

        return self.folder / key, self.result(key, measure)


def _digest(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]
