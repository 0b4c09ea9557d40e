"""Generators of data with known factors, as pure JAX functions."""

from gdrl_jax.synthetic.base import DomainSample, Generator, Sample
from gdrl_jax.synthetic.identities import hidden_identities
from gdrl_jax.synthetic.shapes import two_shapes
from gdrl_jax.synthetic.tables import TABLE_CASES, mechanisms, mechanisms_posterior_mean, volatile
from gdrl_jax.synthetic.views import CASES, blocks, concatenation, fusion, split

__all__ = [
    "CASES",
    "TABLE_CASES",
    "DomainSample",
    "Generator",
    "Sample",
    "blocks",
    "concatenation",
    "fusion",
    "hidden_identities",
    "mechanisms",
    "mechanisms_posterior_mean",
    "split",
    "two_shapes",
    "volatile",
]
