"""Evaluation metrics. They take arrays, never a model."""

from gdrl_jax.metrics.correlation import matched_correlations, mcc
from gdrl_jax.metrics.mlp import mlp_r2
from gdrl_jax.metrics.regression import equivalence, independence, r2

__all__ = ["equivalence", "independence", "matched_correlations", "mcc", "mlp_r2", "r2"]
