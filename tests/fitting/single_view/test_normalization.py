import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from support import make_linear_views
from support.fitting import assert_recovers_factors

import gdrl_jax
from gdrl_jax import InputError
from gdrl_jax.data.table import Table
from gdrl_jax.fitting.single_view.normalization import fit_normalization

STRUCTURE = {"a+b": 2, "a": 2, "b": 2}
VIEWS, TRUE_FACTORS = make_linear_views(STRUCTURE, 150, 100)
A, B = (view.to_numpy() for view in VIEWS.values())


def sample_counts(x, rng):
    return rng.poisson(np.exp(0.7 * x + 1) * 10 ** rng.random((len(x), 1))).astype(float)


def scale_entries(x, index, multiplier):
    x = x.copy()
    x[index] *= multiplier
    return x


def add_missing_values(x, rng):
    return np.where(rng.random(x.shape) < 0.2, np.nan, x)


def fit_array_normalization(x, kind=None):
    return fit_normalization(Table("x", x, None, None), x, kind)


# Each case has the expected kind of normalization, and a function that builds the view.
CASES = {
    "mixed scales": ("plain", lambda rng: (A + 5) * 10 ** rng.uniform(-6, 9, 100)),
    "duplicates": ("plain", lambda rng: np.c_[A, np.repeat(-A[:, :1], 80, 1), np.ones(150)]),
    "empty column": ("plain", lambda rng: scale_entries(A, (slice(None), 0), np.nan)),
    "ratings": ("plain", lambda rng: np.clip(A + 3, 1, 5).round()),
    "centered rows": ("plain", lambda rng: A - A.mean(1, keepdims=True)),
    "binary": ("binary", lambda rng: add_missing_values(A > 0.5, rng)),
    "heavy tails": ("tails", lambda rng: A + 0.3 * rng.standard_t(2, A.shape)),
    "outlier entry": ("tails", lambda rng: scale_entries(A, (3, 5), 1e9)),
    "outlier row": ("tails", lambda rng: scale_entries(A, 3, 1000)),
    "skewed": ("log", lambda rng: np.exp(1.5 * A)),
    "counts": ("counts", lambda rng: sample_counts(A, rng)),
    "percentages": ("proportions", lambda rng: (100 * softmax(A, 1)).round(3)),
    "incomplete proportions": ("proportions", lambda rng: add_missing_values(softmax(A, 1), rng)),
}
QUICK_FIT_CASES = ("duplicates", "empty column", "outlier row", "counts", "incomplete proportions")


@pytest.mark.parametrize("case", CASES)
def test_fit_normalization_infers_kind(case):
    expected_kind, build_view = CASES[case]
    assert fit_array_normalization(build_view(np.random.default_rng(0))).kind == expected_kind


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, marks=() if case in QUICK_FIT_CASES else pytest.mark.slow)
        for case in CASES
    ],
)
def test_fit_infers_normalization_and_recovers_factors(case):
    expected_kind, build_view = CASES[case]
    # With several views, the likelihood itself has heavy tails.
    views = {"a": build_view(np.random.default_rng(0)), "b": B}
    model = gdrl_jax.fit(views, verbose=False)
    assert model.summary["views"]["a"]["treatment"] == expected_kind.replace("tails", "plain")
    assert model.blocks == STRUCTURE
    # The factors of a row that was multiplied by 1000 are rightly far from the original ones.
    is_kept = (np.arange(150) != 3) | (case != "outlier row")
    assert model.uncertainty(views)["unusual"][~is_kept].all()
    kept_views, kept_factors = (
        {k: x[is_kept] for k, x in d.items()} for d in (views, TRUE_FACTORS)
    )
    assert_recovers_factors(model, kept_views, kept_factors, min_r2=0.8)
    fractions = [
        x["a"] for b in model.summary["blocks"][:2] for x in b["variance_explained"].values()
    ]
    assert 0.3 < sum(fractions) < 1


@pytest.mark.slow
def test_fit_does_not_report_sequencing_depth_as_factor():
    rng = np.random.default_rng(0)
    depth = 10 ** rng.random((150, 1))
    views = {view: rng.poisson(depth * np.exp(rng.normal(-1, 1.5, 1500))) for view in "ab"}
    assert gdrl_jax.fit(views, verbose=False).blocks == {}


@given(st.integers(0, 1000), st.sampled_from(["plain", "tails", "log", "proportions"]))
def test_invert_reverses_normalization(seed, kind):
    x = softmax(np.random.default_rng(seed).normal(size=(60, 20)), 1)
    normalization = fit_array_normalization(x, kind)
    inverted = normalization.invert(normalization(x), np.zeros(()), x * np.nan)
    np.testing.assert_allclose(inverted, x, rtol=0.2, atol=0.01)


@given(st.integers(0, 1000))
def test_proportions_are_invariant_to_row_totals(seed):
    rng = np.random.default_rng(seed)
    x = softmax(rng.normal(size=(30, 8)), 1)
    normalization = fit_array_normalization(x)
    rescaled = x * 10 ** rng.normal(size=(30, 1))
    np.testing.assert_allclose(normalization(rescaled), normalization(x), atol=1e-6)


def test_treatments_override_inferred_kind_and_are_validated():
    views = {"a": sample_counts(A, np.random.default_rng(0)), "b": B}
    model = gdrl_jax.fit(views, treatments={"a": "log"}, verbose=False)
    assert model.summary["views"]["a"]["treatment"] == "log"
    assert model.blocks["a"] > 2  # without size factors, the depth becomes a factor
    with pytest.raises(InputError, match="is negative, but the view is treated as counts"):
        gdrl_jax.fit(views, verbose=False).transform({"a": A})
    for treatments, message in [
        ({"b": "counts"}, "View 'b', row '.*is negative"),
        ({"a": "binary"}, "other than 0 and 1"),
        ({"a": "poisson"}, "'poisson' is no treatment.*'counts'"),
        ({"c": "log"}, "given for 'c'"),
    ]:
        with pytest.raises(InputError, match=message):
            gdrl_jax.fit(views, treatments=treatments)


def test_fit_normalization_avoids_log_if_row_outside_sample_is_negative():
    x = np.exp(1.5 * A)
    table = Table("x", scale_entries(x, (-1, 0), -1), None, None)
    assert fit_array_normalization(x[:-1]).kind == "log"
    assert fit_normalization(table, x[:-1], None).kind == "tails"


def test_fit_normalization_rejects_constant_view():
    with pytest.raises(InputError, match="does not vary"):
        fit_array_normalization(np.ones((30, 3)))
