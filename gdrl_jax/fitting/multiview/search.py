"""The search for the networks' structure: remove latents, then close and open edges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gdrl_jax.batch import Batch
from gdrl_jax.fitting.multiview import constants
from gdrl_jax.fitting.multiview.edges import (
    assign_edges,
    compute_diagonals,
    fit_sparse_rotation,
    select_edges,
)
from gdrl_jax.fitting.multiview.features import ViewFeatures
from gdrl_jax.fitting.multiview.leakage import open_leaking_edges
from gdrl_jax.fitting.multiview.rounds import RoundRunner, Start, change_axes
from gdrl_jax.fitting.multiview.sizes import select_sizes
from gdrl_jax.fitting.multiview.validation import (
    Candidate,
    select_candidate,
)
from gdrl_jax.methods.structural import (
    FINE_ADDED_VARIANCES,
    encode_scores,
    get_scores,
)
from gdrl_jax.stats.eigenvalues import compute_critical_eigenvalue


class Restart(NamedTuple):
    """The result of one restart."""

    candidate: Candidate
    edges: np.ndarray  # [views, latent_count]


class EdgeTestData(NamedTuple):
    """What the tests of the edges need besides a model."""

    row_counts: np.ndarray  # [views, 1], the effective number of rows that pair a view with another
    sample: Batch  # the scores of the sample
    features: ViewFeatures


def _close_edges(
    candidate: Candidate, tests: EdgeTestData, fixed_edges: np.ndarray | None
) -> tuple[Start, np.ndarray]:
    rotation = fit_sparse_rotation(candidate.reliability)
    reliability, others = (
        compute_diagonals(x, rotation) for x in (candidate.reliability, candidate.others)
    )
    if fixed_edges is not None:
        axes = rotation[:, assign_edges(reliability, fixed_edges)]
        return change_axes(candidate.params, axes, fixed_edges), fixed_edges
    # A decoder can fit chance dependence with each of its hidden units.
    hidden_count = candidate.params["decoder"]["hidden"]["bias"].shape[-1]
    critical = compute_critical_eigenvalue(hidden_count, candidate.latent_count)
    edges = select_edges(reliability, others, critical / tests.row_counts)
    return change_axes(candidate.params, rotation, edges), edges


def _open_edges(
    candidate: Candidate, edges: np.ndarray, tests: EdgeTestData
) -> tuple[Start, np.ndarray]:
    """Test the private latents for leakage."""
    count = candidate.latent_count
    latents = encode_scores(candidate.params, *get_scores(tests.sample))[:, :count]
    rotation, edges = open_leaking_edges(tests.features, latents, edges)
    # Closing an edge erased the view's projection of that latent, which is the encoder's axis.
    decoder, readout = candidate.params["decoder"], candidate.params["encoder"]["readout"]
    decoder = decoder | {"projection": np.broadcast_to(readout.T, decoder["projection"].shape)}
    return change_axes(candidate.params | {"decoder": decoder}, rotation, edges), edges


def select_structures(
    runner: RoundRunner,
    annealed: Sequence[Candidate],
    tests: EdgeTestData,
    fixed_edges: np.ndarray | None,
) -> list[Restart]:
    """Return each restart's model, with its number of latents and its edges selected.

    Args:
        runner: Trains the rounds.
        annealed: Each restart after its first round.
        tests: The data on which edges are tested.
        fixed_edges: `[views, latents]`, if the structure is given.
    """
    best = select_sizes(runner, annealed, None if fixed_edges is None else fixed_edges.shape[1])
    starts, edges = zip(*(_close_edges(x, tests, fixed_edges) for x in best), strict=True)
    final = runner.run_round(starts, FINE_ADDED_VARIANCES, edge_price=0.0)
    # Leakage that is only an error of training has now had a round in which to vanish.
    if fixed_edges is None:
        starts, new_edges = zip(
            *(_open_edges(x, mask, tests) for x, mask in zip(final, edges, strict=True)),
            strict=True,
        )
        if any((old != new).any() for old, new in zip(edges, new_edges, strict=True)):
            edges = new_edges
            final = runner.run_round(
                starts, FINE_ADDED_VARIANCES, constants.TRIAL_DURATION, edge_price=0.0
            )
    return [Restart(*pair) for pair in zip(final, edges, strict=True)]


def select_restart(restarts: Sequence[Restart], groups: np.ndarray, unit_price: float) -> int:
    """Return the index of the best restart, where each further edge costs as much as a latent.

    A private factor that is mixed with shared ones fits equally well, but has more edges.
    """
    candidates = [
        x._replace(row_costs=x.row_costs + unit_price * (edges.sum() - x.latent_count))
        for x, edges in restarts
    ]
    best = select_candidate(candidates, groups)
    return [x is best for x in candidates].index(True)
