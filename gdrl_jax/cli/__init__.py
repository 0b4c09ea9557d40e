"""The `gdrl` command.

Each subcommand has a module with its flags and its action, and `entry_point.COMMANDS` lists them.
These modules import the library inside their functions, so that `--help` and usage errors do not
wait for JAX or pandas. `inputs`, `outputs` and `run_directory` are imported only by actions.
"""

from gdrl_jax.cli.entry_point import as_process, guarded, main

__all__ = ["as_process", "guarded", "main"]
