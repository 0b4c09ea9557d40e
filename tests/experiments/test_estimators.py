from unittest import mock

import numpy as np
import pytest
from support.experiments import raise_diverged_error

from gdrl_jax import TableSettings
from gdrl_jax.experiments import estimators, identification
from gdrl_jax.synthetic.tables import VIEW_NAME
from gdrl_jax.training import Trainer

PROBLEM = estimators.SingleViewProblem(
    seed=0,
    x=np.array([[0.0, 0.0], [1.0, 1.0], [10.0, 10.0], [12.0, 12.0], [5.0, 6.0]]),
    domain=np.array([0, 1, 0, 1, 0]),
    training_row_count=4,
    factor_count=2,
)


@pytest.mark.parametrize(
    ("method", "expected_settings", "uses_domains"),
    [
        ("default", TableSettings(), True),
        ("default-no-penalty", TableSettings(hyper={"sparsity": 0.0}), True),
        ("default-constant-noise", TableSettings(dependent_noise=False), True),
        ("default-no-domains", TableSettings(), False),
    ],
)
def test_default_ablation_changes_one_argument(method, expected_settings, uses_domains):
    with mock.patch.object(estimators, "fit") as fit:
        estimators.estimate_with_default(method, PROBLEM, TableSettings(), True)
    (views,), options = fit.call_args
    np.testing.assert_array_equal(views[VIEW_NAME], PROBLEM.x[:4])
    assert options["settings"] == expected_settings
    assert options["factors"] == 2
    assert (options["domain"] is not None) == uses_domains


def test_slow_vae_pairs_training_rows_with_nearest_neighbors():
    training, test = estimators._build_batches("SlowVAE", PROBLEM)
    pairs = training.views[VIEW_NAME]
    np.testing.assert_array_equal(pairs[:, 1], pairs[[1, 0, 3, 2], 0])
    assert test.views[VIEW_NAME].shape == (1, 2)


def test_variant_returns_none_when_every_run_diverges(monkeypatch):
    monkeypatch.setattr(Trainer, "train", raise_diverged_error)
    settings = identification.base_config("name").published
    estimates = estimators.estimate_with_variant("published", [PROBLEM] * 3, 2, settings, [{}, {}])
    assert estimates == [[None] * 3] * 2
