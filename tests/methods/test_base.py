import math

import pytest

from gdrl_jax import InputError
from gdrl_jax.methods import Penalty
from gdrl_jax.methods.base import add_penalty_weights, check_hyper_names, is_weight_sequence

DEFAULTS = {"learning_rate": 0.1}
PENALTY = Penalty(lambda params, latents, decode, batch, key: 0.0, weight=2.0)


def test_add_penalty_weights_extends_defaults():
    assert add_penalty_weights(DEFAULTS, {"norm": PENALTY}) == {"learning_rate": 0.1, "norm": 2.0}


def test_add_penalty_weights_rejects_duplicate_name():
    with pytest.raises(InputError, match=r"'learning_rate'.*Rename the penalty"):
        add_penalty_weights(DEFAULTS, {"learning_rate": PENALTY})


def test_check_hyper_names_rejects_unknown_key():
    check_hyper_names({"learning_rate": 1.0}, DEFAULTS)
    with pytest.raises(InputError, match=r"'rate'.*Choose from 'learning_rate'"):
        check_hyper_names({"rate": 1.0}, DEFAULTS)


@pytest.mark.parametrize(
    ("values", "expected"),
    [([0, 0.5], True), ((1,), True), (1.0, False), ([-1], False), ([math.inf], False)],
)
def test_is_weight_sequence(values, expected):
    assert is_weight_sequence(values) == expected
