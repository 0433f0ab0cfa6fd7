"""Compiles other people's ONNX models, runs the instructions, and compares with onnxruntime.

    python -m benchmarks.onnx_coverage shared   the models in the folder of --data
    python -m benchmarks.onnx_coverage light    the nine in the onnx package, with random weights
    python -m benchmarks.onnx_coverage minilm   a BERT encoder, downloaded from Hugging Face
    python -m benchmarks.onnx_coverage nodes    ONNX's node tests
    python -m benchmarks.onnx_coverage plans    the same, interpreted as plans, which is far quicker
    python -m benchmarks.onnx_coverage integers the ops that are read as others, on integer values
    python -m benchmarks.onnx_coverage opsets   the same in each version of their op, only imported
    python -m benchmarks.onnx_coverage random   2,000 random graphs on random chips

Further arguments keep only the cases whose name contains one of them.
"""

import argparse
import subprocess
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import pimdsl
from benchmarks.workspace import SHARED
from pimdsl.errors import PimError, PimNote
from pimdsl.frontend import load_model
from tests.frontend.decomposed_cases import MODELS, decibels_on_integers
from tests.frontend.models import (
    as_instructions,
    as_plans,
    assert_close,
    by_onnxruntime,
    random_inputs,
    session_of,
)
from tests.frontend.node_cases import ON_NAN, NodeCase, node_cases
from tests.frontend.opset_cases import opset_cases, versions
from tests.frontend.random_models import random_chip, random_model

Cases = Iterator[tuple[str, Callable[[], str]]]
"""Each case returns what it measured, or raises."""

LEAST_DECIBELS = 20
LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"


def compare(model: onnx.ModelProto, inputs: dict[str, Any] | None = None, **options: Any) -> str:
    inputs = inputs or random_inputs(model)
    program = pimdsl.compile(model, cores="auto", **options)
    actual, expected = program.run(inputs), by_onnxruntime(model, inputs)
    assert_close(actual, expected)
    error = max(np.abs(actual[n] - each).max() / np.abs(each).max() for n, each in expected.items())
    return f"relative error {error:.1e}, {len(program.image.cores)} cores"


def referee(path: Path) -> str:
    """By the independent checker beside the models, where there is one."""
    if not (checker := path.parents[1] / "tools" / "referee.py").exists():
        return compare(load_model(path))
    with TemporaryDirectory() as scratch:
        pimdsl.compile(path).save(folder := Path(scratch) / "program")
        command = [sys.executable, checker, folder, path]
        run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout.strip().splitlines()[-1]


def predictions(path: Path, dtype: type, order: tuple[int, ...]) -> str:
    """For models whose rounding keeps them from matching value for value."""
    program, session = pimdsl.compile(path), session_of(load_model(path))
    name, agreed = session.get_inputs()[0].name, 0
    for image in np.load(path.parent / "cifar10_100.npz")["images"]:
        sample = image[None].transpose(order).astype(dtype)
        (ours,) = program.run({name: sample.astype(np.float32)}).values()
        agreed += ours.argmax() == session.run(None, {name: sample})[0].argmax()
    assert agreed >= 97, f"only {agreed} of 100 predictions agree"
    return f"{agreed} of 100 predictions agree"


def names_missing_file(path: Path) -> str:
    try:
        pimdsl.compile(path)
    except PimError as error:
        assert "resnet18.external" in str(error)
        return "names its missing file"
    raise AssertionError("compiled without its weights")


def shared(folder: Path) -> Cases:
    checks = {
        "resnet8_fp16": partial(predictions, dtype=np.float16, order=(0, 3, 1, 2)),
        "resnet8_qdq_nhwc": partial(predictions, dtype=np.float32, order=(0, 1, 2, 3)),
        "resnet18_missing_weights": names_missing_file,
    }
    for path in sorted((folder / "models").glob("*.onnx")):
        yield path.stem, partial(checks.get(path.stem, referee), path)


