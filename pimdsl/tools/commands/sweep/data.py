"""The samples of a sweep: checked once for all points, and packed for workers elsewhere."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from pimdsl.analysis.sharding import program_ports
from pimdsl.datasets import Dataset, Samples
from pimdsl.dialects.pim.module import PortInfo, entry_function, options_of
from pimdsl.errors import PimError
from pimdsl.evaluation import Options, batches_of, require_something_to_measure
from pimdsl.evaluation.reference import Reference
from pimdsl.evaluation.scoring import Scoring
from pimdsl.tools.commands.sweep.model import onnx_bytes
from pimdsl.tools.commands.sweep.points import Model
from pimdsl.tools.data_flags import calibration_of, data_of

_MOST_SENT_BYTES = 2**30

_LABELS = ""
"""Their key in a batch. No input has this name."""


class WithData(NamedTuple):
    model: Model
    digest: str
    """Of all that the model holds or names."""
    measured: list[str]
    """The figures of accuracy that its points get."""


def with_data(
    source: bytes | str,
    module: ModuleOp,
    constants: dict[str, np.ndarray],
    args: argparse.Namespace,
) -> WithData:
    inputs, outputs = program_ports(entry_function(module))
    digest = sha256(source.encode() if isinstance(source, str) else source)
    model, measured = Model(source), list[str]()

    def add_to_digest(arrays: dict[str, np.ndarray]) -> None:
        for name, array in arrays.items():
            digest.update(repr((name, array.dtype, array.shape)).encode() + array.tobytes())

    def read(dataset: Dataset, samples: Samples, scoring: Scoring | None = None) -> Dataset:
        """Reads every sample, and so checks it. A cluster gets them as arrays."""
        batches, size = list[dict[str, np.ndarray]](), 0
        for batch in _batches(samples, scoring, inputs + outputs):
            add_to_digest(batch)
            if args.scheduler:
                batches.append(batch)
                if (size := size + sum(x.nbytes for x in batch.values())) > _MOST_SENT_BYTES:
                    raise PimError(
                        f"{samples.place} holds more than the 1 GiB that can be sent to a cluster; "
                        "use fewer samples, as with --limit, or local processes"
                    )
        if not args.scheduler:
            return dataset
        arrays = {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}
        labels = arrays.pop(_LABELS, None)
        return Dataset(arrays, labels=labels)

    add_to_digest(constants)
    if calibration := calibration_of(args):
        model = replace(model, calibration=read(calibration, Samples(calibration, inputs)))
    is_analog = args.analog or any(name.startswith("analog.") for name in args.chip_fields or ())
    if (data := data_of(args)) is None:
        if args.analog or args.seed is not None or args.seeds > 1:
            raise PimError("--analog, --seed and --seeds change only accuracy; add --data")
        return WithData(model, digest.hexdigest(), measured)

    options = Options(args.reference, args.scores, is_analog, args.seed, args.seeds)
    options.require_effect(args.chip_fields or ())
    if is_analog and "integer" not in (args.values or [options_of(module).values]):
        raise PimError("analog crossbars need integers; add --values integer")
    samples = Samples(data, inputs)
    scoring = Scoring(samples, outputs, args.scores)
    require_something_to_measure(samples, scoring, options)
    measured += ["top1", "top5"] * bool(scoring.labels) + ["clipped"] * is_analog
    if args.reference:
        Reference(Path(args.reference), inputs, outputs, constants).run(samples.read([0]))
        model = replace(model, reference=onnx_bytes(args.reference))
        measured += ["agreement", "snr_db"]
    evaluation = {"scores": scoring.name, "analog": is_analog, "seed": args.seed}
    evaluation |= {"seeds": args.seeds, "constants": constants if args.reference else None}
    model = replace(model, data=read(data, samples, scoring), evaluation=evaluation)
    digest.update(repr(evaluation).encode() + (model.reference or b""))
    return WithData(model, digest.hexdigest(), measured)


def _batches(
    samples: Samples, scoring: Scoring | None, ports: Sequence[PortInfo]
) -> Iterator[dict[str, np.ndarray]]:
    """Prepared samples by name, one in each row, with their labels."""
    for runs in batches_of(samples, ports):
        rows, batch = samples.rows_of(runs), samples.read(runs)
        if samples.per_run > 1:
            batch = {name: np.concatenate(stack)[: len(rows)] for name, stack in batch.items()}
        if scoring and (right := scoring.right_classes(rows)) is not None:
            batch[_LABELS] = right
        yield batch
