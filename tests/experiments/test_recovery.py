import pytest
from support import load_smoke_config
from support.experiments import TINY_STRUCTURE, load_config, load_tiny_config, raise_diverged_error

from gdrl_jax import DivergedError, InputError, experiments
from gdrl_jax.experiments.views import estimators


@pytest.fixture
def diverging_second_seed(monkeypatch):
    """Make the default method diverge on seed 1."""
    original_fit = estimators.fit

    def fit_or_diverge(views, seed, settings):
        if seed == 1:
            raise_diverged_error()
        return original_fit(views, seed=seed, settings=settings)

    monkeypatch.setattr(estimators, "fit", fit_or_diverge)


@pytest.mark.slow
@pytest.mark.usefixtures("diverging_second_seed")
def test_default_recovers_seven_blocks_and_counts_diverged_seed(tmp_path):
    config = load_config("pbg")
    config.seeds = 2
    results = experiments.run(config, tmp_path)
    assert "Exact structure in 1 of 2 seeds; 1 diverged." in results.text
    means = results.rows.query("block == '' and seed == 0").set_index("metric").value
    assert means["equivalence"] > 0.96 and means["independence"] > 0.96


@pytest.mark.usefixtures("diverging_second_seed")
def test_default_draws_estimated_structure_and_counts_diverged_seed(tmp_path):
    # Linear views of few rows get a linear model, which compiles no training step.
    config = load_tiny_config("pbg", **{"smoke_sizes.data.rows": 30, "data.gain": 0.01})
    results = experiments.run(config, tmp_path)
    assert "Exact structure in 1 of 2 seeds; 1 diverged." in results.text
    titles = [axes.get_title("left") for axes in results.figures["graph"].axes]
    assert titles == ["True", "Found in 1 of 2 seeds"]
    assert results.rows.query("seed == 1").metric.tolist() == ["diverged"]


@pytest.mark.parametrize(
    ("method", "case", "structure"),
    [
        ("CCA", "blocks", TINY_STRUCTURE),
        pytest.param("AE+CLUB", "split", "", marks=pytest.mark.slow),
        pytest.param("iterative", "split", "", marks=pytest.mark.slow),
    ],
)
def test_recovery_accepts_method_with_given_structure(method, case, structure, tmp_path):
    data_fields = {"data.case": case, "data.structure": structure}
    config = load_smoke_config("pbg", method=method, **data_fields)
    results = experiments.run(config, tmp_path)
    assert set(results.rows.method) == {method}
    assert "The structure was given to all 2 seeds; 0 diverged." in results.text


def test_recovery_raises_when_all_seeds_diverge(tmp_path, monkeypatch):
    monkeypatch.setattr(estimators, "fit", raise_diverged_error)
    with pytest.raises(DivergedError, match="All 2 seeds diverged"):
        experiments.run(load_tiny_config("pbg"), tmp_path)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"data.case": "spilt"}, "'spilt'. Choose from"), ({"method": "CLUB"}, "'CLUB'. Choose from")],
)
def test_recovery_rejects_invalid_field(overrides, message, tmp_path):
    with pytest.raises(InputError, match=message):
        experiments.run(load_smoke_config("pbg", **overrides), tmp_path / "run")
    assert not list(tmp_path.iterdir())
