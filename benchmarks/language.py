"""A sentence encoder as it is published: from token ids and a mask, on padded sentences.

The sentences in `sentences.txt` are model-written. The first ones calibrate, and the rest judge.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pimdsl
from pimdsl.tools.reference import Arrays, decibels, reference_outputs

REPOSITORY, TOKENS = "Xenova/all-MiniLM-L6-v2", 32
CALIBRATION_FILE, JUDGED_FILE = "calibration.npz", "judged.npz"
LEAST_COSINE = 0.98

_CALIBRATING = 32


def prepare(folder: Path) -> Path:
    """Writes the two sets of samples, and gives the model's file."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer  # pyright: ignore[reportMissingImports]

    # The file's settings work in all versions of `tokenizers`; the methods for them changed in 1.0.
    settings = json.loads(Path(hf_hub_download(REPOSITORY, "tokenizer.json")).read_bytes())
    settings["padding"]["strategy"] = {"Fixed": TOKENS}
    settings["truncation"]["max_length"] = TOKENS
    tokenizer = Tokenizer.from_str(json.dumps(settings))
    if hasattr(tokenizer, "compile"):  # from 1.0 on, only a compiled one encodes
        tokenizer = tokenizer.compile()
    sentences = Path(__file__).with_name("sentences.txt").read_text().splitlines()
    encoded = tokenizer.encode_batch(sentences)
    for name, part in (
        (CALIBRATION_FILE, encoded[:_CALIBRATING]),
        (JUDGED_FILE, encoded[_CALIBRATING:]),
    ):
        np.savez(
            folder / name,
            input_ids=[[each.ids] for each in part],
            attention_mask=[[each.attention_mask] for each in part],
            token_type_ids=[[each.type_ids] for each in part],
        )
    return Path(hf_hub_download(REPOSITORY, "onnx/model.onnx"))


def on_sentences(directory: Path, model: Path, judged: Path) -> dict[str, Any]:
    program, inputs = pimdsl.Program.load(directory), dict(np.load(judged))
    [ours] = program.run(inputs).values()
    samples: list[Arrays] = [{name: x[i] for name, x in inputs.items()} for i in range(len(ours))]
    _, results = reference_outputs(model, samples)
    theirs = np.stack([output for result in results for output in result.values()])
    found, timing = cosines(ours, theirs, inputs["attention_mask"]), program.time()
    return {
        "sentences": len(ours),
        "least_cosine": float(found.min()),
        "mean_cosine": float(found.mean()),
        "db": decibels(ours, theirs),
        "cores": len(program.image.cores),
        "latency_ns": timing.latency_ns,
        "energy_pj": timing.energy_pj,
        "faults": [] if found.min() >= LEAST_COSINE else [f"a cosine is {found.min():.3f}"],
    }


def cosines(ours: NDArray[Any], theirs: NDArray[Any], mask: NDArray[Any]) -> NDArray[Any]:
    """Between the sentence embeddings: the means of the states of all tokens but the padding."""
    first, second = ((states * mask[..., None]).sum(axis=-2) for states in (ours, theirs))
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return (first * second).sum(axis=-1) / lengths
