import numpy as np
import pandas as pd
import pytest
from support import build_frame

from gdrl_jax import InputError
from gdrl_jax.data.alignment import align_views
from gdrl_jax.data.domains import encode_domains, lookup_domains

ALIGNED = align_views({"v": build_frame("x", np.ones((10, 2)))})
SITES = pd.Series(["b", "a"] * 5, ALIGNED.ids)


def test_encode_domains_aligns_series_by_id():
    names, indices = encode_domains(SITES[::-1], ALIGNED)
    assert names == ("a", "b")
    assert indices.tolist() == [1, 0] * 5


def test_encode_domains_merges_spellings_of_an_integer():
    names, indices = encode_domains([2, 2.0, "2.0", " 2", 2.5] * 2, ALIGNED)
    assert names == ("2", "2.5")
    assert indices.tolist() == [0, 0, 0, 0, 1] * 2


def test_domain_indices_are_zero_without_domains():
    names, indices = encode_domains(None, ALIGNED)
    assert names == ()
    assert indices.tolist() == lookup_domains(None, ALIGNED, ()).tolist() == [0] * 10


def test_lookup_domains_uses_model_order():
    assert lookup_domains(SITES, ALIGNED, ("c", "a", "b")).tolist() == [2, 1] * 5


@pytest.mark.parametrize(
    ("domain", "model_domains", "message"),
    [
        (None, ("a", "b"), "--domain FILE"),
        (SITES, (), "fitted without domains"),
        (SITES, ("a", "c"), "has the domain 'b', but the model has only 'a', 'c'"),
        (np.ones((10, 2)), ("a", "b"), r"has shape \(10, 2\)"),
    ],
)
def test_lookup_domains_rejects_mismatched_domains(domain, model_domains, message):
    with pytest.raises(InputError, match=message):
        lookup_domains(domain, ALIGNED, model_domains)
