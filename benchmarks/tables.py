"""Each suite's results as tables: a heading, then a row for each result."""

from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean, median
from typing import NamedTuple

from benchmarks.baselines import PIMSIM_EXAMPLE, RRAM144, Baseline
from benchmarks.pimsim import MARGINS, NS_PER_MS
from benchmarks.workspace import Result

Table = list[list[str]]
Results = Sequence[Result]
Column = tuple[str, Callable[[Result], str]]

_ABSENT = "-"


class Metric(NamedTuple):
    """A figure that the baselines have too."""

    name: str
    key: str
    unit: str
    scale: float
    """How many of the result's units make one of the baseline's."""

    def ours(self, result: Result) -> float:
        return result[self.key] / self.scale

    def theirs(self, result: Result, baselines: Mapping[str, Baseline]) -> float | None:
        field = f"{self.name}_{self.unit}".lower()
        return getattr(baselines.get(result["subject"]), field, None)

    def gain(self, result: Result, baselines: Mapping[str, Baseline]) -> float | None:
        theirs = self.theirs(result, baselines)
        return theirs and theirs / self.ours(result)

    def mean_gain(self, results: Results, baselines: Mapping[str, Baseline]) -> float | None:
        gains = [gain for result in results if (gain := self.gain(result, baselines))]
        return geometric_mean(gains) if gains else None


LATENCY = Metric("Latency", "latency_ns", "ms", NS_PER_MS)
PERIOD = Metric("Period", "period_ns", "ms", NS_PER_MS)
ENERGY = Metric("Energy", "energy_pj", "mJ", 1e9)


def times(factor: float | None) -> str:
    return f"{factor:.1f}x" if factor else _ABSENT


def _figure(value: float | None) -> str:
    """Three significant digits."""
    return f"{value:#.3g}".rstrip(".") if value else _ABSENT


def _verdict(result: Result) -> str:
    return "WRONG" if result["faults"] else f"{result['error']:.0e}"


_NETWORK: Column = ("Network", lambda r: r["subject"])
_PROGRAM: Column = ("Program", lambda r: r["subject"])
_INSTRUCTIONS: Column = ("Instructions", lambda r: f"{r['instructions']:,}")
_LOCAL: Column = ("Peak local memory, KiB", lambda r: f"{r['peak_local_bytes'] / 2**10:,.1f}")
_ERROR: Column = ("Error", _verdict)
_CORES: Column = ("Cores", lambda r: f"{r['chip_cores']:,}")
_COMPILING: list[Column] = [
    ("Compile, s", lambda r: f"{r['compile_seconds']:.1f}"),
    ("Compile, MB", lambda r: f"{r['compile_bytes'] / 1e6:,.0f}"),
]


def _table(results: Results, *columns: Column) -> Table:
    rows = ([cell(result) for _, cell in columns] for result in results)
    return [[heading for heading, _ in columns], *rows]


def _compared(metric: Metric, baselines: Mapping[str, Baseline]) -> list[Column]:
    return [
        (f"{metric.name}, {metric.unit}", lambda r: _figure(metric.ours(r))),
        ("Baseline", lambda r: _figure(metric.theirs(r, baselines))),
        ("Gain", lambda r: times(metric.gain(r, baselines))),
    ]


def _gains(results: Results, baselines: Mapping[str, Baseline], *metrics: Metric) -> Table:
    columns = [column for metric in metrics for column in _compared(metric, baselines)]
    means = [cell for m in metrics for cell in ("", "", times(m.mean_gain(results, baselines)))]
    return [*_table(results, _NETWORK, *columns), ["Geometric mean", *means]]


def _deviations(metric: Metric) -> list[Column]:
    def deviation(result: Result) -> str:
        return f"{metric.ours(result['ours']) / metric.ours(result['pimsim']) - 1:+.2%}"

    heading = f"Its {metric.name.lower()}, {metric.unit}"
    return [(heading, lambda r: _figure(metric.ours(r["pimsim"]))), ("Ours", deviation)]


def _over_bound(metric: Metric) -> Column:
    return f"{metric.name} / bound", lambda r: times(r[metric.key] / r["bound"][metric.key])


def networks(results: Results, verdict: Column = _ERROR) -> list[Table]:
    def their_instructions(result: Result) -> str:
        baseline = RRAM144.get(result["subject"])
        return f"{baseline.instructions:,}" if baseline else _ABSENT

    details = _table(
        results,
        _NETWORK,
        _INSTRUCTIONS,
        ("Baseline", their_instructions),
        _LOCAL,
        ("Cores busy", lambda r: f"{r['busy_share']:.0%}"),
        *(_over_bound(metric) for metric in (LATENCY, PERIOD)),
        ("Useful cells", lambda r: f"{r['useful_cell_share']:.0%}"),
        *_COMPILING,
        verdict,
    )
    return [_gains(results, RRAM144, LATENCY, PERIOD, ENERGY), details]


def integer_networks(results: Results) -> list[Table]:
    return networks(results, ("dB", lambda r: "WRONG" if r["faults"] else f"{r['db']:.1f}"))


