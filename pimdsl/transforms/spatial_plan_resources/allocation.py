"""Sharing out the chip: one mapping for each stage, such that all of them fit together.

Cores have a price, and each stage buys the mapping that is cheapest in time, energy and cores.
The price rises until the cores suffice. Round by round, the search learns what each stage's time is
worth, from the critical paths, and when cores are scarce: an early and a late layer can share one.
"""

import numpy as np

from pimdsl.errors import PimError
from pimdsl.ir.syntax import Ints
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
    # Looping programs gain nothing from sharing a core, so they share only if layers are many.
    plenty = cores / (1.5 * offers.groups.min(axis=1).sum())
    least_share = _LEAST_SHARE if objective == "latency" else np.clip(plenty, _LEAST_SHARE, 1)
    # Groups pack imperfectly, so space gets dearer until the result does fit.
    for scarcity in (1.05, 1.15, 1.3, 1.6):
        market = _Market(offers, cores, scarcity, least_share)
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


class _Worth:
    """Running averages of what has limited the latency."""

    def __init__(self, steps: Table, intervals: Table):
        self.steps, self.intervals, self.work = steps, intervals, 0.0
        """How often each stage's step and interval, and the total work, have counted."""
        self.active = np.ones((_PERIODS, len(steps)))
        self.scarcity = np.full(_PERIODS + 1, 1 / _PERIODS)
        """Of cores in each period, and then of space."""

    def learn(self, run: Run, loads: Table, is_work_bound: bool, rate: float) -> None:
        self.steps += rate * (run.steps * (not is_work_bound) - self.steps)
        self.intervals += rate * (run.intervals * (not is_work_bound) - self.intervals)
        self.work += rate * (is_work_bound - self.work)
        self.active += 4 * rate * (_activity(run) - self.active)
        self.scarcity *= np.exp(0.5 * (loads / loads.max() - 1))
        self.scarcity = self.scarcity / self.scarcity.sum() + 1e-3


class _Market:
    def __init__(self, offers: Offers, cores: int, scarcity: float, least_share: float):
        self._offers, self._cores = offers, cores
        self._work = offers.groups * offers.busy
        # Groups of one layer that must share a core take turns.
        turns = np.ceil(offers.groups / cores)
        self._busy, self._step = offers.busy * turns, offers.step * turns
        self._rows = np.array([len(stage.needs) for stage in offers.stages])
        self._interval = self._busy / self._rows[:, None]

        fair = self._work.min(axis=1).sum() / cores
        time = offers.groups * np.clip(offers.busy / (fair * _FULL_AT), least_share, 1)
        # With more layers than cores, every core is shared whatever the choice.
        self._time = time / max(cores, 1.5 * time.min(axis=1).sum())
        self._space = offers.groups * offers.space * scarcity / cores

    def for_throughput(self) -> Ints:
        """The lowest limit on any group's time at which the cheapest mappings are affordable."""
        busy = self._busy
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
        # The last few percent can take so much more traffic that the period grows instead.
        picks = min(
            (cheapest(high * slack) for slack in (1 + 1e-9, 1.1, 1.2)),
            key=lambda each: picked(busy, each).max() * picked(self._work, each).sum() ** 0.4,
        )
        return self._spend_rest(picks, price, preference)

    def _spend_rest(self, picks: Ints, price: Table, preference: Table) -> Ints:
        """Gives what is left to the busiest stages, as they then hold up their neighbours less."""
        busy, is_open = self._busy, np.ones(len(picks), bool)
        floor = picked(busy, picks).max() / 2
        while (own := picked(busy, picks) * is_open).max() > floor:
            stage = int(own.argmax())
            affordable = price[stage] - price[stage, picks[stage]] <= 1 - picked(price, picks).sum()
            frugal = self._work[stage] <= 1.3 * self._work[stage, picks[stage]]
            better = affordable & frugal & (busy[stage] < 0.9 * own[stage])
            is_open[stage] = better.any()
            if is_open[stage]:
                picks[stage] = np.where(better, preference[stage], np.inf).argmin()
        return picks

    def for_latency(self) -> Ints:
        energies, model = self._offers.energy, PipelineModel(self._offers.stages)
        picks = self.for_throughput()
        worth = _Worth(np.ones(len(picks)), (self._rows - 1) * picked(self._time, picks))
        best = (np.inf, picks)
        for turn in range(_ROUNDS):
            run = model.run(picked(self._step, picks), picked(self._interval, picks))
            loads = self._loads(picks, _activity(run))
            path, work = (
                run.ends.max() * max(*loads[:-1], 1),
                picked(self._work, picks).sum() / self._cores,
            )
            latency = max(path, work)
            energy = self._energy(picks, latency)
            best = min(best, (latency * energy**_ENERGY_EXPONENT, picks), key=lambda each: each[0])
            worth.learn(run, loads, work > path, rate=1 / (turn + 8))
            time = worth.steps[:, None] * self._step + worth.intervals[:, None] * self._interval
            time += worth.work * self._work / self._cores
            cost = time / latency + _ENERGY_EXPONENT * energies / energy
            price = (worth.scarcity[:-1] @ worth.active)[:, None] * self._time
            picks = self._purchase(cost, price + worth.scarcity[-1] * self._space, worth.active)
        return best[1]

    def _loads(self, picks: Ints, active: Table) -> Table:
        """The share of the cores that is in demand in each period, and then that of their space."""
        return np.append(active @ picked(self._time, picks), picked(self._space, picks).sum())

    def _energy(self, picks: Ints, time: float) -> float:
        cores = min(picked(self._offers.groups, picks).sum(), self._cores)
        leak = self._offers.chip.core_config.local_memory_config.static_power * cores * time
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
