"""Sharing out the chip: one mapping for each stage, such that all of them fit together.

Cores have a price, and each stage buys the mapping that is cheapest in time, energy and cores.
The price rises until the cores suffice. Round by round, the search learns what each stage's time is
worth, from the critical paths, and when cores are scarce: an early and a late layer can share one.
"""

import numpy as np

from pimdsl.dialects.syntax import Ints
from pimdsl.errors import PimError
from pimdsl.transforms.spatial_plan_resources.offers import Offers, Table, picked
from pimdsl.transforms.spatial_plan_resources.pipeline_model import PipelineModel, Run

_ENERGY_EXPONENT = 0.4
"""The aim is the least time x energy ** this."""
_LEAST_SHARE = 0.25
"""The part of a core that even the lightest group is charged, since it holds up its neighbours."""
_FULL_AT = 0.75
"""A group this busy, relative to an even spread of all work, is charged a whole core."""
_IDLE_SHARE = 0.4
"""The part of its price that a stage pays even while it is not running."""
_ROUNDS = 80
_PERIODS = 8
_MOST_TRIES = 6


def allocate(offers: Offers, cores: int, objective: str) -> Ints:
    """The candidate of each stage."""
    if offers.cores_taken(offers.leanest) > cores:
        # Memory is only an estimate here, so the scheduler has the last word on a near miss.
        if offers.cores_taken(offers.leanest, memory_scale=0.5) > cores:
            raise PimError(offers.shortage(cores))
        return offers.leanest
    # Groups pack imperfectly, so space gets dearer until the result does fit.
    for scarcity in (1.05, 1.15, 1.3, 1.6):
        market = _Market(offers, cores, scarcity)
        picks = market.for_latency() if objective == "latency" else market.for_throughput()
        if offers.cores_taken(picks) <= cores:
            return picks
    return _grown(offers, cores)


def _grown(offers: Offers, cores: int) -> Ints:
    """For a chip that is all but full: from the leanest picks, speeds up the slowest that fit."""
    picks, is_open = offers.leanest.copy(), np.ones(len(offers.leanest), bool)
    time = offers.busy * (1 + offers.groups / cores)
    while is_open.any():
        stage = int(np.where(is_open, picked(time, picks), -1).argmax())
        faster = np.flatnonzero(time[stage] < 0.8 * time[stage, picks[stage]])
        _, firsts = np.unique((offers.groups * offers.space)[stage, faster], return_index=True)
        is_open[stage] = False
        for candidate in faster[firsts[:_MOST_TRIES]]:
            trial = np.where(np.arange(len(picks)) == stage, candidate, picks)
            if offers.cores_taken(trial) <= cores:
                picks, is_open[stage] = trial, True
                break
    return picks


class _Market:
    def __init__(self, offers: Offers, cores: int, scarcity: float):
        self._offers, self._cores = offers, cores
        self._work = offers.groups * offers.busy
        fair = self._work.min(axis=1).sum() / cores
        self._space = offers.groups * offers.space * scarcity / cores
        time = offers.groups * np.clip(offers.busy / (fair * _FULL_AT), _LEAST_SHARE, 1)
        # With more layers than cores, every core is shared whatever the choice.
        self._time = time / max(cores, 1.5 * time.min(axis=1).sum())
        self._rows = np.array([len(stage.needs) for stage in offers.stages])
        self._interval = offers.busy / self._rows[:, None]

    def for_throughput(self) -> Ints:
        """The lowest limit on any group's time at which the cheapest mappings are affordable."""
        busy = self._offers.busy
        price = np.maximum(self._time, self._space)
        preference = price * (
            1 + 0.01 * self._work / np.maximum(self._work.min(axis=1, keepdims=True), 1)
        )

        def cheapest(limit: float) -> Ints:
            return np.where(busy <= limit, preference, np.inf).argmin(axis=1)

        low, high = busy.min(axis=1).max(), busy.max()
        for _ in range(24):
            middle = np.sqrt(low * high)
            over = picked(price, cheapest(middle)).sum() > 1
            low, high = (middle, high) if over else (low, middle)
        return self._spend_rest(cheapest(high * (1 + 1e-9)), price, preference)

    def _spend_rest(self, picks: Ints, price: Table, preference: Table) -> Ints:
        """Gives what is left to the busiest stages, as they then hold up their neighbours less."""
        busy, is_open = self._offers.busy, np.ones(len(picks), bool)
        floor = picked(busy, picks).max() / 2
        while (own := picked(busy, picks) * is_open).max() > floor:
            stage = int(own.argmax())
            affordable = price[stage] - price[stage, picks[stage]] <= 1 - picked(price, picks).sum()
            better = affordable & (busy[stage] < 0.9 * own[stage])
            is_open[stage] = better.any()
            if is_open[stage]:
                picks[stage] = np.where(better, preference[stage], np.inf).argmin()
        return picks

    def for_latency(self) -> Ints:
        offers, model = self._offers, PipelineModel(self._offers.stages)
        picks = self.for_throughput()
        steps, intervals = np.ones(len(picks)), (self._rows - 1) * picked(self._time, picks)
        active, scarcity = np.ones((_PERIODS, len(picks))), np.full(_PERIODS + 1, 1 / _PERIODS)
        best = (np.inf, picks)
        for turn in range(_ROUNDS):
            run = model.run(picked(offers.step, picks), picked(self._interval, picks))
            loads = self._loads(picks, now := _activity(run))
            latency = max(
                run.ends.max() * max(loads[:-1].max(), 1),
                picked(self._work, picks).sum() / self._cores,
            )
            energy = self._energy(picks, latency)
            best = min(best, (latency * energy**_ENERGY_EXPONENT, picks), key=lambda each: each[0])
            rate = 1 / (turn + 8)
            steps += rate * (run.steps - steps)
            intervals += rate * (run.intervals - intervals)
            active += min(4 * rate, 1) * (now - active)
            scarcity *= np.exp(0.5 * (loads / loads.max() - 1))
            scarcity = scarcity / scarcity.sum() + 1e-3
            cost = steps[:, None] * offers.step + intervals[:, None] * self._interval
            cost += _ENERGY_EXPONENT * latency / energy * offers.energy
            price = (scarcity[:-1] @ active)[:, None] * self._time + scarcity[-1] * self._space
            picks = self._purchase(cost / latency, price, active)
        return best[1]

    def _loads(self, picks: Ints, active: Table) -> Table:
        """The share of the cores that is in demand in each period, and then that of their space."""
        return np.append(active @ picked(self._time, picks), picked(self._space, picks).sum())

    def _energy(self, picks: Ints, time: float) -> float:
        leak = self._offers.chip.core_config.local_memory_config.static_power * self._cores * time
        return max(picked(self._offers.energy, picks).sum() + leak, 1e-9)

    def _purchase(self, cost: Table, price: Table, active: Table) -> Ints:
        """The picks at the lowest price level at which the chip suffices."""
        low, high = np.log(1e-3), np.log(1e4)
        for _ in range(11):
            middle = (low + high) / 2
            over = self._loads((cost + np.exp(middle) * price).argmin(axis=1), active).max() > 1
            low, high = (middle, high) if over else (low, middle)
        return (cost + np.exp(high) * price).argmin(axis=1)


def _activity(run: Run) -> Table:
    """For each period of the run, how much of its price each stage pays."""
    edges = np.linspace(0, run.ends.max(), _PERIODS + 1)[:, None]
    overlap = np.diff(np.clip(edges, run.starts, run.ends), axis=0) / edges[1]
    return np.clip(2 * overlap, _IDLE_SHARE, 1)