def accuracy(results: Results) -> list[Table]:
    """A row for each way to run each model."""
    runners = {"reference": "none", "theirs": "onnxruntime's", "ours": "pimdsl's"}

    def row(result: Result, runner: str) -> list[str]:
        own, is_ours = result[runner], runner == "ours"
        right, agreeing = (
            _ABSENT if count is None else f"{count / result['images']:.1%}"
            for count in (own["right"], None if runner == "reference" else own["agreeing"])
        )
        db = _ABSENT if own["db"] is None else f"{own['db']:.1f}"
        seconds = f"{result['run_seconds']:.1f}" if is_ours and "run_seconds" in result else _ABSENT
        verdict = "WRONG" if is_ours and result["faults"] else db
        images = f"{result['images']:,}"
        return [result["subject"], runners[runner], images, right, agreeing, verdict, seconds]

    heading = ["Model", "Quantiser", "Images", "Top-1", "Agreement", "dB", "Run, CPU s"]
    rows = (row(result, runner) for result in results for runner in runners if runner in result)
    return [[heading, *rows]]


def pimsim(results: Results) -> list[Table]:
    def period(result: Result) -> str:
        ends, margin = result["round_ends_ns"], result["period_margin"]
        if not margin:
            return _ABSENT
        pace = (ends[-1] - ends[0]) / (len(ends) - 1) / NS_PER_MS
        return f"{_figure(pace * (1 - margin))} to {_figure(pace * (1 + margin))}"

    def agreement(result: Result) -> str:
        margin = result["period_margin"]
        return f"within {margin:.0%}" if margin else f"NOT within {MARGINS[-1]:.0%}"

    looped: list[Column] = [
        ("Rounds", lambda r: str(len(r["round_ends_ns"]))),
        ("Its time per round, ms", period),
        ("Ours", agreement),
    ]
    return [_table(results, _NETWORK, *_deviations(LATENCY), *_deviations(ENERGY), *looped)]


def second_chip(results: Results) -> list[Table]:
    gains = _gains(results, PIMSIM_EXAMPLE, LATENCY, ENERGY)
    errors = [*_table(results, _ERROR), [""]]
    return [[row + error for row, error in zip(gains, errors, strict=True)]]


def physical(results: Results) -> list[Table]:
    columns: list[Column] = [
        ("Preset", lambda r: r["preset"]),
        ("Values", lambda r: r["values"]),
        ("Latency, ms", lambda r: "WRONG" if r["faults"] else _figure(LATENCY.ours(r))),
        _over_bound(LATENCY),
        ("Energy, mJ", lambda r: _figure(ENERGY.ours(r))),
        ("Cores busy", lambda r: f"{r['busy_share']:.0%}"),
    ]
    return [_table(results, _NETWORK, *columns, *_COMPILING)]


def memory(results: Results) -> list[Table]:
    latency, _, gain = _compared(LATENCY, RRAM144)
    columns: list[Column] = [
        ("Local memory, bytes", lambda r: str(r["local_memory"])),
        *(_LOCAL, latency, gain),
        ("Most ops", lambda r: f"{r['most_ops']:,}"),
        ("Most text, MB", lambda r: f"{r['most_text_bytes'] / 1e6:.2f}"),
        *_COMPILING,
        ("Run, s", lambda r: f"{r['run_seconds']:.1f}"),
    ]
    return [_table(results, _NETWORK, *columns, _ERROR)]


def phases(results: Results) -> list[Table]:
    columns: list[Column] = [
        ("Batch", lambda r: str(r["batch"])),
        ("Phases", lambda r: str(r["phases"])),
        ("Resident crossbars", lambda r: f"{r['resident_crossbars']:,}"),
        ("Written crossbars", lambda r: f"{r['written_crossbars']:,}"),
        ("Latency, ms", lambda r: _figure(LATENCY.ours(r))),
        ("Energy an image, mJ", lambda r: _figure(ENERGY.ours(r) / r["batch"])),
        ("Of that in writes, µJ", lambda r: _figure(r["write_pj"] / 1e6 / r["batch"])),
    ]
    return [_table(results, _NETWORK, *columns, _ERROR)]


def overlap(results: Results) -> list[Table]:
    in_order = {r["subject"]: r["latency_ns"] for r in results if r["rob_size"] == 1}
    columns: list[Column] = [
        ("rob_size", lambda r: str(r["rob_size"])),
        ("Latency, ms", lambda r: _figure(LATENCY.ours(r))),
        ("Gain over 1", lambda r: times(in_order.get(r["subject"], 0) / r["latency_ns"])),
        ("Energy, mJ", lambda r: _figure(ENERGY.ours(r))),
        *_COMPILING,
        ("Timing, s", lambda r: f"{r['timing_seconds']:.1f}"),
    ]
    return [_table(results, _NETWORK, *columns, _ERROR)]


def placers(results: Results) -> list[Table]:
    def columns(metric: Metric) -> list[Column]:
        def default(result: Result) -> float | None:
            figures = result["min-contention"]
            return metric.ours(figures) if metric.key in figures else None

        def change(result: Result) -> str:
            base = default(result)
            return f"{metric.ours(result['peft']) / base - 1:+.1%}" if base else _ABSENT

        heading = f"{metric.name}, {metric.unit}"
        return [(heading, lambda r: _figure(default(r))), ("With peft", change)]

    figures = (column for metric in (LATENCY, PERIOD, ENERGY) for column in columns(metric))
    return [_table(results, _NETWORK, *figures)]


