import numpy as np
import pytest
from scipy import sparse
from support import make_linear_views

import gdrl_jax
from gdrl_jax import InputError
from gdrl_jax.data import limits

VIEWS = make_linear_views({"a+b": 2, "a": 1}, 80, width=30)[0]


def test_fit_rejects_too_many_views():
    with pytest.raises(InputError, match="65 views, and the limit is 64"):
        gdrl_jax.fit({f"v{index}": VIEWS["a"] for index in range(65)})


def test_fit_rejects_too_many_entries():
    with pytest.raises(InputError, match="View 'a' is too large: reading it"):
        gdrl_jax.fit({"a": np.broadcast_to(1.0, (10**7, 10**5))})


def test_fit_rejects_too_many_columns():
    with pytest.raises(InputError, match="the limit is 1,000,000"):
        gdrl_jax.fit({"a": sparse.csr_array((30, limits.MAX_COLUMN_COUNT + 1))})


@pytest.mark.parametrize("views", [VIEWS, {"a": VIEWS["a"]}], ids=["multiview", "single_view"])
def test_fit_rejects_views_above_memory_limit(monkeypatch, views):
    monkeypatch.setenv("GDRL_MEMORY_GB", "0.0001")
    with pytest.raises(InputError, match="is too large: the fit takes"):
        gdrl_jax.fit(views, verbose=False)


def test_get_memory_limit_rejects_non_numeric_value(monkeypatch):
    monkeypatch.setenv("GDRL_MEMORY_GB", "16G")
    with pytest.raises(InputError, match=r"GDRL_MEMORY_GB must be a number.*'16G'"):
        limits.get_memory_limit()
