"""How long calls of array groups take when they follow each other on a core that overlaps them.

Seven calls on four groups take two rounds. Local memory serves one call at a time, so those of a
round start a little apart:

    group 0   r=======wr=======w
    group 1    r=======wr=======w
    group 2     r=======wr=======w
    group 3      r=======w
"""

import numpy as np

from pimdsl.target.costs import Amount, Costs, Stages


def burst_time(costs: Costs, call: Stages, calls: Amount, groups: Amount) -> Amount:
    """In ns, for `calls` of one size that take `groups` array groups in turn."""
    at_once = np.maximum(np.minimum(np.minimum(groups, calls), costs.chip.core_config.rob_size), 1)
    rounds, in_last_round = -(-calls // at_once), (calls - 1) % at_once + 1
    apart = np.maximum(np.maximum(call.read, call.write), costs.cycle)
    by_groups = rounds * sum(call, costs.issue) + (in_last_round - 1) * apart
    return np.maximum(by_groups, calls * (call.read + call.write))
