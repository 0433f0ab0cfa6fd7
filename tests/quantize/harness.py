"""Quantising small models, and judging the result against onnxruntime."""

import numpy as np
from xdsl.context import Context

from pimdsl.analysis.verification import verify_module
from pimdsl.dialects.pim.module import set_chip
from pimdsl.interpreters import interpret
from pimdsl.target.resolve import resolve_target
from pimdsl.transforms.spatial_quantize import SpatialQuantizePass
from tests.frontend.models import plans_of, random_inputs, session_of


def stacked(samples):
    return {name: np.stack([each[name] for each in samples]) for name in samples[0]}


def random_samples(model, count=16):
    return [random_inputs(model, seed) for seed in range(count)]


def quantized(model, samples=None, **chip_fields):
    """The plans right after the pass, before any layout is chosen."""
    module = plans_of(model, values="integer")
    set_chip(module, resolve_target(fields=chip_fields))
    SpatialQuantizePass(samples and stacked(samples)).apply(Context(), module)
    verify_module(module)
    return module


def decibels(model, module, samples):
    """The least signal-to-noise ratio among the outputs."""
    session, names = session_of(model), [each.name for each in model.graph.output]
    expected = stacked([dict(zip(names, session.run(names, x), strict=True)) for x in samples])
    actual = stacked([interpret(module, each) for each in samples])
    ratios = []
    for name in names:
        real = expected[name].astype(np.float64)
        finite = np.isfinite(real)
        noise = np.square(actual[name] - real).sum(where=finite)
        ratios.append(np.square(real).sum(where=finite) / noise if noise else np.inf)
    return 10 * np.log10(min(ratios))


def extreme_samples(model, count=6):
    """Inputs far beyond any calibration: all at one end, or each element at either."""
    rng, like = np.random.default_rng(0), random_inputs(model)
    shares = [0, 1, *rng.uniform(size=count - 2)]
    return [
        {name: np.where(rng.uniform(size=x.shape) < share, 1e9, -1e9) for name, x in like.items()}
        for share in shares
    ]
