"""Progress output on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from gdrl_jax import processes

# Without a terminal, a line is logged after each quarter of a run, and after a long interval.
_MILESTONE_COUNT = 4
_MAX_LOG_INTERVAL_SECONDS = 30


def log_progress(message: str) -> None:
    """Print `message` from process 0, without corrupting an active progress bar."""
    if processes.writes():
        tqdm.write(message, file=sys.stderr)
        sys.stderr.flush()


@contextmanager
def report_progress(
    label: str | None, initial_step: int, step_count: int, unit: str = "step"
) -> Iterator[Callable[[int, float | None], None]]:
    """Report progress as a bar if standard error is a terminal, and otherwise as log lines.

    Args:
        label: The title, or None to print nothing.
        initial_step: The number of steps already completed.
        step_count: The total number of steps.
        unit: The name of one step.

    Yields:
        A function of the number of completed steps and the current loss, which may be None.
    """
    is_terminal = sys.stderr.isatty() and processes.writes()
    is_bar_hidden = label is None or not is_terminal
    last_milestone = _MILESTONE_COUNT * initial_step // max(step_count, 1)
    last_log_time = time.monotonic()
    with tqdm(
        desc=label, initial=initial_step, total=step_count, unit=unit, disable=is_bar_hidden
    ) as bar:

        def update_progress(step: int, loss: float | None) -> None:
            nonlocal last_milestone, last_log_time
            loss_text = "" if loss is None else f"loss {loss:.4g}"
            if is_terminal:
                bar.set_postfix_str(loss_text, refresh=False)
                bar.update(step - bar.n)
                return
            milestone = _MILESTONE_COUNT * step // step_count
            is_overdue = time.monotonic() - last_log_time > _MAX_LOG_INTERVAL_SECONDS
            if label and (milestone > last_milestone or is_overdue):
                line = f"{label}: {unit} {step}/{step_count}"
                log_progress(f"{line}, {loss_text}" if loss_text else line)
                last_milestone = milestone
                last_log_time = time.monotonic()

        yield update_progress
