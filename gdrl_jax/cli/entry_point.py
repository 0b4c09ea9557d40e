"""Argument parsing, dispatch to a subcommand, and exit statuses."""

import argparse
import difflib
import gc
import io
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from gdrl_jax import __version__, processes
from gdrl_jax.cli import classify, fit, predict, reduce, report, transform
from gdrl_jax.cli.arguments import TABLE_FORMAT_HELP, Command
from gdrl_jax.errors import DivergedError, InputError, TerminatedError

COMMANDS = (
    fit.COMMAND,
    transform.COMMAND,
    predict.COMMAND,
    report.COMMAND,
    classify.COMMAND,
    reduce.COMMAND,
)

_EXIT_FAILURE = 1
_EXIT_INVALID_INPUT = 2
_EXIT_SIGINT = 130
_EXIT_SIGTERM = 143
# Imports and tracing allocate millions of long-lived objects. At the default threshold, the
# garbage collector would traverse them many times.
_GC_THRESHOLD = 200_000


class _ConciseErrorParser(argparse.ArgumentParser):
    """Reports a usage error in one line, without the usage text."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        is_subcommand = self.get_default("action") is not None
        if is_subcommand:
            # Checked first, or argparse would report a misspelled --out as a missing one.
            self._reject_unknown_flags(args)
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        self.exit(_EXIT_INVALID_INPUT, f"error: {message}. See {self.prog} --help.\n")

    def _reject_unknown_flags(self, arguments: Sequence[str]) -> None:
        valid_flags = [flag for action in self._actions for flag in action.option_strings]
        for argument in arguments:
            if argument == "--":  # the remaining arguments are positional
                return
            flag = argument.partition("=")[0]
            if flag.startswith("--") and flag not in valid_flags:
                suggestions = difflib.get_close_matches(flag, valid_flags, n=1)
                hint = f". Try {suggestions[0]}" if suggestions else ""
                self.error(f"there is no option {flag}{hint}")


def _format_epilog(commands: Sequence[Command], input_format_help: str) -> str:
    examples = [
        f"  gdrl {command.name} {example}" for command in commands for example in command.examples
    ]
    return "\n".join(["examples:", *examples, "", input_format_help])


def _build_parser() -> argparse.ArgumentParser:
    parser = _ConciseErrorParser(
        prog="gdrl",
        description="Find which latent factors your tables share, and how many.",
        epilog=_format_epilog(COMMANDS, TABLE_FORMAT_HELP),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"gdrl_jax {__version__}")
    command_names = ",".join(command.name for command in COMMANDS)
    subparsers = parser.add_subparsers(required=True, metavar=f"{{{command_names}}}")
    for command in COMMANDS:
        subparser = subparsers.add_parser(
            command.name,
            help=command.description,
            description=command.description,
            epilog=_format_epilog([command], command.input_format_help),
            formatter_class=parser.formatter_class,
            allow_abbrev=False,
        )
        subparser.set_defaults(action=command.action)
        command.add_arguments(subparser)
    return parser


def guarded(action: Callable[[], object]) -> int:
    """Call `action`, and print expected failures as one line without a traceback.

    Returns:
        The exit status: 0 on success, 1 if training diverged, 2 for invalid input or insufficient
        memory, 130 after SIGINT and 143 after SIGTERM.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The console's encoding may not cover the name of a view.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        action()
    except (InputError, DivergedError) as error:
        print(f"error: {error}", file=sys.stderr)
        return _EXIT_INVALID_INPUT if isinstance(error, InputError) else _EXIT_FAILURE
    except MemoryError:
        print("error: There is not enough memory. Use fewer rows or columns.", file=sys.stderr)
        return _EXIT_INVALID_INPUT
    except KeyboardInterrupt as error:
        print("Interrupted. Run the same command to resume.", file=sys.stderr)
        return _EXIT_SIGTERM if isinstance(error, TerminatedError) else _EXIT_SIGINT
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    """Run `gdrl` with `argv`, by default `sys.argv[1:]`, and return the exit status."""
    args = _build_parser().parse_args(argv)
    return guarded(lambda: args.action(args))


def as_process(command: Callable[[], int] = main) -> NoReturn:
    """Call `command` as the main function of this process, and exit with its return value."""
    gc.set_threshold(_GC_THRESHOLD)
    try:
        exit_status = command()
    except Exception:
        # For example, a peer process has died. An uncaught exception would make JAX wait for it.
        traceback.print_exc()
        exit_status = _EXIT_FAILURE
    gc.freeze()  # skips one more traversal of all objects at exit
    processes.exit_process(exit_status)
