"""A classifier of 3x2x2 images into 8 classes, and data on which it is often wrong."""

import numpy as np

from tests.frontend.models import model_of, node

_random = np.random.default_rng(0)
WEIGHTS = _random.normal(size=(12, 8)).astype(np.float32)
IMAGES = _random.uniform(-1, 1, (50, 3, 2, 2)).astype(np.float32)
SCORES = IMAGES.reshape(50, -1) @ WEIGHTS
LABELS = (SCORES + _random.normal(0, 3, SCORES.shape)).argmax(axis=1)
DATA = {"images": IMAGES, "labels": LABELS}


def classifier(batch=1, outputs=("y",), x="x"):
    nodes = [node("Flatten", [x], ["flat"]), node("MatMul", ["flat", "w"], [outputs[-1]])]
    nodes[1].name = "<dense>"
    return model_of(nodes, {x: [batch, 3, 2, 2]}, {"w": WEIGHTS}, outputs=list(outputs))


def top(count, scores):
    best = np.argsort(-scores, axis=1, kind="stable")[:, :count]
    return (best == LABELS[:, None]).any(axis=1).mean()
