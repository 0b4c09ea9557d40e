"""`examples/custom_penalty.py`, an experiment with a custom penalty and encoder."""

import runpy

import jax
import numpy as np
import pytest
from support import ROOT

from gdrl_jax.batch import Batch


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(ROOT / "examples/custom_penalty.py")


@pytest.mark.slow
def test_example_trains_each_seed_separately(example):
    scores = example["main"](seeds=2, steps=300)
    assert scores.shape == (2, 3) and scores["a+b"].nunique() == 2
    assert scores.to_numpy().mean() > 0.3


def test_example_penalty_detects_nonlinear_dependence(example):
    @jax.jit
    def compute_penalty(latents):
        batch = Batch.of({"latents": latents})
        return example["compute_hsic"](None, latents, None, batch, jax.random.key(0))

    independent = np.random.default_rng(0).normal(size=(2000, 6))
    dependent = np.hstack([independent[:, :4], independent[:, :2] ** 2])
    assert compute_penalty(dependent) > 10 * compute_penalty(independent)
