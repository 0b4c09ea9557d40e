import io

import matplotlib
import pytest
from matplotlib.figure import Figure
from support.plots import SPECIAL_NAMES, SPECIAL_VIEW, extract_texts

from gdrl_jax import plots


@pytest.mark.filterwarnings("ignore:Glyph")
def test_plots_save_text_as_text_and_keep_global_settings(study):
    model, views, labels = study
    factors, rc_params = model.factors(views), dict(matplotlib.rcParams)
    first_factor = factors.columns[0]
    association_test = model.summary["blocks"][0]["evidence"]["b"]
    cases = [
        (plots.blocks(model), [SPECIAL_VIEW, f"{SPECIAL_VIEW}+b", "2"]),
        (plots.variance(model), [f"{association_test['held_out_r2']:.0%}"]),
        (plots.variance(model, "factor"), list(factors)),
        (plots.evidence(model), [f"{association_test['correlation']:.2f}"]),
        (plots.stability(model), list(factors)),
        (plots.loadings(model, first_factor, 40), [f"{SPECIAL_NAMES[1]}  (b)", first_factor]),
        (plots.scatter(factors, labels.iloc[:, 0]), [labels.columns[0], *SPECIAL_NAMES[1:]]),
        (plots.scatter(factors, labels["age"].to_numpy(), y="b:1"), ["b:1", "label"]),
        (plots.associations(factors, labels, views), ["marker *", "age"]),
        (plots.missing(views), [SPECIAL_VIEW, "b"]),
        (plots.convergence(model), ["all rows"]),
    ]
    for figure, expected_texts in cases:
        assert isinstance(figure, Figure) and set(expected_texts) <= set(extract_texts(figure))
        buffer = io.BytesIO()
        figure.savefig(buffer, format="pdf")
        assert buffer.getvalue().startswith(b"%PDF") and b"/Type3" not in buffer.getvalue()
    assert dict(matplotlib.rcParams) == rc_params
