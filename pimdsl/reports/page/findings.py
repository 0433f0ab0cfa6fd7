"""The bottleneck, in plain words."""

from typing import Any

from pimdsl.analysis.spills import SPILL_FIGURES
from pimdsl.reports import text

Page = dict[str, Any]

_UNITS = {
    "matrix": "crossbar calls",
    "vector": "vector instructions",
    "local_copy": "copies in local memory",
    "network": "transfers between cores",
    "global_memory": "accesses to global memory",
    "scalar": "scalar instructions",
}
_LAYERS_NAMED = 3


def findings(page: Page) -> Page:
    """A headline, and a few sentences, each with its topic."""
    if not page["totals"]["latency_ns"]:
        return {"headline": "The program has no instructions", "findings": []}
    unit = max(page["critical_ns"], key=page["critical_ns"].get)
    share = page["critical_ns"][unit] / page["totals"]["latency_ns"]
    return {
        "headline": f"{_UNITS[unit].capitalize()} take {share:.0%} of the latency",
        "findings": [
            ("Latency", f"{_path(page)} {_layers(page)}".strip()),
            ("Throughput", _throughput(page)),
            ("Cores", _cores(page)),
            *([("Spills", _spills(page))] if page["spills"] else []),
            ("Energy", _energy(page)),
        ],
    }


def _path(page: Page) -> str:
    latency = page["totals"]["latency_ns"]
    (unit, time), (second, less), *_ = sorted(page["critical_ns"].items(), key=lambda x: -x[1])
    then = f" and {_duration(less)} in {_UNITS[second]}" if less else ""
    return (
        f"The critical path spends {_duration(time)} in {_UNITS[unit]}{then}. "
        f"Even if {_UNITS[unit]} were free, it would take {_duration(max(latency - time, 0))}."
    )


def _layers(page: Page) -> str:
    named = [layer for layer in page["layers"] if layer["id"] >= 0 and layer["critical_ns"]]
    if len(named) < 2:
        return ""
    worst = sorted(named, key=lambda layer: -layer["critical_ns"])[:_LAYERS_NAMED]
    latency = page["totals"]["latency_ns"]
    parts = [f"{_quoted(layer['label'])} ({layer['critical_ns'] / latency:.0%})" for layer in worst]
    return f"The layers with most of it are {_joined(parts)}."


def _throughput(page: Page) -> str:
    index, core = max(enumerate(page["cores"]), key=lambda each: each[1]["busy_ns"])
    layer = max(core["layers"], key=lambda share: share["busy_ns"])["layer"]
    name = next(each["label"] for each in page["layers"] if each["id"] == layer)
    return (
        f"A new sample can start every {_duration(page['totals']['period_ns'])}. The busiest core, "
        f"number {index}, works for {_duration(core['busy_ns'])} of that"
        f"{f', most on {_quoted(name)}' if layer >= 0 else ''}."
    )


def _cores(page: Page) -> str:
    chip, total = page["chip"], page["totals"]["total"]
    used = [core for core in page["cores"] if core["instructions"]]
    whole = len(used) * page["totals"]["latency_ns"]
    filled = sum(core["crossbars"] for core in used) / (len(used) * chip["crossbars_per_core"])
    one = len(used) == 1
    return (
        f"The program uses {len(used):,} of {text.counted(chip['cores'], 'core')}, and "
        f"{filled:.0%} of {'its' if one else 'their'} crossbars. "
        f"{'It works' if one else 'They work'} for {total['busy_ns'] / whole:.0%} of the run, and "
        f"{'waits' if one else 'wait'} for {total['waiting_ns'] / whole:.0%} before finishing."
    )


def _spills(page: Page) -> str:
    size, stored, loaded = (sum(each[key] for each in page["spills"]) for key in SPILL_FIGURES)
    labels = {layer["name"]: layer["label"] for layer in page["layers"] if layer["id"] >= 0}
    worst = [labels[each["name"]] for each in page["spills"] if each["name"] in labels]
    most = f", most of all for {_joined([*map(_quoted, worst[:_LAYERS_NAMED])])}" if worst else ""
    return (
        f"Local memory falls short, so the cores keep {size:,} bytes in global memory. Each sample "
        f"stores {stored:,} bytes there and loads {loaded:,}{most}."
    )


def _energy(page: Page) -> str:
    totals = page["totals"]
    if not totals["energy_pj"]:
        return "The chip's description gives no energies."
    parts = {_UNITS[unit]: spent for unit, spent in totals["total"]["energy_pj"].items()}
    parts["static power, which grows with the latency"] = totals["static_energy_pj"]
    largest = sorted(parts.items(), key=lambda part: -part[1])[:2]
    shares = [f"{pj / totals['energy_pj']:.0%} goes to {name}" for name, pj in largest if pj]
    return f"{'; '.join(shares)}."


def _quoted(label: str) -> str:
    """A browser would break the line after the label's ellipsis."""
    return "“" + label.replace("…", "…\N{WORD JOINER}") + "”"


def _joined(words: list[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if words[1:] else words[0]


def _duration(nanoseconds: float) -> str:
    return text.duration(nanoseconds).replace("us", "µs").replace(" ", "\N{NO-BREAK SPACE}")
