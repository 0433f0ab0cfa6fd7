"""Continues a text with the trained distilbert/distilgpt2, on the simulated chip.

python examples/distilgpt2.py [PROMPT] [--new-tokens 8]

It needs the extra `language`, and downloads 350 MB of weights from Hugging Face.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import pimdsl

MODEL, LENGTH = "distilbert/distilgpt2", 32
PROMPT, NEW_TOKENS = "The best way to learn a language is", 8

Inputs = dict[str, np.ndarray]


class NextToken(torch.nn.Module):
    """The scores of the token that follows position `last`.

    A program has fixed shapes, so the text is padded. No position attends to a later one, so the
    padding changes nothing.
    """

    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(MODEL, attn_implementation="eager")

    def forward(self, tokens: torch.Tensor, last: torch.Tensor) -> torch.Tensor:
        states = self.model.transformer(tokens, use_cache=False).last_hidden_state
        return self.model.lm_head(states.index_select(1, last))


def export(path: Path) -> None:
    examples = torch.zeros(1, LENGTH, dtype=torch.int64), torch.zeros(1, dtype=torch.int64)
    names = {"input_names": ["tokens", "last"], "output_names": ["logits"]}
    torch.onnx.export(NextToken().eval(), examples, path, **names, verbose=False)


def greedy(scores: Callable[[Inputs], np.ndarray], prompt: list[int], count: int) -> list[int]:
    """The prompt, and then the likeliest token, so many times."""
    text = list(prompt)
    for _ in range(count):
        padded = np.pad(np.array(text, np.int64), (0, LENGTH - len(text)))
        logits = scores({"tokens": padded[None], "last": np.array([len(text) - 1], np.int64)})
        text.append(int(logits.argmax()))
    return text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?", default=PROMPT)
    parser.add_argument("--new-tokens", type=int, default=NEW_TOKENS, metavar="N")
    args = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    prompt = tokenizer.encode(args.prompt)
    if not prompt or len(prompt) + args.new_tokens > LENGTH:
        parser.error(f"give a prompt of at least 1 token, and at most {LENGTH} with the new ones")

    with tempfile.TemporaryDirectory() as directory:
        model, compiled = Path(directory, "distilgpt2.onnx"), Path(directory, "program")
        export(model)
        command = [Path(sys.executable).with_name("pimdsl"), "compile", model, "--cores", "auto"]
        subprocess.run([*command, "-o", compiled], check=True)
        program, session = pimdsl.Program.load(compiled), onnxruntime.InferenceSession(model)

    ours = greedy(lambda inputs: program.run(inputs)["logits"], prompt, args.new_tokens)
    theirs = greedy(lambda inputs: session.run(None, inputs)[0], prompt, args.new_tokens)
    print(f"on the chip:    {tokenizer.decode(ours)!r}")
    print(f"by onnxruntime: {tokenizer.decode(theirs)!r}")
    print(f"latency: {program.time().latency_ns / 1e6:.2f} ms for each token")
    return 0 if ours == theirs else 1


if __name__ == "__main__":
    sys.exit(main())
