"""Takes linalg_cnn.mlir through stock xdsl-opt, then runs the result on the simulator."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import pimdsl
from pimdsl.interpreters import interpret
from pimdsl.ir_files.reading import read_ir

source = Path(__file__).with_suffix(".mlir")
xdsl_opt = Path(sys.executable).with_name("xdsl-opt")

with tempfile.TemporaryDirectory() as folder:
    lowered = Path(folder, "lowered.mlir")
    subprocess.run([xdsl_opt, source, "-p", "cse,onnx-to-pim", "-o", lowered], check=True)
    program = pimdsl.compile(lowered)

inputs = {"input0": np.random.default_rng(0).normal(size=(1, 1, 6, 6)).astype(np.float32)}
scores = program.run(inputs)["output0"]
np.testing.assert_allclose(scores, interpret(read_ir(source), inputs)["output0"], atol=1e-4)
print(f"{program} gives {scores}, as the linalg ops do")
