"""Run an experiment: python launch/main.py --config=configs/pbg.py [--workdir=DIR]"""

import sys
from collections.abc import Sequence

from absl import app, flags, logging
from ml_collections import config_flags

from gdrl_jax import processes
from gdrl_jax.cli import as_process, guarded

_CONFIG = config_flags.DEFINE_config_file("config", None, "The experiment, a file in configs/.")
_WORKDIR = flags.DEFINE_string(
    "workdir", None, "The output directory. By default, a new directory in runs/."
)
_OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace an existing result in the workdir.")


def _extract_error_message(error: object) -> str:
    """Return the message that ml_collections nests in other errors or appends to a traceback."""
    if isinstance(error, AttributeError | KeyError):
        return _extract_error_message(error.args[0])
    lines = [line.strip() for line in str(error).strip().splitlines()]
    return lines[-1] if isinstance(error, flags.Error) else " ".join(lines)


def _parse_flags(argv: list[str]) -> list[str]:
    try:
        positional_arguments = flags.FLAGS(argv)
        _ = _CONFIG.value.seeds  # a config file that failed to load raises only on first access
    except (AttributeError, KeyError, OSError, TypeError, flags.Error) as error:
        sys.exit(f"error: cannot use this config or field: {_extract_error_message(error)}")
    return positional_arguments


def _run_experiment() -> None:
    processes.join()
    from gdrl_jax import experiments  # deferred: `join` must precede any use of a JAX backend

    logging.set_verbosity(logging.WARNING)
    experiments.run(_CONFIG.value, _WORKDIR.value, _OVERWRITE.value)


def main(argv: Sequence[str]) -> None:
    """Run the experiment of `--config`, and exit with the statuses of `gdrl`."""
    if len(argv) > 1:
        raise app.UsageError(f"Unexpected argument {argv[1]!r}. Flags look like --config.seeds=10.")
    as_process(lambda: guarded(_run_experiment))


if __name__ == "__main__":
    flags.mark_flag_as_required(_CONFIG)
    app.run(main, flags_parser=_parse_flags)
