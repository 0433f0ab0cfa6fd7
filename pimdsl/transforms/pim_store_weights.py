"""Moving weights out of the IR, for tools that do not do so as they print."""

from dataclasses import dataclass
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pimdsl.files import atomic_file
from pimdsl.ir_files.weights import Weights


@dataclass(frozen=True)
class PimStoreWeightsPass(ModulePass):
    """Moves constants of more than 256 values to a file, and leaves `#pim.external` in their place.

    `pimdsl` and `pimdsl-opt -o` do this as they print. Under stock `xdsl-opt`, run it last. The IR
    names the file without its folder, so keep the two side by side.

    - `path`: the file to write, if there is any such constant. The default is `weights.npz`.

    ```mlir
    %w = pim.constant #pim.values<[1.0, 2.0]> : tensor<2xf32>
    ```
    """

    name = "pim-store-weights"

    path: str = "weights.npz"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if weights := Weights(op):
            with atomic_file(self.path) as stream:
                weights.write(stream)
            weights.refer_to(Path(self.path).name)
