import numpy as np
import pytest
from scipy import sparse
from support import compute_linear_r2
from support.fitting import assert_save_preserves_posterior

import gdrl_jax
from gdrl_jax.data.alignment import align_views
from gdrl_jax.fitting.preprocessing import feature_selection


@pytest.fixture(autouse=True)
def low_column_limit(monkeypatch):
    monkeypatch.setattr(feature_selection, "MAX_SPARSE_ENTRY_COUNT", 0)
    monkeypatch.setattr(feature_selection, "_MIN_COLUMN_COUNT", 40)
    monkeypatch.setattr(feature_selection, "_COMPONENT_COUNT", 4)


def test_fit_keeps_informative_columns_of_wide_sparse_view(tmp_path):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(150, 1))
    effects = np.r_[np.zeros(270), np.tile([-1, 1], 15)]
    views = {
        "a": sparse.csr_array(rng.poisson(np.exp(z * effects))),
        "b": z * np.ones(30) + 0.5 * rng.normal(size=(150, 30)),
    }
    model = gdrl_jax.fit(views, verbose=False)
    selected_indices = [model.columns["a"].index(name) for name in model.scalings["a"].columns]
    assert len(selected_indices) == 40 and set(range(270, 300)) <= set(selected_indices)
    assert "only 40 of its 300 columns" in " ".join(model.summary["notes"])
    assert compute_linear_r2(model.transform({"a": views["a"]})["a+b"], z) > 0.8
    assert_save_preserves_posterior(model, views, tmp_path)


def test_select_columns_accepts_all_zero_sparse_view():
    aligned = feature_selection.select_columns(align_views({"a": sparse.csr_array((30, 100))}))
    assert aligned.tables["a"].values.shape == (30, 40)
