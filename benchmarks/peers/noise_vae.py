"""The dependent-noise paper's method in PyTorch, with this package's networks and loss.

    python noise_vae.py DATA.npz OUT.npy SETTINGS.json

DATA holds `training` and `test`, each `[data sets, rows, columns]`. SETTINGS holds the fields of
`Settings`. OUT receives the test rows' factors, for each data set and then each Jacobian weight.
"""

import json
import math
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import jacfwd, vmap

_BIN_COUNT = 4
_SPLINE_BOUND = 4.0
_KL_WEIGHT = 0.02


class Settings(NamedTuple):
    """The content of SETTINGS.json, which `../first_phase.py` also reads."""

    factors: int
    hidden: int
    layers: int
    steps: int
    batch_size: int
    jacobian: list[float]  # weights of the Jacobian penalty, each trained separately
    jacobian_rows: int  # rows of a batch from which that penalty is estimated
    learning_rate: float
    weight_decay: float
    anneal: bool  # whether the learning rate has a cosine decay
    threads: int


def _build_mlp(input_dim: int, hidden_dim: int, layer_count: int, output_dim: int) -> nn.Module:
    layers = []
    for dim in [input_dim] + [hidden_dim] * (layer_count - 1):
        layers += [nn.Linear(dim, hidden_dim), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Linear(hidden_dim, output_dim))


def _split_gaussian_params(outputs: Tensor) -> tuple[Tensor, Tensor]:
    mean, log_std = outputs.chunk(2, -1)
    return mean, (log_std - 1).clamp(-8, 4)


def _apply_spline(x: Tensor, params: Tensor) -> tuple[Tensor, Tensor]:
    """Return a rational-quadratic spline with linear tails at `x`, and its log-derivative."""
    bin_sizes = params[..., : 2 * _BIN_COUNT].unflatten(-1, (2, _BIN_COUNT)).softmax(-1)
    knots = _SPLINE_BOUND * (2 * nn.functional.pad(bin_sizes.cumsum(-1), (1, 0)) - 1)
    derivatives = nn.functional.softplus(params[..., None, 2 * _BIN_COUNT :] + math.log(math.e - 1))
    knot_table = torch.cat([knots, derivatives], -2)
    clamped = x.clamp(-_SPLINE_BOUND, _SPLINE_BOUND)
    bin_index = (clamped[..., None] >= knots[..., 0, 1:-1]).sum(-1)[..., None, None]
    (x0, y0, d0), (x1, y1, d1) = (
        knot_table.take_along_dim(bin_index + offset, -1)[..., 0].unbind(-1) for offset in (0, 1)
    )
    t = (clamped - x0) / (x1 - x0)
    secant = (y1 - y0) / (x1 - x0)
    cross_term = t * (1 - t)
    denominator = secant + (d0 + d1 - 2 * secant) * cross_term
    numerator = d1 * t**2 + 2 * secant * cross_term + d0 * (1 - t) ** 2
    derivative = (secant / denominator) ** 2 * numerator
    y = y0 + (y1 - y0) * (secant * t**2 + d0 * cross_term) / denominator
    return y + (x - clamped) * derivative, derivative.log()


class NoiseVAE(nn.Module):
    """A VAE with factors z and noise e, whose prior p(e | z) is a conditional spline flow."""

    def __init__(self, column_count: int, settings: Settings) -> None:
        super().__init__()
        factor_count, hidden_dim, layer_count = settings.factors, settings.hidden, settings.layers
        self.encoder = _build_mlp(column_count, hidden_dim, layer_count, 2 * factor_count)
        self.noise_encoder = _build_mlp(column_count, hidden_dim, layer_count, 2 * factor_count)
        self.decoder = _build_mlp(2 * factor_count, hidden_dim, layer_count, column_count)
        self.flow = _build_mlp(factor_count, hidden_dim, 1, factor_count * (3 * _BIN_COUNT + 3))
        self.jacobian_row_count = settings.jacobian_rows

    def decode(self, z: Tensor, noise: Tensor) -> Tensor:
        return self.decoder(torch.cat([z, noise], -1))

    def loss(self, x: Tensor, jacobian_weight: float) -> Tensor:
        mean, log_std = _split_gaussian_params(self.encoder(x))
        noise_mean, noise_log_std = _split_gaussian_params(self.noise_encoder(x))
        z = mean + log_std.exp() * torch.randn_like(mean)
        noise = noise_mean + noise_log_std.exp() * torch.randn_like(mean)
        flow_params = 0.3 * self.flow(z).unflatten(-1, (z.shape[1], -1))
        log_scale = 8 * torch.tanh(flow_params[..., 1] / 8)
        standardized = (noise - flow_params[..., 0]) * (-log_scale).exp()
        normal, log_derivative = _apply_spline(standardized, flow_params[..., 2:])
        factor_kl = (mean**2 + (2 * log_std).exp() - 1) / 2 - log_std
        noise_kl = (normal**2 - 1) / 2 + log_scale - log_derivative - noise_log_std
        row_count = self.jacobian_row_count
        jacobians = vmap(jacfwd(self.decode))(z[:row_count], noise[:row_count])
        sparsity_penalty = jacobians.abs().sum() / row_count
        squared_error = ((self.decode(z, noise) - x) ** 2).sum()
        negative_elbo = (squared_error + _KL_WEIGHT * (factor_kl + noise_kl).sum()) / len(x)
        return negative_elbo + jacobian_weight * sparsity_penalty


def _train_and_encode(
    training: Tensor, test: Tensor, jacobian_weight: float, settings: Settings
) -> np.ndarray:
    model = NoiseVAE(training.shape[1], settings)
    optimizer = torch.optim.AdamW(
        model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, settings.steps)
    for _ in range(settings.steps):
        optimizer.zero_grad()
        row_indices = torch.randint(len(training), (settings.batch_size,))
        model.loss(training[row_indices], jacobian_weight).backward()
        optimizer.step()
        if settings.anneal:
            scheduler.step()
    with torch.no_grad():
        mean, _ = _split_gaussian_params(model.encoder(test))
        return mean.numpy()


def main(data_path: str, output_path: str, settings_path: str) -> None:
    settings = Settings(**json.loads(Path(settings_path).read_text()))
    arrays = np.load(data_path)
    torch.manual_seed(0)
    torch.set_num_threads(settings.threads)
    training_sets, test_sets = (torch.from_numpy(arrays[name]) for name in ("training", "test"))
    factors = [
        _train_and_encode(training, test, jacobian_weight, settings)
        for training, test in zip(training_sets, test_sets, strict=True)
        for jacobian_weight in settings.jacobian
    ]
    np.save(output_path, factors)


if __name__ == "__main__":
    main(*sys.argv[1:])
