"""Plots of views that are grayscale images."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gdrl_jax.batch import Views

_PADDING_PIXELS = 2
_EXAMPLE_COUNT = 12


class InterpolationPanel(NamedTuple):
    """The latent interpolations of one model."""

    title: str
    frames: Mapping[str, Views]  # by interpolated block, then by view: [frames, height, width]


def _draw_mosaic(axes: Axes, views: Views, frame_labels: Mapping[float, str]) -> None:
    """Draw a row per `[frames, height, width]` view. `frame_labels` is keyed by frame index."""
    images = np.stack(list(views.values()))
    padding = ((0, 0), (0, 0), (0, _PADDING_PIXELS), (0, _PADDING_PIXELS))
    padded = np.pad(images, padding, constant_values=np.nan)
    mosaic = np.vstack([np.hstack(list(frames)) for frames in padded])
    extent = (-0.5, images.shape[1] - 0.5, len(views) - 0.5, -0.5)
    axes.imshow(mosaic, "gray", vmin=0, vmax=1, extent=extent, interpolation="nearest")
    axes.set_xticks(list(frame_labels), list(frame_labels.values()))
    axes.set_yticks(range(len(views)), list(views), parse_math=False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def draw_examples(views: Views) -> Figure:
    """Draw the first images of each `[rows, height, width]` view, one view above the other."""
    figure = Figure((0.75 * _EXAMPLE_COUNT, 0.2 + 0.75 * len(views)), layout="constrained")
    examples = {view: images[:_EXAMPLE_COUNT] for view, images in views.items()}
    _draw_mosaic(figure.add_subplot(), examples, frame_labels={})
    return figure


def draw_interpolations(panels: Sequence[InterpolationPanel]) -> Figure:
    """Draw a column per panel, with each block's frames from the source image to the target."""
    column_count = max(len(panels), 1)
    figure = Figure((5 * column_count, 5.4), layout="constrained")
    subfigures = figure.subfigures(1, column_count, squeeze=False, wspace=0.04)[0]
    for subfigure, panel in zip(subfigures, panels, strict=False):
        subfigure.suptitle(panel.title, weight="bold", parse_math=False)
        for number, (block, views) in enumerate(panel.frames.items(), 1):
            axes = subfigure.add_subplot(len(panel.frames), 1, number)
            last_index = len(next(iter(views.values()))) - 1
            frame_labels = {0: "source", last_index / 2: "decoded", last_index: "target"}
            _draw_mosaic(axes, views, frame_labels)
            axes.set_title(f"Only block {block} moves", size=10, parse_math=False)
    return figure
