"""The minimality paper's AE+CLUB in PyTorch, with a given structure and a fixed training time.

    python club.py SECONDS a+b=5,a=3,b=4 OUT.csv VIEW.csv ...

Its whitening, layer widths, bound and schedule are those of this package's implementation.
"""

import math
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

_HIDDEN_DIM = 128
_CRITIC_HIDDEN_DIM = 32
_BATCH_SIZE = 128
_RECONSTRUCTION_WEIGHT = 10.0
_CLUB_WEIGHT = 0.01
_LEARNING_RATE = 1e-3
_VARIANCE_FLOOR = 0.005  # as a fraction of the total variance


def _build_mlp(input_dim: int, hidden_dim: int, output_dim: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(input_dim, hidden_dim),
        nn.ReLU(),
        nn.Linear(hidden_dim, hidden_dim),
        nn.ReLU(),
        nn.Linear(hidden_dim, output_dim),
    )


def _whiten_view(frame: pd.DataFrame) -> Tensor:
    x = ((frame - frame.mean()) / frame.std()).to_numpy()
    variances, axes = np.linalg.eigh(np.cov(x.T))
    whitened = x @ axes / np.sqrt(variances + _VARIANCE_FLOOR * len(axes))
    return torch.tensor(whitened, dtype=torch.float32)


def _compute_club(critic: nn.Module, block: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """Return the CLUB upper bound on I(block; others), and the critic's negative log-likelihood."""
    mean, raw_log_variance = critic(others).chunk(2, 1)
    log_variance = raw_log_variance / torch.sqrt(1 + (raw_log_variance / 3) ** 2)
    precision = torch.exp(-log_variance)
    squared_error = (mean - block) ** 2
    bound = ((mean**2 + 1 - squared_error) * precision / 2).mean(0).sum()
    return bound.relu(), (squared_error * precision + log_variance).mean(0).sum() / 2


def _compute_learning_rate(progress: float) -> float:
    """Warm up linearly over the first 5%, and decay with a cosine over the last 40%."""
    decay = 0.5 + 0.5 * math.cos(math.pi * max(progress - 0.6, 0) / 0.4)
    return _LEARNING_RATE * min(progress / 0.05, decay)


def main(seconds: str, structure: str, output_path: str, *view_paths: str) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # faster than two at these sizes
    frames = {Path(path).stem: pd.read_csv(path, index_col=0) for path in sorted(view_paths)}
    views = [_whiten_view(frame) for frame in frames.values()]
    dims = dict(item.split("=") for item in structure.split(","))
    latent_blocks = [block for block, dim in dims.items() for _ in range(int(dim))]
    view_masks = [
        torch.tensor([name in block.split("+") for block in latent_blocks]) for name in frames
    ]
    block_masks = [torch.tensor([block == name for block in latent_blocks]) for name in dims]

    encoder = _build_mlp(sum(x.shape[1] for x in views), _HIDDEN_DIM, len(latent_blocks))
    decoders = [
        _build_mlp(int(mask.sum()), _HIDDEN_DIM, x.shape[1])
        for mask, x in zip(view_masks, views, strict=True)
    ]
    critics = [
        _build_mlp(int((~mask).sum()), _CRITIC_HIDDEN_DIM, 2 * int(mask.sum()))
        for mask in block_masks
    ]
    autoencoder_params = list(nn.ModuleList([encoder, *decoders]).parameters())
    critic_params = list(nn.ModuleList(critics).parameters())
    optimizer = torch.optim.AdamW(autoencoder_params + critic_params, fused=True)

    start_time = time.perf_counter()
    while (progress := (time.perf_counter() - start_time) / float(seconds)) < 1:
        optimizer.param_groups[0]["lr"] = _compute_learning_rate(progress)
        row_indices = torch.randint(len(views[0]), (_BATCH_SIZE,))
        batch = [x[row_indices] for x in views]
        latents = encoder(torch.hstack(batch))
        reconstruction_loss = sum(
            nn.functional.mse_loss(decoder(latents[:, mask]), x)
            for decoder, mask, x in zip(decoders, view_masks, batch, strict=True)
        )
        standardized = (latents - latents.mean(0)) / latents.std(0, correction=0)
        terms = [
            _compute_club(critic, standardized[:, mask], standardized[:, ~mask])
            for critic, mask in zip(critics, block_masks, strict=True)
        ]
        bound, critic_loss = (torch.stack(values).sum() for values in zip(*terms, strict=True))
        optimizer.zero_grad()
        critic_loss.backward(inputs=critic_params, retain_graph=True)
        loss = _RECONSTRUCTION_WEIGHT * reconstruction_loss + _CLUB_WEIGHT * bound
        loss.backward(inputs=autoencoder_params)
        optimizer.step()
    names = [f"{block}:{index}" for index, block in enumerate(latent_blocks)]
    factors = encoder(torch.hstack(views)).detach().numpy()
    pd.DataFrame(factors, next(iter(frames.values())).index, names).to_csv(output_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
