"""The search for the networks' number of latents with the lowest validation cost."""

import math
from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np

from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.edges import fit_sparse_rotation
from gdrl_jax.fitting.multiview.rounds import RoundRunner, Start, add_latent, change_axes
from gdrl_jax.fitting.multiview.validation import CRITICAL_Z_SCORE, Candidate, select_candidate
from gdrl_jax.methods.structural import FINE_ADDED_VARIANCES


class Trial(NamedTuple):
    """A request for one round of training."""

    start: Start
    duration: float  # as a fraction of a full round
    result: Candidate | None = None  # once the search has ended, the model that it selects


def select_strongest_axes(candidate: Candidate, count: int) -> Start:
    """Keep the `count` best determined directions, on the axes that the edge penalty prefers."""
    axes = np.linalg.eigh(candidate.covariance).eigenvectors[:, :count]
    return change_axes(
        candidate.params, axes @ fit_sparse_rotation(axes.T @ candidate.reliability @ axes)
    )


def count_weak_directions(candidate: Candidate) -> int:
    """Count the principal axes about which a row carries far fewer nats than about the rest."""
    rates = -np.log(np.linalg.eigvalsh(candidate.covariance))
    return int((rates < constants.WEAK_RATE_RATIO * np.median(rates[: len(rates) // 2 + 1])).sum())


def search_size(full: Candidate, groups: np.ndarray) -> Generator[Trial, Candidate]:
    """Remove latents by bisection, then add them singly. Each trial is answered with its model."""
    best, lowest, rejected = full, full, None
    stride = 0.5  # rounded up, so the steps are 1, 1, 2, 4, ... times the resolution
    resolution = max(int(full.latent_count * constants.ELIMINATION_RESOLUTION), 1)
    while best.latent_count - (rejected.latent_count if rejected else 0) > resolution:
        if rejected:
            count = (best.latent_count + rejected.latent_count) // 2
        else:
            step = max(count_weak_directions(best), resolution * math.ceil(stride))
            count, stride = max(best.latent_count - step, 1), 2 * stride
        trial = yield Trial(select_strongest_axes(best, count), constants.TRIAL_DURATION)
        lowest = min(lowest, trial, key=lambda x: x.cost)  # or small losses would accumulate
        if select_candidate([lowest, trial], groups) is trial:
            best = trial
        else:
            rejected = trial
        resolution = max(int(best.latent_count * constants.ELIMINATION_RESOLUTION), 1)

    # The noise of the first round can hide a weak latent. If the weakest one barely survived,
    # the decoders are still underfitted, and need full rounds to show another.
    is_decisive = not rejected or rejected.cost - best.cost > constants.DECISIVE_MARGIN
    duration = constants.TRIAL_DURATION if is_decisive else 1.0
    is_settled = resolution > 1
    while not is_settled and best.latent_count < full.latent_count:
        larger = yield Trial(add_latent(best.params, best.latent_count), duration)
        if select_candidate([best, larger], groups, CRITICAL_Z_SCORE) is larger:
            # It has trained for longer, so the smaller size gets another round.
            smaller = yield Trial(select_strongest_axes(larger, best.latent_count), duration)
            best = select_candidate([best, smaller, larger], groups, CRITICAL_Z_SCORE)
        is_settled = best is not larger

    while True:  # all restarts share a program, so this one trains on until the others end
        trial = yield Trial(select_strongest_axes(best, best.latent_count), 0.0, best)
        best = select_candidate([best, trial], groups)


def select_sizes(
    runner: RoundRunner, full: Sequence[Candidate], fixed_count: int | None
) -> list[Candidate]:
    """Run every restart's `search_size` in lockstep, or cut each to `fixed_count` latents."""
    if fixed_count:
        starts = [select_strongest_axes(x, fixed_count) for x in full]
        return runner.run_round(starts, FINE_ADDED_VARIANCES)
    searches = [search_size(x, runner.validation.groups) for x in full]
    trials = [next(search) for search in searches]
    while duration := max(trial.duration for trial in trials):
        candidates = runner.run_round([x.start for x in trials], FINE_ADDED_VARIANCES, duration)
        trials = [search.send(x) for search, x in zip(searches, candidates, strict=True)]
    return [trial.result for trial in trials if trial.result]
