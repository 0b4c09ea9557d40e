"""The minimality paper's experiments, at sizes too small to test accuracy."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from support import load_smoke_config
from support.experiments import CONFIG_NAMES, load_config, load_tiny_config

from gdrl_jax import InputError, experiments
from gdrl_jax.experiments import comparison
from gdrl_jax.experiments.views.cases import MultiViewProblem, SeedGroup, build_generator
from gdrl_jax.experiments.views.estimators import BlockEstimate
from gdrl_jax.experiments.views.interpolation import interpolate_blocks

COMPARISON_CONFIG_NAMES = [name for name in CONFIG_NAMES if name.startswith("minimality")]
CHAIN_STRUCTURE = {"data.structure": "a+b=1,a+c=1"}  # its plan has an intermediate part


@pytest.mark.parametrize("name", COMPARISON_CONFIG_NAMES)
def test_config_includes_default_and_cca_at_paper_sizes(name):
    config = load_config(name, "paper")
    true_structure = build_generator(config.data.case.split(",")[0], config.data).structure
    trials = comparison.parse_trials(config, true_structure)
    assert {"default", "CCA"} < {trial.method for trial in trials}
    assert comparison.list_figures(config)
    assert (config.published.hidden, config.data.rows) == (512, 100_000)


def test_base_config_rejects_unknown_sizes():
    with pytest.raises(KeyError, match="Pass 'paper'"):
        comparison.base_config("name", "papr")


def test_parse_trials_resizes_selected_blocks():
    config = comparison.base_config("name", methods="default, AE,AE:7,AE")
    true_structure = {"a+b": 2, "a": 1}
    assert comparison.parse_trials(config, true_structure) == [
        ("default", "no dims", true_structure),
        ("AE", "true dims", true_structure),
        ("AE", "dim=7", {"a+b": 7, "a": 1}),
    ]
    config.resized = "all"
    assert comparison.parse_trials(config, true_structure)[-1].structure == {"a+b": 7, "a": 7}


def test_comparison_records_checkpoints_and_draws_score_figures(tmp_path):
    config = load_tiny_config(
        "minimality", methods="AE+CLUB:1,CCA", figures="curves,dimension,blocks"
    )
    results = experiments.run(config, tmp_path)
    rows = pd.read_csv(tmp_path / "results.csv")
    mean_rows = rows.query("metric == 'independence' and block.isna()").fillna({"step": -1})
    assert mean_rows[["method", "setting", "seed", "step"]].to_numpy().tolist() == [
        *(["AE+CLUB", "dim=1", seed, step] for step in (10, 20, -1) for seed in (0, 1)),
        *(["CCA", "true dims", seed, -1] for seed in (0, 1)),
    ]
    assert set(rows.query("metric == 'equivalence_mlp'").seed) == {0}
    assert "MLP scorer: 2." in results.text
    assert {path.stem for path in tmp_path.glob("*.png")} == {"curves", "dimension", "blocks"}


@pytest.mark.slow
def test_comparison_records_checkpoints_and_both_scorers_for_two_cases(tmp_path):
    overrides = {"methods": "AE+CLUB:7,CCA", "data.case": "split,fusion"}
    results = experiments.run(load_smoke_config("minimality", **overrides), tmp_path)
    rows = pd.read_csv(tmp_path / "results.csv").query("dataset == 'fusion' and method != 'CCA'")
    steps = rows.query("metric == 'independence' and block.isna()").step
    assert sorted(steps.fillna(-1)) == [-1, -1, 10, 10, 20, 20]
    dims = rows.query("metric == 'found_dim'").groupby("block").value.mean()
    assert dims.to_dict() == {"a": 3, "a+b": 7, "b": 4}
    assert set(rows.query("metric == 'equivalence_mlp'").seed) == {0}
    assert "MLP scorer: 4." in results.text and (tmp_path / "curves.png").exists()


def test_iterative_method_scores_each_block_of_two_views(tmp_path):
    config = load_tiny_config("minimality_iterative", methods="iterative", figures="cuts")
    rows = experiments.run(config, tmp_path).rows.query("block != ''")
    scores = rows.pivot_table("value", ["seed", "block"], "metric")
    assert len(scores) == 2 * 3
    np.testing.assert_array_equal(scores["part_equivalence"], scores["equivalence"])
    assert (tmp_path / "cuts.png").exists()


@pytest.mark.slow
def test_iterative_method_scores_intermediate_parts(tmp_path):
    config = load_smoke_config("minimality_iterative", methods="iterative", **CHAIN_STRUCTURE)
    rows = experiments.run(config, tmp_path).rows
    assert set(rows.query("metric == 'part_equivalence'").block) == {"a+b a+c", "a+b", "a+c"}
    assert (tmp_path / "cuts.png").exists()


def test_interpolation_of_private_block_leaves_other_view_constant(tmp_path):
    config = load_smoke_config("minimality_shapes", methods="AE")
    figure = experiments.run(config, tmp_path).figures["interpolation"]
    # The first panel interpolates block a. Its axes are [view, y, frame, x], with 2 padding pixels.
    mosaic = figure.axes[0].images[0].get_array().reshape(2, 34, 8, 34)
    circle_range, triangle_range = np.ptp(mosaic[:, :32, 1:-1, :32], axis=2).max((1, 2))
    assert circle_range > 1e-6 and triangle_range < 1e-7


def test_diverged_seed_has_no_checkpoint_scores_or_interpolation():
    group = SeedGroup([MultiViewProblem(0, training={}, test={})], true_factors=[{}])
    models = mock.Mock(**{"encode.return_value": None})
    estimate = BlockEstimate([None], models)
    trial = comparison.Trial("AE", "true dims", {})
    assert comparison._score_checkpoint(group, estimate) == []
    assert comparison._build_interpolation_panel(trial, group, estimate) is None
    assert interpolate_blocks(models, 0) == {}


@pytest.mark.parametrize("method", ["AE+CLUB", "iterative"])
@pytest.mark.parametrize(
    "data_fields", [{}, pytest.param(CHAIN_STRUCTURE, marks=pytest.mark.slow)], ids=str
)
def test_comparison_counts_and_draws_diverged_runs(method, data_fields, tmp_path):
    overrides = {
        "methods": method,
        "published.hyper.learning_rate": 1e30,
        "figures": "curves,blocks",
    }
    config = load_tiny_config("minimality_iterative", **overrides, **data_fields)
    final_rows = experiments.run(config, tmp_path).rows.query("step == ''")
    assert final_rows[["metric", "value"]].to_numpy().tolist() == [["diverged", 1]] * 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"methods": "AE,CLUB"}, "'CLUB'. Choose from"),
        ({"methods": "default:3"}, "as in AE:7"),
        ({"methods": "AE:0"}, "as in AE:7"),
        ({"resized": "a+c"}, "resized has"),
        ({"figures": "cuts"}, "needs the method 'iterative'"),
        ({"figures": "curve"}, "Choose from"),
        ({"data.case": "split,fsion"}, "fsion"),
        ({"data.case": "two_shapes", "data.noise": 0.1}, "takes no"),
        ({"published.batch_size": 0}, "batch_size"),
        ({"mlp_scorer.seeds": -1}, "mlp_scorer.seeds"),
    ],
)
def test_comparison_rejects_invalid_field(overrides, message, tmp_path):
    with pytest.raises(InputError, match=message):
        experiments.run(load_smoke_config("minimality", **overrides), tmp_path / "run")
    assert not list(tmp_path.iterdir())
