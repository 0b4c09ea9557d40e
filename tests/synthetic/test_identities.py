import numpy as np
import pytest
from support import draw_sample

from gdrl_jax import synthetic


def test_hidden_identities_has_constant_factors_per_identity_and_unit_variance():
    generator = synthetic.hidden_identities(identities=3, columns=32, gain=0)
    views, factors, identities = draw_sample(generator, 600)
    assert set(identities) == {0, 1, 2}
    assert len(np.unique(np.column_stack([identities, factors["x"]]), axis=0)) == 3
    assert views["x"].shape == (600, 32)
    assert np.mean(views["x"] ** 2) == pytest.approx(1, abs=0.2)
