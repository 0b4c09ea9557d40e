"""`fit` rejects invalid views and arguments before it trains."""

import numpy as np
import pandas as pd
import pytest
from support import build_frame

import gdrl_jax
from gdrl_jax import InputError, Settings
from gdrl_jax.training import Trainer

VALID = build_frame("x", np.random.default_rng(0).normal(size=(30, 3)))


def replace_entry(value):
    frame = VALID.astype(object)
    frame.loc["s4", "x1"] = value
    return frame


@pytest.fixture(autouse=True)
def disable_training(monkeypatch):
    monkeypatch.delattr(Trainer, "chunks")


@pytest.mark.parametrize(
    ("view", "message"),
    [
        (replace_entry("high"), "View 'b', row 's4', column 'x1': 'high' is not a number"),
        (replace_entry(np.inf), "row 's4', column 'x1' is infinite"),
        (replace_entry(1e200), "row 's4', column 'x1' is too large"),
        (VALID * 1j, "is not a number"),
        (VALID.assign(day=pd.Timestamp("2020-01-01")), "column 'day'.*not a number"),
        (VALID.rename(index={"s1": "s0"}), "repeats the id 's0'"),
        (VALID.rename(columns={"x1": "x0"}), "repeats the column name 'x0'"),
        (VALID.rename(index=str.upper), "there are 0 .*'s0'.*'S0'"),
        (VALID[:5], "at least 20 rows"),
        (VALID[:0], "has 0 rows"),
        (VALID * 0 + 0.1, "does not vary"),
        (np.zeros(30), "rows by columns"),
        (np.zeros((29, 2)), "same rows in the same order"),
    ],
)
def test_fit_rejects_invalid_view(view, message):
    with pytest.raises(InputError, match=message):
        gdrl_jax.fit({"a": VALID, "b": view})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gdrl_jax.fit([VALID, VALID]), "dict of names"),
        (lambda: gdrl_jax.fit({"a": VALID}, factors=0), "factors must be"),
        (lambda: gdrl_jax.fit({"a": VALID * 0}), "does not vary"),
        (lambda: gdrl_jax.fit({"a": VALID}, factors=1, structure="a=1"), "not both"),
        (lambda: gdrl_jax.fit({"a": VALID}, domain=[0, 1]), "2 rows, but the data has 30"),
        (lambda: gdrl_jax.fit({"a": VALID}, domain=["u"] * 30), "every row in the domain 'u'"),
        (lambda: gdrl_jax.fit({"a": VALID}, domain=range(30)), "30 different values"),
        (lambda: gdrl_jax.fit({"a": VALID}, domain=VALID.x0[1:] > 0), "no domain to rows 's0'"),
        (lambda: gdrl_jax.fit({"a": VALID, "b": VALID}, domain=[0, 1] * 15), "single table"),
        (lambda: gdrl_jax.fit({"a": VALID, "b+c": VALID}), "cannot name a view"),
        (lambda: gdrl_jax.fit({"a": VALID, "b": VALID}, seed=-1), "seed must be"),
        (lambda: gdrl_jax.fit({"a": VALID, "b": VALID}, structure="a+c=1"), "names 'c'"),
        (lambda: gdrl_jax.fit({"a": VALID, "b": VALID}, structure="a+b=7"), "7 factors.*only 6"),
        (lambda: gdrl_jax.fit({"a": VALID, "b": VALID}, groups=[0, 1] * 15), "only the groups"),
        (lambda: gdrl_jax.fit({"a": VALID}, groups=range(29)), "29 rows, but the data has 30"),
        (lambda: gdrl_jax.fit({"a": VALID}, treatments={"a": "log"}), "is negative"),
        (lambda: Settings(steps=0), "steps must be"),
        (lambda: Settings(held_out=1), "held_out must be"),
        (lambda: Settings(hyper={"edge_prize": 1}), "'edge_prize'"),
    ],
)
def test_fit_rejects_invalid_argument(call, message):
    with pytest.raises(InputError, match=message):
        call()
