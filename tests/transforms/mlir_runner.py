"""Runs upstream IR with MLIR's own tools, which share no code with ours."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from pimdsl.dialects.pim.module import entry_function
from pimdsl.ir.shapes import shape_of

OPT, RUNNER = shutil.which("mlir-opt-22"), shutil.which("mlir-runner-22")

needs_mlir = pytest.mark.skipif(not (OPT and RUNNER), reason="needs mlir-opt-22 and mlir-runner-22")

_TO_LLVM = (
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops",
    "--convert-linalg-to-loops",
    "--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf",
    "--math-expand-ops=ops=rsqrt", "--convert-math-to-libm",
    "--arith-expand", "--convert-to-llvm", "--reconcile-unrealized-casts",
)  # fmt: skip


def dense(array):
    return f'dense<"0x{np.asarray(array, "<f4").tobytes().hex()}">'


def run_in_mlir(module, inputs):
    """The results of the entry function, to the six digits that MLIR prints."""
    function = entry_function(module)
    signature = function.function_type
    arguments = [f"%in{n}" for n in range(len(inputs))]
    lines = [
        f"{name} = arith.constant {dense(array)} : {kind}"
        for name, array, kind in zip(arguments, inputs, signature.inputs, strict=True)
    ]
    call = f"func.call @{function.sym_name.data}({', '.join(arguments)}) : {signature}"
    lines.append(f"%out:{len(signature.outputs)} = {call}")
    for n, kind in enumerate(signature.outputs):
        lines.append(f"%any{n} = tensor.cast %out#{n} : {kind} to tensor<*xf32>")
        lines.append(f"func.call @printMemrefF32(%any{n}) : (tensor<*xf32>) -> ()")
    text = f"""{str(module).rstrip().removesuffix("}")}
        func.func private @printMemrefF32(tensor<*xf32>)
        func.func @run() {{ {" ".join(lines)} func.return }}
    }}"""
    libraries = Path(RUNNER).resolve().parents[1].glob("lib/libmlir_*runner_utils.so*")
    printed = _output(
        [RUNNER, "-e=run", "--entry-point-result=void", *(f"--shared-libs={p}" for p in libraries)],
        _output([OPT, *_TO_LLVM], text),
    )
    tensors = re.split(r"Unranked Memref.*data =", printed)[1:]
    return [
        np.array(re.findall(r"[^\s\[\],]+", numbers), np.float32).reshape(shape_of(kind))
        for numbers, kind in zip(tensors, signature.outputs, strict=True)
    ]


def _output(command, text):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout
