"""The factors do not depend on the order, the orientation or the storage of the input."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import compute_linear_r2, make_linear_views

import gdrl_jax
from gdrl_jax import InputError
from gdrl_jax.fitting.preprocessing import feature_selection, rows

VIEWS = make_linear_views({"a+b": 2, "a": 1}, 80, width=30)[0]
VIEWS["b"] = VIEWS["b"].mask(np.random.default_rng(0).random((80, 30)) < 0.1)


def fit_quietly(views):
    return gdrl_jax.fit(views, verbose=False)


@pytest.fixture(scope="module")
def reference_model():
    return fit_quietly(VIEWS)


def test_fit_is_invariant_to_row_and_column_order(reference_model, tmp_path):
    permuted = {
        view: frame.sample(frac=1, random_state=1).T.sample(frac=1, random_state=2).T
        for view, frame in VIEWS.items()
    }
    fit_quietly(permuted).save(tmp_path / "model")
    model = gdrl_jax.load(tmp_path / "model")
    pd.testing.assert_frame_equal(
        model.factors(VIEWS), reference_model.factors(VIEWS), check_exact=True
    )
    assert list(model.loadings.loc["b"].index) == list(permuted["b"])
    pd.testing.assert_frame_equal(model.loadings, reference_model.loadings, check_like=True)
    # An array and its prediction both have the column order of the training input.
    prediction = model.predict({"a": permuted["a"].to_numpy()}, "b")
    expected = reference_model.predict({"a": VIEWS["a"]}, "b")
    expected = expected.loc[permuted["a"].index, permuted["b"].columns]
    np.testing.assert_allclose(prediction, expected, atol=1e-5)


@pytest.mark.parametrize("transposed_view", ["a", "b"])
def test_fit_detects_transposed_view(reference_model, transposed_view):
    views = VIEWS | {transposed_view: VIEWS[transposed_view].T}
    model = fit_quietly(views)
    assert model.summary["notes"] == [
        f"View {transposed_view!r}: its samples are in columns, so it was transposed."
    ]
    pd.testing.assert_frame_equal(
        model.factors(views), reference_model.factors(VIEWS), check_names=False
    )


@pytest.mark.parametrize("dtype", [float, pd.SparseDtype(float, 0)])
def test_factors_treat_absent_columns_as_missing_and_ignore_extra_ones(reference_model, dtype):
    original = VIEWS["a"]
    modified = original.drop(columns=["a3", "a7"]).assign(more=1.0).astype(dtype)
    with pytest.warns(UserWarning, match=r"count as missing values: 2 \('a3', 'a7'\)"):
        factors = reference_model.factors({"a": modified})
    expected = reference_model.factors({"a": original.assign(a3=np.nan, a7=np.nan)})
    pd.testing.assert_frame_equal(factors, expected)
    assert "ignored: 1 ('more')" in reference_model.align_views({"a": modified}).collect_notes()[0]
    aligned = reference_model.align_views({"a": original.assign(remark="text")})
    assert aligned.tables["a"].values.shape == original.shape
    with pytest.raises(InputError, match="lacks columns that the model needs, 16 of 30"):
        reference_model.factors({"a": modified.iloc[:, :14]})


def test_fit_is_invariant_to_sparse_storage(reference_model):
    views = {view: sparse.csr_matrix(frame.to_numpy()) for view, frame in VIEWS.items()}
    np.testing.assert_array_equal(fit_quietly(views).factors(views), reference_model.factors(VIEWS))


def test_fit_densifies_large_sparse_view_in_chunks_and_keeps_informative_columns(monkeypatch):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1500, 2))
    size_factors = rng.uniform(0.5, 2, (1500, 1))
    loadings = np.hstack([np.zeros((2, 2880)), rng.choice([-0.7, 0.7], (2, 120))])
    counts = rng.poisson(size_factors * np.exp(z @ loadings + rng.uniform(-2, 0, 3000)))
    views = {
        "a": sparse.csr_array(counts),
        "b": z @ rng.normal(size=(2, 20)) + rng.normal(size=(1500, 20)),
    }
    for module in (rows, feature_selection):
        monkeypatch.setattr(module, "MAX_SPARSE_ENTRY_COUNT", 50_000)
    monkeypatch.setattr(feature_selection, "_MIN_COLUMN_COUNT", 200)
    original_toarray = sparse.csr_array.toarray
    dense_shapes = []

    def record_toarray(matrix):
        dense_shapes.append(matrix.shape)
        return original_toarray(matrix)

    monkeypatch.setattr(sparse.csr_array, "toarray", record_toarray)

    model = fit_quietly(views)
    assert max(rows * columns for rows, columns in dense_shapes) <= 1.25 * 50_000
    assert set(model.loadings.loc["a"].index) >= {*map(str, range(2880, 3000))}
    assert "only 200 of its 3000 columns" in model.summary["notes"][0]
    assert model.blocks["a+b"] == 2
    assert compute_linear_r2(model.transform(views)["a+b"], z) > 0.9
