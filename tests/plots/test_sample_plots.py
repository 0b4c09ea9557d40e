import numpy as np
from support.plots import SPECIAL_VIEW, extract_texts

from gdrl_jax import plots


def test_missing_image_equals_observed_fractions(study):
    observed_fractions = plots.missing(study.views).axes[0].images[0].get_array()
    expected = [study.views[SPECIAL_VIEW].count().sum() / 3000, 1]
    np.testing.assert_allclose(observed_fractions.mean(1), expected)


def test_associations_omits_unassociated_factor(study):
    factors = study.model.factors(study.views)
    texts = extract_texts(plots.associations(factors, factors["b:1"].rename("copy")))
    assert texts == ["copy", "b:1", "1.00"]
