"""Classifies a picture with the trained timm/resnet18.a1_in1k, on the simulated chip.

python examples/timm_resnet18.py [PICTURE]

It needs the extra `examples`, and downloads 47 MB of weights from Hugging Face.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from resnet18 import resnet18
from safetensors.numpy import load_file

import pimdsl

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def as_input(picture: Image.Image) -> np.ndarray:
    pixels = np.asarray(ImageOps.fit(picture.convert("RGB"), (224, 224))) / 255
    return ((pixels - MEAN) / DEVIATION).transpose(2, 0, 1)[None].astype(np.float32)


def top_five(logits: np.ndarray) -> list[int]:
    return np.argsort(-logits[0])[:5].tolist()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("picture", nargs="?", type=Path, help="default: a generated fractal")
    path = parser.parse_args().picture
    picture = Image.open(path) if path else Image.effect_mandelbrot((224, 224), (-2, -1, 1, 1), 50)
    inputs = {"image": as_input(picture)}

    parameters = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    model = resnet18(lambda name, shape: parameters[name])
    program = pimdsl.compile(model)

    ours = top_five(program.run(inputs)["logits"])
    theirs = top_five(onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)[0])
    print(f"ImageNet classes on the chip:    {ours}")
    print(f"ImageNet classes by onnxruntime: {theirs}")
    print(f"latency: {program.time().latency_ns / 1e6:.2f} ms")
    return 0 if ours == theirs else 1


if __name__ == "__main__":
    sys.exit(main())
