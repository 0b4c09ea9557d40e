"""`python -m gdrl_jax` is the `gdrl` command."""

from gdrl_jax.cli import as_process

as_process()
