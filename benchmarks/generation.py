"""The text that examples/distilgpt2.py generates, and what its program costs.

The example needs PyTorch, so it is imported only where it runs.
"""

from pathlib import Path
from typing import Any

import onnxruntime

import pimdsl


def export(model: Path) -> None:
    from examples import distilgpt2

    distilgpt2.export(model)


def continued(directory: Path, model: Path) -> dict[str, Any]:
    from transformers import AutoTokenizer

    from examples.distilgpt2 import MODEL, NEW_TOKENS, PROMPT, greedy

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    program, session = pimdsl.Program.load(directory), onnxruntime.InferenceSession(model)
    prompt, timing = tokenizer.encode(PROMPT), program.time()
    ours = greedy(lambda inputs: program.run(inputs)["logits"], prompt, NEW_TOKENS)
    theirs = greedy(lambda inputs: session.run(None, inputs)[0], prompt, NEW_TOKENS)
    return {
        "text": tokenizer.decode(ours),
        "faults": [] if ours == theirs else [f"onnxruntime gives {tokenizer.decode(theirs)!r}"],
        "chip_cores": program.image.chip.cores,
        "instructions": program.image.instruction_count,
        "latency_ns": timing.latency_ns,
        "energy_pj": timing.energy_pj,
    }
