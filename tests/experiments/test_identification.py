"""The single-view experiments, at sizes too small to test accuracy."""

from unittest import mock

import pandas as pd
import pytest
from support import load_smoke_config
from support.experiments import CONFIG_NAMES, PNG_SIGNATURE, load_config, raise_diverged_error

from gdrl_jax import InputError, Model, experiments
from gdrl_jax.experiments import estimators, identification
from gdrl_jax.experiments.config_fields import split_names
from gdrl_jax.synthetic.tables import VIEW_NAME
from gdrl_jax.training import Trainer

IDENTIFICATION_CONFIG_NAMES = [
    name for name in CONFIG_NAMES if load_config(name).experiment == "identification"
]


@pytest.mark.parametrize("name", IDENTIFICATION_CONFIG_NAMES)
def test_config_is_valid_and_includes_default_and_published(name):
    config = load_smoke_config(name)
    identification.check_config(config)
    assert {"default", "published"} <= set(split_names(config.methods))


def test_identification_scores_default_then_controls_then_oracle(tmp_path, monkeypatch):
    # A real fit is mostly compilation, and the slow tier runs it. This one returns three columns.
    model = mock.create_autospec(Model, instance=True)
    model.factors.side_effect = lambda views, domain: pd.DataFrame(views[VIEW_NAME][:, :3])
    monkeypatch.setattr(estimators, "fit", mock.create_autospec(estimators.fit, return_value=model))
    config = load_smoke_config("dependent_noise", methods="default", tell_factors=False)
    rows = experiments.run(config, tmp_path).rows
    scores = rows.query("metric == 'mcc'").groupby("method", sort=False).value
    methods = ["default", "raw-columns", "magnitude-ranks", "FastICA", "varimax", "ceiling"]
    assert list(scores.size().items()) == [(method, 2) for method in methods]
    assert scores.mean().idxmax() == "ceiling"
    counts = rows.pivot_table("value", ["method", "seed"], "metric").dropna()
    assert counts.index.tolist() == [("default", 0), ("default", 1)]
    assert counts[["found_dim", "exact"]].to_numpy().tolist() == [[3, 1]] * 2
    for name in ("bars", "scatter"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(PNG_SIGNATURE)


@pytest.mark.filterwarnings("ignore:overflow")
def test_sweep_trains_all_weights_and_seeds_in_one_call(tmp_path, monkeypatch):
    original_train = Trainer.train
    run_counts = []

    def train_and_count(self, source, keys, **options):
        run_counts.append(len(keys))
        return original_train(self, source, keys, **options)

    monkeypatch.setattr(Trainer, "train", train_and_count)
    overrides = {"methods": "published", "sweep.jacobian": (0.1, 0.01, 1e39)}
    rows = experiments.run(load_smoke_config("dependent_noise_weights", **overrides), tmp_path).rows
    assert run_counts == [8 * 2]
    published = rows.query("method == 'published'").pivot_table("value", "setting", "metric")
    assert published.query("diverged > 0").index.tolist() == ["factors=3 jacobian=1e+39"]
    assert published["mcc"].nunique() == 7


@pytest.mark.parametrize(
    "methods", ["default", pytest.param("default,iVAE", marks=pytest.mark.slow)]
)
def test_mcc_within_domains_gives_no_credit_to_domain_label(methods, tmp_path, monkeypatch):
    monkeypatch.setattr(estimators, "fit", raise_diverged_error)
    config = load_smoke_config("dependent_noise_domains", methods=methods)
    means = experiments.run(config, tmp_path).rows.groupby(["method", "metric"]).value.mean()
    assert means["default"].to_dict() == {"diverged": 1}
    assert means["domain-label", "mcc"] > 0.85
    assert means["domain-label", "mcc_within_domains"] < 0.01
    if "iVAE" in methods:
        assert means["iVAE", "diverged"] == 0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"methods": "default,iVEA"}, "iVEA.*Choose from"),
        ({"data.case": "eq49"}, "data.case"),
        ({"data.factors": (1,)}, "data.factors"),
        ({"data.factors": ()}, "data.factors"),
        ({"data.domains": 1}, "data.domains"),
        ({"data.domains": -2}, "domains"),
        ({"sweep.noise_kl": (-1,)}, "sweep.noise_kl"),
        ({"sweep.noise_kl": (2,), "methods": "default"}, "needs the method 'published'"),
        ({"sweep.jacobian": (2,), "data.domains": 3}, "sweep.jacobian needs"),
    ],
)
def test_identification_rejects_invalid_field(overrides, message, tmp_path):
    with pytest.raises(InputError, match=message):
        experiments.run(load_smoke_config("dependent_noise", **overrides), tmp_path / "run")
    assert not list(tmp_path.iterdir())
