from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from support import make_linear_views

import gdrl_jax
from gdrl_jax import FactorTransformer, InputError

VIEWS, TRUE_FACTORS = make_linear_views({"protein+rna": 2, "rna": 1}, 120, width=30)
LABELS = pd.Series(
    np.where(TRUE_FACTORS["protein+rna"][:, 0] > 0, "up", "down"), VIEWS["rna"].index
)
TABLE = pd.concat(VIEWS.values(), axis=1)
VIEW_COLUMNS = {"protein": list(VIEWS["protein"]), "rna": slice(30, None)}

INTERLEAVED_TRANSFORMER = FactorTransformer(
    {"a": slice(0, None, 2), "b": slice(1, None, 2)}, structure="a+b=1"
)
ESTIMATOR_CHECKS = [
    *(check for _, check in estimator_checks.estimator_checks_generator(INTERLEAVED_TRANSFORMER)),
    *(
        partial(check, "FactorTransformer")
        for check in [
            estimator_checks.check_dataframe_column_names_consistency,
            estimator_checks.check_transformer_get_feature_names_out,
            estimator_checks.check_transformer_get_feature_names_out_pandas,
            estimator_checks.check_set_output_transform_pandas,
        ]
    ),
]
# Most checks fit several models, so the quick tier runs only these.
QUICK_CHECK_NAMES = {
    "check_dataframe_column_names_consistency",
    "check_estimator_sparse_tag",
    "check_estimator_tags_renamed",
    "check_estimators_empty_data_messages",
    "check_fit2d_1feature",
    "check_fit2d_1sample",
    "check_get_params_invariance",
    "check_parameters_default_constructible",
    "check_set_params",
    "check_transformer_get_feature_names_out",
    "check_transformer_get_feature_names_out_pandas",
    "check_transformers_unfitted",
    "check_valid_tag_types",
}


@pytest.mark.slow
def test_transformer_works_in_pipeline():
    pipeline = make_pipeline(FactorTransformer(VIEW_COLUMNS), LogisticRegression())
    assert cross_val_score(pipeline, TABLE, LABELS, cv=3).mean() > 0.85


def test_transformer_matches_fit():
    actual = FactorTransformer(VIEW_COLUMNS).set_output(transform="pandas").fit_transform(TABLE)
    expected = gdrl_jax.fit(VIEWS, verbose=False).factors(VIEWS)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, atol=1e-4)


def test_transformer_draws_seed_from_random_state():
    transformer = FactorTransformer(VIEW_COLUMNS, random_state=np.random.RandomState(0)).fit(TABLE)
    assert transformer.model_.summary["settings"]["seed"] == np.random.RandomState(0).randint(2**31)


def test_transformer_rejects_unknown_columns():
    with pytest.raises(InputError, match="View 'rna' selects columns that are not in X"):
        FactorTransformer(VIEW_COLUMNS | {"rna": ["absent"]}).fit(TABLE)


def mark_estimator_check(check):
    name = getattr(check, "func", check).__name__
    return pytest.param(check, id=name, marks=() if name in QUICK_CHECK_NAMES else pytest.mark.slow)


@pytest.mark.parametrize("check", list(map(mark_estimator_check, ESTIMATOR_CHECKS)))
def test_transformer_passes_estimator_check(check, monkeypatch):
    # Some checks use fewer rows than a fit accepts.
    monkeypatch.setattr("gdrl_jax.data.alignment.MIN_ROW_COUNT", 5)
    # Nonlinear fits would take minutes to compile.
    monkeypatch.setattr(
        "gdrl_jax.fitting.multiview.fit.plan_networks", lambda *args: "it is a test"
    )
    check(INTERLEAVED_TRANSFORMER)
