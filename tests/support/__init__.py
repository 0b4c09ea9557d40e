"""Constants and helper functions that tests of several packages share."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import gdrl_jax
from gdrl_jax.runtime.compilation import compile_function
from gdrl_jax.structure import by_block, collect_views

ROOT = Path(__file__).parents[2]
SMALL_STRUCTURE = {"protein+rna": 2, "protein": 1, "rna": 2}
QUICK_SETTINGS = gdrl_jax.Settings(steps=400, hidden=32, units=8)
TINY_CLASSIFIER_SETTINGS = gdrl_jax.ClassifierSettings(
    epochs=1, least_steps=200, batch_size=32, factors=4, hidden=8, classifier_hidden=32
)


def run_python(*args, devices=1, cwd=ROOT, env=None):
    """Run Python in a subprocess with `devices` CPU devices, and capture its output."""
    env = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)} | (env or {})
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, timeout=600)


def load_smoke_config(name, **overrides):
    """Return `configs/<name>.py` at its smoke sizes, with two seeds."""
    config = runpy.run_path(ROOT / f"configs/{name}.py")["get_config"]()
    config.update_from_flattened_dict({"smoke": True, "seeds": 2} | overrides)
    return config


def get_shared_path(relative_path):
    """Return the path of an external data set, or skip the test if it is absent."""
    path = ROOT.parent / "shared" / relative_path
    if not path.exists():
        pytest.skip(f"{path} is absent: it holds external data that the project does not ship")
    return path


def draw_sample(generator, row_count, seed=0):
    """Draw the mixing functions and `row_count` rows of a synthetic generator."""

    def sample(key):
        init_key, sample_key = jax.random.split(key)
        return generator.sample(generator.init(init_key), sample_key, row_count)

    return jax.device_get(compile_function(sample)(jax.random.key(seed)))


def build_frame(prefix, values):
    """Return `values` with the row ids s0, s1, ... and the columns `prefix`0, `prefix`1, ..."""
    ids = pd.Index([f"s{index}" for index in range(len(values))], name="id")
    columns = [f"{prefix}{index}" for index in range(values.shape[1])]
    return pd.DataFrame(np.asarray(values, float), ids, columns)


def make_linear_views(structure, rows, width=60, noise=0.5, seed=0):
    """Return linear views as DataFrames, and their factors by block, which ignore `width`."""
    rng, views = np.random.default_rng(seed), {}
    # Exactly uncorrelated, so that no test depends on a chance correlation of private factors.
    orthonormal = np.linalg.qr(rng.normal(size=(rows, sum(structure.values()))))[0]
    true_factors = by_block(orthonormal * rows**0.5, structure)
    for view in collect_views(structure):
        z = np.hstack([x for block, x in true_factors.items() if view in block.split("+")])
        signal = z @ rng.normal(size=(z.shape[1], width)) / np.sqrt(z.shape[1])
        views[view] = build_frame(view, signal + noise * rng.normal(size=signal.shape))
    return views, true_factors


def compute_linear_r2(estimated, true):
    """Return the in-sample R2 of a linear regression of `true` on `estimated`."""
    from sklearn.linear_model import LinearRegression  # deferred: the import is slow

    return LinearRegression().fit(np.asarray(estimated), true).score(np.asarray(estimated), true)
