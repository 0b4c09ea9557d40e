import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gdrl_jax import InputError
from gdrl_jax.data.alignment import align_views
from gdrl_jax.stats.associations import (
    compute_associations,
    find_best_factors,
    find_labels_in_views,
)

RNG = np.random.default_rng(0)
FACTORS = pd.DataFrame(RNG.normal(size=(900, 2)), columns=["a:1", "a:2"]).add_prefix("s", axis=0)
SIGN = pd.Series(np.where(FACTORS["a:2"] > 0, "up", "down"), FACTORS.index, name="sign")


def test_find_best_factors_recovers_source_of_each_label():
    labels = pd.DataFrame({"sign": SIGN, "size": 3 * FACTORS["a:1"], "constant": 1, "none": np.nan})
    labels["name"] = labels.index
    labels["noise"] = RNG.normal(size=900)
    best = find_best_factors(compute_associations(labels[:800][::-1], FACTORS), {})
    assert list(best) == ["sign", "size", "noise"]
    assert not best["noise"]["clear"]
    assert (best["sign"]["factor"], best["sign"]["rows"]) == ("a:2", 800)
    assert best["sign"]["r2"] == pytest.approx(2 / np.pi, abs=0.03)
    assert best["sign"]["clear"]
    assert (best["size"]["factor"], best["size"]["r2"]) == ("a:1", pytest.approx(1))


def test_compute_associations_matches_scipy_on_informed_rows():
    age = RNG.normal(size=900)
    kind = np.arange(900) % 3
    factors = FACTORS.copy()
    factors.iloc[600:, 0] = 0
    associations = compute_associations({"age": age, "kind": kind}, factors)
    p_values = associations.set_index(["label", "factor"])["p_value"]
    informed = FACTORS["a:1"][:600]
    classes = [informed[kind[:600] == class_index] for class_index in range(3)]
    assert p_values["kind", "a:1"] == pytest.approx(stats.f_oneway(*classes).pvalue)
    assert p_values["age", "a:1"] == pytest.approx(stats.pearsonr(informed, age[:600]).pvalue)


def test_find_labels_in_views_matches_name_or_values():
    weight = RNG.normal(size=900)
    site = np.arange(900) % 3
    view = FACTORS.assign(Sex=RNG.normal(size=900), up=SIGN == "up", w=1e6 + weight, at2=site == 2)
    view = view.assign(constant=1.0).astype(float).mask(RNG.random((900, 7)) < 0.2)
    labels = pd.DataFrame({"sex": "f", "sign": SIGN, "kg": 2 * weight, "site": site})
    labels["correlated"] = weight + RNG.normal(size=900) / 5
    labels["independent"] = RNG.random(900) < 0.5
    copies = find_labels_in_views(labels, align_views({"v": view}, allow_missing=True))
    columns = {label: copy["column"] for label, copy in copies.items()}
    assert columns == {"sex": "Sex", "sign": "up", "kg": "w", "site": "at2"}


@pytest.mark.parametrize(
    "label",
    [np.where(np.arange(900) < 9, np.arange(900), np.nan), np.arange(900) < 4],
    ids=["few_rows", "small_class"],
)
def test_find_labels_in_views_ignores_possibly_coincidental_copy(label):
    aligned = align_views(
        {"v": FACTORS.assign(copy=label), "w": FACTORS * np.nan}, allow_missing=True
    )
    assert find_labels_in_views(pd.DataFrame({"label": label}), aligned) == {}


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (SIGN.to_frame().T, "samples are in columns"),
        (SIGN.add_prefix("x"), "Put the ids first"),
        (pd.concat([SIGN, SIGN[:1]]), "repeats the id 's0'"),
        (["a", "b"], "has 2 rows, but the data has 900"),
    ],
)
def test_compute_associations_rejects_unalignable_labels(labels, message):
    with pytest.raises(InputError, match=message):
        compute_associations(labels, FACTORS)
