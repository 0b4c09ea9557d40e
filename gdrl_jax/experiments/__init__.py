"""Experiments: each maps a config to a results table, figures and a printed summary."""

from gdrl_jax.experiments.runner import run

__all__ = ["run"]