def with_random_weights(path: Path) -> onnx.ModelProto:
    """Also outputs the input of a final softmax, which would hide errors in most classes."""
    model, rng = onnx.load(path), np.random.default_rng(0)
    graph = model.graph
    shapes = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]].tolist()
        if len(shape) == 1:  # Some are variances.
            values = rng.uniform(0.5, 1, shape).astype(np.float32)
        else:
            values = rng.standard_normal(shape, np.float32) / np.float32(prod(shape[1:]) ** 0.5)
        graph.initializer.append(numpy_helper.from_array(values, node.output[0]))
        graph.node.remove(node)
    for node in graph.node:
        if node.op_type == "Softmax":
            graph.output.append(helper.make_empty_tensor_value_info(node.input[0]))
    return load_model(model)


def light() -> Cases:
    for path in sorted(LIGHT.glob("*.onnx")):
        yield path.stem, lambda path=path: compare(with_random_weights(path))


def minilm() -> Cases:
    from huggingface_hub import hf_hub_download

    hidden, mask = "/embeddings/LayerNorm/Add_1_output_0", "/Cast_output_0"
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shapes = {"input_ids": (1, 32)}
    encoder = load_model(path, inputs=[hidden, mask], input_shapes=shapes)
    inputs = random_inputs(encoder)
    inputs[mask] = (np.arange(32) < 27).astype(np.float32).reshape(1, 1, 1, 32)
    yield "all-MiniLM-L6-v2", partial(compare, encoder, inputs)


def _node(case: NodeCase, run: Callable[..., Any]) -> str:
    refusal = case.outcome(run)
    return f"refused: {' '.join(refusal.split())[:200]}" if refusal else "passed"


def nodes() -> Cases:
    for case in node_cases():
        if case.has_port_types:
            yield case.name, partial(_node, case, as_instructions)


def plans() -> Cases:
    for case in node_cases():
        if case.has_port_types:
            run = as_instructions if case.model.graph.node[0].op_type in ON_NAN else as_plans
            yield case.name, partial(_node, case, run)


def _on_integers(model: onnx.ModelProto) -> str:
    figure = decibels_on_integers(model)
    assert figure >= LEAST_DECIBELS, f"{figure:.1f} dB"
    return f"{figure:.1f} dB"


def integers() -> Cases:
    for name, model in MODELS.items():
        yield name, partial(_on_integers, model)


def opsets() -> Cases:
    for case in opset_cases(versions()):
        yield case.name, lambda case=case: "refused" if case.outcome() else "passed"


def random() -> Cases:
    for seed in range(2000):
        yield f"seed {seed}.", lambda seed=seed: compare(random_model(seed), **random_chip(seed))


def main() -> int:
    suites = {
        each.__name__: each for each in (light, minilm, nodes, plans, integers, opsets, random)
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suite", choices=["shared", *suites])
    parser.add_argument("wanted", nargs="*", metavar="NAME")
    parser.add_argument(
        "--data",
        type=Path,
        default=SHARED,
        metavar="FOLDER",
        help="other people's files, in models/",
    )
    args = parser.parse_intermixed_args()
    if args.suite == "shared" and not (args.data / "models").is_dir():
        parser.error("give --data, a folder that has ONNX files in models/")
    cases = shared(args.data) if args.suite == "shared" else suites[args.suite]()
    warnings.simplefilter("ignore", PimNote)
    verdicts = Counter[str]()
    for name, case in cases:
        if args.wanted and not any(part in name for part in args.wanted):
            continue
        start = time.perf_counter()
        try:
            outcome = case()
        except Exception as error:
            outcome = f"FAILED: {type(error).__name__}: {' '.join(str(error).split())[:300]}"
        verdicts[next((n for n in ("refused", "FAILED") if outcome.startswith(n)), "passed")] += 1
        print(f"{name}: {outcome} ({time.perf_counter() - start:.1f} s)", flush=True)
    print(
        f"{verdicts['passed']} passed, {verdicts['refused']} refused, {verdicts['FAILED']} failed"
    )
    return int(verdicts["FAILED"] > 0)


if __name__ == "__main__":
    sys.exit(main())
