"""Merging the computes of each cluster."""

from dataclasses import dataclass
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from pimdsl.analysis.loops import layer_ops
from pimdsl.building.emitter import Emitter
from pimdsl.building.rewriting import apply_patterns
from pimdsl.dialects.spatial.computes import GraphOp
from pimdsl.ir.shapes import shape_of
from pimdsl.transforms.spatial_fuse_computes.clusters import Cluster, clusters_of
from pimdsl.transforms.spatial_fuse_computes.joining import join


def fuse_computes(function: FuncOp) -> None:
    """Joins computes if each lane of one reads just what the same lane of the other wrote."""
    ops = layer_ops(function.body.block)
    blocks = dict.fromkeys(op.parent for op in ops if isinstance(op, GraphOp) and op.parent)
    while clusters := {each.ops[-1]: each for block in blocks for each in _gathered(block)}:
        apply_patterns(function, [JoinCluster(clusters)], repeat=False)


def _gathered(block: Block) -> list[Cluster]:
    """Makes the ops of each cluster neighbours, and gives the clusters that have several."""
    clusters = clusters_of(block)
    for op in (op for cluster in clusters for op in cluster.ops):
        block.add_op(block.detach_op(op))
    return [cluster for cluster in clusters if len(cluster.ops) > 1]


@dataclass
class JoinCluster(RewritePattern):
    clusters: dict[Operation, Cluster]
    """By their last ops."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if (cluster := self.clusters.pop(op, None)) is None:
            return
        computes = cast(list[GraphOp], cluster.ops)
        replaced: dict[SSAValue, SSAValue] = {}  # a compute may write just what it has read
        for compute in computes:
            for read, written in cluster.links.get(compute, ()):
                emit = Emitter(InsertPoint.at_start(compute.body.block), rewriter)
                replaced[read] = emit.reshape(replaced.get(written, written), shape_of(read))
                rewriter.replace_all_uses_with(read, replaced[read])
                if isinstance(read, OpResult):
                    rewriter.erase(read.op)
        join(computes, rewriter)
