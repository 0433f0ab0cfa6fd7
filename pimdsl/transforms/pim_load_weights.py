"""Reading weights into the IR, for tools that do not do so as they parse."""

from dataclasses import dataclass
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pimdsl.ir_files.weights import load_weights


@dataclass(frozen=True)
class PimLoadWeightsPass(ModulePass):
    """Gives each `#pim.external` constant its values.

    `pimdsl` and `pimdsl-opt` do this as they parse. Under stock `xdsl-opt`, run it first. Values
    that do not match their hash are an error.

    - `path`: the weights file, or the folder that holds it. The default is the working directory.

    ```mlir
    %w = pim.constant #pim.values<[1.0, 2.0]> : tensor<2xf32>
    ```
    """

    name = "pim-load-weights"

    path: str = "."

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        path = Path(self.path)
        load_weights(op, path, instead=None if path.is_dir() else path)
