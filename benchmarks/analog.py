"""The speed of analog runs, in CPU seconds on one thread.

Like those of `probes.py`, each measurement runs in a fresh process.
"""

import json
import resource
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import pimdsl
from benchmarks.accuracy import CALIBRATION_FILE, CIFAR_MODELS, JUDGED_FILE
from benchmarks.processes import RSS_UNIT_BYTES, run_command

NETWORK = "resnet8_mlperf"

NETWORK_CASES: dict[str, dict[str, Any]] = {
    "programming-error": {"programming_error": 0.005, "adc_range": "ideal"},
    "adc-programming-error": {"programming_error": 0.005},
    "adc-read-noise": {"read_noise": 0.005},
}


class ProductCase(NamedTuple):
    settings: dict[str, Any]
    their_vectors: int
    """CrossSim takes slow cases a vector at a time, so a part of them gives its time for all."""


VECTORS, _SIDE = 1000, 128
_WITH_ADC = {"adc_range": "full", "on_off_ratio": 11.37}  # no current lies between two codes
PRODUCT_CASES = {
    "adc": ProductCase(_WITH_ADC, VECTORS),
    "adc-read-noise": ProductCase(_WITH_ADC | {"read_noise": 0.02}, 100),
    "adc-wires": ProductCase(_WITH_ADC | {"wire_resistance": 0.3}, 20),
}

_REPEATS = 5  # of a run that takes a fraction of a second; the quickest counts
_MOST_DIFFERENCE = 0.05  # between the root mean square errors of the two simulators


def compile_network(folder: Path, program: Path) -> None:
    calibration = {"images": _images(folder / CALIBRATION_FILE)}
    pimdsl.compile(folder / f"{NETWORK}.onnx", values="integer", calibration=calibration).save(
        program
    )


def on_network(folder: Path, directory: Path, case: str) -> dict[str, Any]:
    images, start = _images(folder / JUDGED_FILE), time.process_time()
    program = pimdsl.Program.load(directory)
    inputs = {program.image.inputs[0].name: images}
    [scores] = program.run(inputs, analog=True, chip_fields=NETWORK_CASES[case]).values()
    chosen = scores.reshape(len(images), -1).argmax(axis=1)
    return {
        "seconds": time.process_time() - start,
        "bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT_BYTES,
        "settings": NETWORK_CASES[case],
        "top1": float((chosen == np.load(folder / JUDGED_FILE)["labels"]).mean()),
    }


def beside_crosssim(python: Path, case: str) -> dict[str, Any]:
    """Both times include programming the arrays."""
    settings, count = PRODUCT_CASES[case]
    random = np.random.default_rng(0)
    weights = random.integers(-127, 128, (_SIDE, _SIDE), np.int8)
    inputs = random.integers(-128, 128, (VECTORS, _SIDE), np.int8)
    program, seconds = pimdsl.compile(_product(weights), values="integer", cores=1), []
    for _ in range(_REPEATS):
        start = time.process_time()
        ours = program.run({"x": inputs[:, None]}, analog=True, chip_fields=settings)["y"]
        seconds.append(time.process_time() - start)
    with tempfile.TemporaryDirectory() as folder:
        given, results = Path(folder, "given.npz"), Path(folder, "results.npz")
        repeats = _REPEATS if count == VECTORS else 1
        np.savez(given, weights=weights, inputs=inputs[:count], repeats=repeats)
        script = Path(__file__).with_name("crosssim.py")
        run_command(python, "-I", script, given, json.dumps(settings), results)
        theirs = dict(np.load(results))
    exact = inputs[:count].astype(np.int64) @ weights
    our_error, their_error = (
        float(np.sqrt(np.mean(np.square(each - exact, dtype=np.float64))))
        for each in (ours[:count, 0], theirs["outputs"])
    )
    agree = abs(our_error / their_error - 1) <= _MOST_DIFFERENCE
    return {
        "settings": settings,
        "seconds": min(seconds),
        "their_seconds": float(theirs["seconds"]) * VECTORS / count,
        "their_vectors": count,
        "error": our_error,
        "their_error": their_error,
        "faults": [] if agree else [f"the errors are {our_error:.0f} and {their_error:.0f}"],
    }


def _images(path: Path) -> np.ndarray:
    return CIFAR_MODELS[NETWORK].prepare(np.load(path)["images"])[:, None].astype(np.float32)


def _product(weights: np.ndarray) -> onnx.ModelProto:
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "w"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.INT8, [1, _SIDE])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, [1, _SIDE])],
        [numpy_helper.from_array(weights, "w")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
