"""`-t pim-asm`, for `xdsl-opt` and `pimdsl-opt`."""

from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from pimdsl.codegen import generate_program
from pimdsl.target.encoding import disassemble
from pimdsl.transforms.pipeline import run_pipeline


@dataclass(frozen=True)
class AssemblyTarget(Target):
    """Prints each core's instructions. IR of an earlier stage is first compiled onward."""

    name = "pim-asm"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        run_pipeline(ctx, module)
        image = generate_program(module)
        output.writelines(disassemble(image, core) for core in range(len(image.cores)))
