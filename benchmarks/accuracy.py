"""How well integer programs classify, beside onnxruntime's own static quantiser.

Like those of `probes.py`, each measurement runs in a fresh process.
"""

import logging
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp

import pimdsl
from benchmarks.probes import unequal_bits
from examples.resnet18 import resnet18
from pimdsl.errors import PimError
from pimdsl.interpreters import interpret
from pimdsl.tools.partial_lowering import quantized_ir
from pimdsl.tools.reference import Arrays, decibels, reference_outputs
from pimdsl.tools.stored_outputs import StoredOutputs

Stack = NDArray[Any]
"""Samples of a model's only input or output, along one more leading axis."""

CIFAR_FILES = CALIBRATION_FILE, JUDGED_FILE = "cifar10_100.npz", "cifar10_1000.npz"


class CifarModel(NamedTuple):
    prepare: Callable[[Stack], Stack]
    """From pixels of 0 to 255, with their channels last, to what the model takes."""
    is_quantized: bool = False
    is_trained: bool = True
    is_simulated: bool = True
    """Else the quantised IR is interpreted, which is far faster for attention."""


CIFAR_MODELS = {
    "resnet8_mlperf": CifarModel(lambda images: np.moveaxis(images, 3, 1)),
    "resnet8_qdq_nhwc": CifarModel(lambda images: images, is_quantized=True),
    "cct_transformer": CifarModel(
        lambda images: np.moveaxis(images, 3, 1) / 127.5 - 1, is_trained=False, is_simulated=False
    ),
}

IMAGENET_MODEL = "timm/resnet18.a1_in1k"

_CLASSES = 1000
_CALIBRATING_EVERY = 32
"""That gives 32 images, and `spatial-quantize` keeps all of so few."""
_CONFIRMED = 3
"""Images on which the program must equal the quantised IR."""
_CHUNK = 100
"""Images that onnxruntime is given at once, to bound the memory."""

# As the model's config.json has them.
_SIDE, _CROPPED_SHARE = 224, 0.95
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)

_PER_CHANNEL_OPSET = 13


def on_cifar(folder: Path, name: str) -> dict[str, Any]:
    model, kind = folder / f"{name}.onnx", CIFAR_MODELS[name]
    judged = np.load(folder / JUDGED_FILE)
    typical, images = (
        np.ascontiguousarray(kind.prepare(each["images"])[:, None], np.float32)
        for each in (np.load(folder / CALIBRATION_FILE), judged)
    )
    calibration = None if kind.is_quantized else {_input_name(model): typical}
    plans = quantized_ir(model, calibration=calibration)
    program = pimdsl.compile(plans)
    figures: dict[str, Any] = {"faults": _unequal_bits(program, plans, model, images)}
    if kind.is_simulated:
        ours, figures["run_seconds"] = _simulated(program, _input_name(model), images)
    else:
        ours = _interpreted(plans, _input_name(model), images)
    labels = judged["labels"] if kind.is_trained else None
    return figures | _compared(model, None if kind.is_quantized else typical, images, labels, ours)


def _simulated(program: pimdsl.Program, name: str, images: Stack) -> tuple[Stack, float]:
    """The outputs, and the CPU time of loading and running."""
    with tempfile.TemporaryDirectory() as directory:
        program.save(directory)
        start = time.process_time()
        [outputs] = pimdsl.Program.load(directory).run({name: images}).values()
        return outputs, time.process_time() - start


def _interpreted(plans: ModuleOp, name: str, images: Stack) -> Stack:
    return np.stack([each for image in images for each in interpret(plans, {name: image}).values()])


