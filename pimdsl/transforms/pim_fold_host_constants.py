"""The pass that does at compile time what depends only on constants."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass


@dataclass(frozen=True)
class PimFoldHostConstantsPass(ModulePass):
    name = "pim-fold-host-constants"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pass
