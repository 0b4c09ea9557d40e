import jax
import numpy as np
import pytest
from support.methods import KEY, compile_quickly, sample_normal, sample_params

from gdrl_jax.batch import Batch
from gdrl_jax.methods import VARIANTS

X = sample_normal(0, 200, 3)
DOMAIN = np.arange(200) % 2
BATCH = Batch.of({"x": X}, domain=DOMAIN)
PAIR_BATCH = Batch.of({"x": np.stack([X, -X], 1)}, domain=DOMAIN)


@pytest.mark.parametrize(
    ("name", "domain_count", "term_names", "uses_domain"),
    [
        ("published", 0, ["factor_kl", "noise_kl", "jacobian"], False),
        ("published", 2, ["factor_kl", "noise_kl"], True),
        ("without-e", 0, ["factor_kl", "noise_kl", "jacobian"], False),
        ("without-s", 0, ["factor_kl", "noise_kl"], False),
        ("without-u", 2, ["factor_kl", "noise_kl"], False),
        ("IndVAE", 0, ["factor_kl", "noise_kl", "jacobian"], False),
        ("MCRL", 2, ["factor_kl", "noise_kl"], True),
        ("beta-VAE", 2, ["factor_kl"], False),
        ("iVAE", 2, ["factor_kl"], True),
        ("SlowVAE", 2, ["factor_kl"], False),
    ],
)
def test_variant_loss_has_published_terms_and_weights(name, domain_count, term_names, uses_domain):
    method = VARIANTS[name](3, 2, domains=domain_count, hidden=4)
    batch = PAIR_BATCH if name == "SlowVAE" else BATCH
    params, compute_loss = sample_params(method.init, batch), compile_quickly(method.loss)
    loss, aux = jax.device_get(compute_loss(params, method.hyper, batch, KEY, 0.0))
    weights = {"factor_kl": 0.08 if name == "beta-VAE" else 0.02, "noise_kl": 0.02, "jacobian": 1}
    assert set(aux) == {"error", *term_names}
    assert loss == pytest.approx(
        aux["error"] + sum(weights[term] * aux[term] for term in term_names)
    )
    swapped_loss, _ = compute_loss(params, method.hyper, batch.replace(domain=1 - DOMAIN), KEY, 0.0)
    assert (float(swapped_loss) != loss) == uses_domain


@pytest.mark.parametrize(
    ("name", "is_dependent"), [("published", True), ("without-e", False), ("MCRL", False)]
)
def test_noise_prior_depends_on_factors_only_in_published_variant(name, is_dependent):
    method = VARIANTS[name](3, 2, hidden=4)
    compute_loss = compile_quickly(method.loss)

    def compute_noise_kl(params):
        return float(compute_loss(params, method.hyper, BATCH, KEY, 0.0)[1]["noise_kl"])

    params = sample_params(method.init, BATCH)
    changed_params = params | {"encoder": jax.tree.map(np.negative, params["encoder"])}
    assert (compute_noise_kl(params) != compute_noise_kl(changed_params)) == is_dependent