def large(results: Results) -> list[Table]:
    latency = _compared(LATENCY, {})[0]
    return [_table(results, _NETWORK, _CORES, _INSTRUCTIONS, latency, *_COMPILING, _ERROR)]


def compile_times(results: Results) -> list[Table]:
    return [
        _table(
            results,
            _NETWORK,
            ("Runs", lambda r: str(len(r["seconds"]))),
            ("Least, s", lambda r: f"{min(r['seconds']):.1f}"),
            ("Median, s", lambda r: f"{median(r['seconds']):.1f}"),
            ("Most, s", lambda r: f"{max(r['seconds']):.1f}"),
        )
    ]


def scaling(results: Results) -> list[Table]:
    networks = [result for result in results if "nodes" not in result]
    graphs = [result for result in results if "nodes" in result]
    parts = (_scaled_networks, networks), (_scaled_graphs, graphs)
    return [table(own) for table, own in parts if own]


def _scaled_graphs(results: Results) -> Table:
    few, many = results[0]["nodes"]
    columns: list[Column] = [
        ("Graph", lambda r: r["subject"]),
        ("Values", lambda r: r["values"]),
        (f"{few:,} nodes, s", lambda r: _figure(r["seconds"][0])),
        (f"{many:,} nodes, s", lambda r: _figure(r["seconds"][1])),
        ("Growth", lambda r: times(r["seconds"][1] / r["seconds"][0])),
    ]
    return _table(results, *columns)


def _scaled_networks(results: Results) -> Table:
    plain = {result["subject"]: result for result in results if result["grown"] == "nothing"}

    def growth(key: str) -> Column:
        def cell(result: Result) -> str:
            base = plain.get(result["subject"])
            return times(result[key] / base[key]) if base else _ABSENT

        return "Growth", cell

    size: Column = ("Input", lambda r: f"{r['side']}x{r['side']}")
    seconds, peak = _COMPILING
    costs = seconds, growth("compile_seconds"), peak, growth("compile_bytes")
    return _table(results, _NETWORK, size, _CORES, _INSTRUCTIONS, *costs)


def timing_accuracy(results: Results) -> list[Table]:
    return [_table(results, _PROGRAM, *_deviations(LATENCY), *_deviations(ENERGY))]


def timing_speed(results: Results) -> list[Table]:
    columns: list[Column] = [
        ("ChipTest, s", lambda r: _figure(r["pimsim_seconds"])),
        ("pimdsl time, s", lambda r: _figure(r["our_seconds"])),
        ("Gain", lambda r: times(r["pimsim_seconds"] / r["our_seconds"])),
    ]
    return [_table(results, _PROGRAM, *columns)]


_SETTINGS: Column = (
    "Settings",
    lambda r: ", ".join(f"{key}={value}" for key, value in r["settings"].items()),
)


def language(results: Results) -> list[Table]:
    return [
        _table(
            results,
            ("Values", lambda r: r["values"]),
            ("Least cosine", lambda r: "WRONG" if r["faults"] else f"{r['least_cosine']:.4f}"),
            ("Mean cosine", lambda r: f"{r['mean_cosine']:.4f}"),
            ("dB", lambda r: f"{r['db']:.1f}"),
            ("Cores", lambda r: str(r["cores"])),
            ("Latency, ms", lambda r: _figure(r["latency_ns"] / NS_PER_MS)),
            ("Energy, mJ", lambda r: _figure(r["energy_pj"] / 1e9)),
        )
    ]


def generation(results: Results) -> list[Table]:
    return [
        _table(results, ("Text", lambda r: "WRONG" if r["faults"] else r["text"])),
        _table(
            results,
            _CORES,
            _INSTRUCTIONS,
            ("Latency a token, ms", lambda r: _figure(LATENCY.ours(r))),
            ("Energy a token, mJ", lambda r: _figure(ENERGY.ours(r))),
            *_COMPILING,
        ),
    ]


def analog(results: Results) -> list[Table]:
    return [
        _table(
            results,
            _SETTINGS,
            ("CPU, s", lambda r: f"{r['seconds']:.0f}"),
            ("Memory, MB", lambda r: f"{r['bytes'] / 1e6:,.0f}"),
            ("Top-1", lambda r: f"{r['top1']:.1%}"),
        )
    ]


def crosssim(results: Results) -> list[Table]:
    return [
        _table(
            results,
            _SETTINGS,
            ("CPU, s", lambda r: _figure(r["seconds"])),
            ("CrossSim", lambda r: _figure(r["their_seconds"])),
            ("Gain", lambda r: times(r["their_seconds"] / r["seconds"])),
            ("Vectors timed", lambda r: f"{r['their_vectors']:,}"),
            ("RMS error", lambda r: f"{r['error']:,.0f}"),
            ("CrossSim's", lambda r: f"{r['their_error']:,.0f}"),
        )
    ]