def on_imagenet(folder: Path) -> dict[str, Any]:
    """The quantised IR runs every image, as it is faster, and the program a few of them."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    paths, labels = labelled_pictures(folder)
    calibrates = np.arange(len(paths)) % _CALIBRATING_EVERY == 0
    typical, images = (_as_inputs(np.array(paths)[chosen]) for chosen in (calibrates, ~calibrates))
    parameters = load_file(hf_hub_download(IMAGENET_MODEL, "model.safetensors"))
    with tempfile.TemporaryDirectory() as directory:
        model = Path(directory, "float.onnx")
        onnx.save(resnet18(lambda name, _: parameters[name]), model)
        plans = quantized_ir(model, calibration={"image": typical})
        faults = _unequal_bits(pimdsl.compile(plans), plans, model, images)
        ours = _interpreted(plans, "image", images)
        return _compared(model, typical, images, labels[~calibrates], ours) | {"faults": faults}


def labelled_pictures(folder: Path) -> tuple[list[Path], NDArray[np.intp]]:
    """Each name starts with a WordNet id, and ImageNet numbers its classes in their order."""
    paths = sorted(folder.glob("n[0-9]*_*.JPEG"))
    ids, labels = np.unique([path.name.partition("_")[0] for path in paths], return_inverse=True)
    if len(ids) != _CLASSES:
        raise PimError(
            f"{folder} must have pictures of all {_CLASSES} classes, named like "
            f"n01440764_tench.JPEG, and has those of {len(ids)}"
        )
    return paths, labels


def _as_inputs(paths: Sequence[Path] | NDArray[Any]) -> Stack:
    from PIL import Image, ImageOps

    images = np.empty((len(paths), 1, 3, _SIDE, _SIDE), np.float32)
    for image, path in zip(images, paths, strict=True):
        with Image.open(path) as picture:
            bleed = (1 - _CROPPED_SHARE) / 2
            square = ImageOps.fit(picture.convert("RGB"), (_SIDE, _SIDE), bleed=bleed)
        image[0] = np.moveaxis((np.asarray(square, np.float32) / 255 - _MEAN) / _DEVIATION, 2, 0)
    return images


def _unequal_bits(
    program: pimdsl.Program, plans: ModuleOp, model: Path, images: Stack
) -> list[str]:
    samples: list[Arrays] = [{_input_name(model): image} for image in images[:_CONFIRMED]]
    return unequal_bits(StoredOutputs.of_program(program, samples), plans, samples)


def _compared(
    model: Path, typical: Stack | None, images: Stack, labels: Stack | None, ours: Stack
) -> dict[str, Any]:
    """`typical` are the calibration images, which a quantised model has no use for."""
    reference = _by_onnxruntime(model, images)
    outputs = {"reference": reference, "ours": ours}
    if typical is not None:
        with tempfile.TemporaryDirectory() as directory:
            quantized = _quantized_by_onnxruntime(model, typical, Path(directory))
            outputs["theirs"] = _by_onnxruntime(quantized, images)
    sizes = {"images": len(images), "calibration_images": 0 if typical is None else len(typical)}
    return sizes | {name: scores(each, reference, labels) for name, each in outputs.items()}


def scores(outputs: Stack, reference: Stack, labels: Stack | None) -> dict[str, Any]:
    """Of equal scores, the first class counts as chosen."""
    chosen, expected = (each.reshape(len(each), -1).argmax(axis=1) for each in (outputs, reference))
    return {
        "right": None if labels is None else int((chosen == labels).sum()),
        "agreeing": int((chosen == expected).sum()),
        "db": None if outputs is reference else decibels(outputs, reference),
    }


def _input_name(model: Path) -> str:
    return onnx.load(model, load_external_data=False).graph.input[0].name


def _by_onnxruntime(model: Path, images: Stack) -> Stack:
    name, outputs = _input_name(model), list[Stack]()
    for start in range(0, len(images), _CHUNK):
        _, results = reference_outputs(model, [{name: x} for x in images[start : start + _CHUNK]])
        outputs += [output for result in results for output in result.values()]
    return np.stack(outputs)


def _quantized_by_onnxruntime(model: Path, typical: Stack, directory: Path) -> Path:
    """Weights per channel, and else its defaults: QDQ on int8, and ranges from the extremes.

    Batch normalisation is folded first, as its manual advises.
    """
    import onnxruntime
    from onnxruntime.quantization import CalibrationDataReader, quantize_static

    name, proto = _input_name(model), onnx.load(model)
    if max(each.version for each in proto.opset_import if not each.domain) < _PER_CHANNEL_OPSET:
        proto = onnx.version_converter.convert_version(proto, _PER_CHANNEL_OPSET)
    folded, quantized = directory / "folded.onnx", directory / "quantized.onnx"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folded)
    onnxruntime.InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])
    feeds = ({name: image} for image in typical)

    class Reader(CalibrationDataReader):
        def get_next(self) -> Any:
            return next(feeds, None)

    logging.disable(logging.WARNING)  # it advises the folding that has just been done
    quantize_static(folded, quantized, Reader(), per_channel=True)
    return quantized
