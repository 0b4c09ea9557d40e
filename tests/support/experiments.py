"""Helpers for the tests of experiments, of intersections and of their plots."""

import runpy

from gdrl_jax import AutoencoderSettings, DivergedError
from support import ROOT, load_smoke_config

CONFIG_NAMES = sorted(path.stem for path in ROOT.glob("configs/*.py"))
# Every block has the same dimension, so the scorers compile for few shapes.
TINY_STRUCTURE = "a+b=1,a=1,b=1"
# The settings and the view shape of the smoke configs, so that one training step serves all tests.
TINY_AUTOENCODER_SETTINGS = AutoencoderSettings(steps=20, hidden=8, critic_hidden=8, restarts=1)
TINY_VIEW_SHAPE = (400, 10)
PNG_SIGNATURE = b"\x89PNG"
# A causal graph that needs each step of the reduction: merging, dropping and unfolding nodes.
CAUSAL_EDGES = [
    *[("u1", "s1"), ("u2", "s2"), ("s1", "s2"), ("s2", "a"), ("s2", "b")],
    *[("u3", "a"), ("u4", "s3"), ("s3", "b"), ("s3", "c"), ("u5", "s4"), ("c", "s4")],
]


def load_config(name, *arguments):
    """Return `configs/<name>.py` at its full sizes."""
    return runpy.run_path(ROOT / f"configs/{name}.py")["get_config"](*arguments)


def load_tiny_config(name, **overrides):
    """Return a multi-view smoke config on `TINY_STRUCTURE`, which the quick tests share."""
    data_fields = {"data.case": "blocks", "data.structure": TINY_STRUCTURE}
    return load_smoke_config(name, **data_fields | overrides)


def raise_diverged_error(*args, **options):
    """Replace `fit` with this function to simulate divergence."""
    raise DivergedError("no finite loss")
