"""Each flag that a refusal of the planner advises is followed, and must give a right program."""

import warnings

import numpy as np
import pytest

import pimdsl
from pimdsl.errors import PimError
from tests.frontend.models import one_op
from tests.mapping.layers import compile_right, conv

FLAGS = {
    "use --cores auto": {"cores": "auto"},
    "raise --crossbar-count": {"crossbar_count": 256},
    "use --rewrite-crossbars": {"rewrite_crossbars": True},
    "raise --local-memory": {"local_memory": 1 << 20},
    "raise --conv-im2col-max-elements": {"conv_im2col_max_elements": 1000},
    "use --conv-lowering auto": {"conv_lowering": "auto"},
}
CORES, CROSSBARS, REWRITE, MEMORY, PATCH, AUTO = FLAGS

SMALL = {"cores": 2, "crossbar_size": 16, "crossbar_count": 2}
PRODUCT = one_op("MatMul", [2, 64], np.ones((64, 32), np.float32))


def advice_of(model, **options):
    """The alternatives, each a list of what to do together."""
    with pytest.raises(PimError) as refusal, warnings.catch_warnings():
        warnings.simplefilter("error")
        pimdsl.lower(model, "plans", **options)
    cause, _, advice = str(refusal.value).splitlines()[0].rpartition(". ")
    assert "--" not in cause
    return [each.split(" and ") for each in advice.lower().split(", or ")]


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        (PRODUCT, SMALL, [[CORES], [CROSSBARS], [REWRITE]]),
        (conv(2, 2, 2, kernel=1), {"cores": 1, "local_memory": 1}, [[MEMORY]]),
        (
            PRODUCT,
            SMALL | {"local_memory": 8},
            [[CORES, MEMORY], [CROSSBARS, MEMORY], [REWRITE, MEMORY]],
        ),
        (conv(4, 4, 3), {"conv_lowering": "depthwise"}, [[AUTO]]),
        (
            conv(8, 8, 3),
            SMALL | {"conv_lowering": "depthwise"},
            [[CORES, AUTO], [CROSSBARS, AUTO], [REWRITE, AUTO]],
        ),
        (
            conv(2, 16, 4, kernel=5),
            SMALL | {"conv_lowering": "input-stationary"},
            [[CROSSBARS], [AUTO]],
        ),
        (
            conv(4, 4, 3),
            {"conv_lowering": "streamed-patch", "conv_im2col_max_elements": 8},
            [[PATCH], [AUTO]],
        ),
    ],
)
def test_following_the_advice_works(model, options, expected):
    assert advice_of(model, **options) == expected
    for together in expected:
        changes = {name: value for flag in together for name, value in FLAGS[flag].items()}
        compile_right(model, **options | changes)


def test_a_layer_that_no_core_can_hold_is_named():
    with pytest.raises(PimError, match=r"layer 'only'.* needs about [\d,]+ on a single core"):
        pimdsl.compile(PRODUCT, **SMALL, local_memory=8)
