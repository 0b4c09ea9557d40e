"""Priors over the latents.

A prior maps the `[rows, latent_dim]` mean and standard deviation of a Gaussian posterior, and the
`[rows]` domain indices, to KL(posterior || prior) in nats for each row and latent.
"""

import distrax
import flax.linen as nn
import jax
import jax.numpy as jnp


def compute_standard_normal_kl(mean: jax.Array, std: jax.Array) -> jax.Array:
    """Return the element-wise KL(N(mean, std^2) || N(0, 1))."""
    return distrax.Normal(mean, std).kl_divergence(distrax.Normal(0.0, 1.0))


class GaussianPrior(nn.Module):
    """The standard normal prior, which is the same in every domain."""

    def __call__(
        self, mean: jax.Array, std: jax.Array, domain: jax.Array | None = None
    ) -> jax.Array:
        """Return the `[rows, latent_dim]` KL divergences."""
        return compute_standard_normal_kl(mean, std)


class DomainPrior(nn.Module):
    """A diagonal Gaussian prior with a learned mean and variance for each domain.

    Attributes:
        domain_count: The number of domains.
    """

    domain_count: int

    @nn.compact
    def __call__(self, mean: jax.Array, std: jax.Array, domain: jax.Array) -> jax.Array:
        """Return the `[rows, latent_dim]` KL divergences."""
        shape = (2, self.domain_count, mean.shape[-1])
        moments = self.param("moments", nn.initializers.zeros, shape)
        prior_mean, prior_log_std = moments[:, domain]
        standardized_mean = (mean - prior_mean) * jnp.exp(-prior_log_std)
        return compute_standard_normal_kl(standardized_mean, std * jnp.exp(-prior_log_std))


class SlowPrior(nn.Module):
    """SlowVAE's prior for pairs: a standard normal, and a Laplace transition in each direction.

    Attributes:
        weight: The weight of the transition's KL divergence, relative to the standard normal's.
        rate: The inverse scale of the Laplace distribution.
    """

    weight: float = 10.0
    rate: float = 6.0

    def __call__(
        self, mean: jax.Array, std: jax.Array, domain: jax.Array | None = None
    ) -> jax.Array:
        """Return the KL divergences. They, `mean` and `std` are `[rows, 2, latent_dim]`."""
        z_score = (mean - mean[:, ::-1]) / std
        # The mean of a folded normal: E|z - the mean of the other member of the pair|.
        expected_distance = std * (
            2 * jax.scipy.stats.norm.pdf(z_score) + z_score * jax.lax.erf(z_score / 2**0.5)
        )
        cross_entropy = self.rate * expected_distance - jnp.log(self.rate / 2)
        transition_kl = cross_entropy - distrax.Normal(mean, std).entropy()
        return compute_standard_normal_kl(mean, std) + self.weight * transition_kl
