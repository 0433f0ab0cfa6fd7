"""Watching patterns under xDSL's own walker, for changes of which no listener hears."""

from xdsl.pattern_rewriter import PatternRewriterListener, PatternRewriteWalker, RewritePattern

from pimdsl import PimError


def _state(op):
    blocks = [block for region in op.regions for block in region.blocks]
    return {
        "place": op.parent,
        "operands": tuple(op.operands),
        "results": [(result, result.type) for result in op.results],
        "properties": dict(op.properties),
        "attributes": dict(op.attributes),
        "successors": tuple(op.successors),
        "blocks": [(block, block.args, block.arg_types) for block in blocks],
    }


def _snapshot(root):
    """Each op, in order, with its parent and with all else that a pattern could change."""
    return {op: (op.parent_op(), _state(op)) for op in root.walk()}


def _is_covered(op, snapshot, heard):
    """Whether the op, or one around it, was heard of."""
    while op is not None and op not in heard:
        op = snapshot[op][0]
    return op is not None


class Audit:
    """The changes to the IR around `root`, held against what the listener hears."""

    def __init__(self, root):
        self._root = root.get_toplevel_object()
        self._before = _snapshot(self._root)
        self._inserted, self._removed, self._modified = set(), set(), set()
        self.listener = PatternRewriterListener(
            operation_insertion_handler=[self._inserted.add],
            operation_removal_handler=[self._removed.add],
            operation_modification_handler=[self._modified.add],
        )

    def unannounced(self):
        """What has changed since the last call without a word."""
        before, after = self._before, _snapshot(self._root)
        new = self._inserted - before.keys()
        found = [
            f"inserted {op.name}"
            for op in after.keys() - before.keys()
            if not _is_covered(op, after, new)
        ]
        found += [
            f"removed {op.name}"
            for op in before.keys() - after.keys()
            if not _is_covered(op, before, self._removed)
        ]
        quiet = (before.keys() & after.keys()) - self._inserted - self._modified
        found += [
            f"changed the {what} of {op.name}"
            for op in quiet
            for what, old in before[op][1].items()
            if after[op][1][what] != old
        ]
        if _order(before, quiet) != _order(after, quiet):
            found.append("reordered ops")
        self._before = after
        for heard in (self._inserted, self._removed, self._modified):
            heard.clear()
        return found


def _order(snapshot, ops):
    by_block = {}
    for op, (_, state) in snapshot.items():
        if op in ops:
            by_block.setdefault(state["place"], []).append(op)
    return by_block


class Watcher:
    """Stands in for `apply_patterns`, and notes which patterns fire and which keep a secret."""

    def __init__(self):
        self.fired, self.refused, self.secrets = set(), set(), []

    def apply_patterns(self, root, patterns, *, repeat=True):
        audit, watcher = Audit(root), self

        def settle(suspects):
            names = " or ".join(type(each).__name__ for each in suspects)
            watcher.secrets += [f"{names} {change}" for change in audit.unannounced()]

        class FirstMatch(RewritePattern):
            def match_and_rewrite(self, op, rewriter):
                for pattern in patterns:
                    try:
                        pattern.match_and_rewrite(op, rewriter)
                    except PimError:  # all that some patterns do is to refuse their op
                        watcher.refused.add(type(pattern))
                        raise
                    if rewriter.has_done_action:
                        watcher.fired.add(type(pattern))
                        settle([pattern])
                        return

        walker = PatternRewriteWalker(
            FirstMatch(), apply_recursively=repeat, listener=audit.listener
        )
        for region in root.regions:
            walker.rewrite_region(region)
        settle(patterns)
