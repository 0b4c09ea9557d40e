"""Loading a classifier's inputs as features: from memory, from feature files or from images."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gdrl_jax.classification import image_datasets
from gdrl_jax.classification.extractor import FeatureExtractor
from gdrl_jax.classification.feature_cache import extract_features
from gdrl_jax.data.alignment import align_rows
from gdrl_jax.errors import InputError
from gdrl_jax.io import tables
from gdrl_jax.runtime.progress import log_progress


class RawInputs(NamedTuple):
    """Features and labels that are not yet validated or aligned."""

    features: Any
    labels: Any
    extractor_metadata: dict[str, Any] | None = None  # None unless the features come from images


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_table_file(path: Path) -> bool:
    return path.suffix.lower() == ".npy" or tables.is_text_table(path)


def _find_table_file(directory: Path, stem: str) -> Path | None:
    paths = sorted(filter(_is_table_file, directory.glob(f"{stem}.*")))
    if len(paths) > 1:
        raise InputError(f"{directory} has both {paths[0].name} and {paths[1].name}. Remove one.")
    return paths[0] if paths else None


def _find_features_file(path: Path) -> Path | None:
    """Return `path` if it is a table, or else the table `features.*` inside it, if any."""
    return path if _is_table_file(path) else _find_table_file(path, "features")


def _read_feature_dataset(features_path: Path, labels: Any) -> RawInputs:
    features = tables.read_table(features_path)
    if _is_path(labels):
        labels = tables.read_table(Path(labels).expanduser(), as_text=True)
    # A .npy file has no ids, so if either side is one, rows are aligned by position.
    if isinstance(labels, pd.DataFrame) and any(
        isinstance(frame.index, pd.RangeIndex) for frame in (features, labels)
    ):
        source_name = f"The table of labels for {features_path}"
        labels = align_rows(labels, features.index, source_name, by_id=False)
    return RawInputs(features, labels)


def _extract_feature_frame(
    paths_by_id: Mapping[str, Path], extractor: FeatureExtractor, verbose: bool
) -> pd.DataFrame:
    features = extract_features(list(paths_by_id.values()), extractor, verbose)
    frame = pd.DataFrame(features, pd.Index(list(paths_by_id), name="id"), copy=False)
    frame.attrs["source_name"] = f"The output of {extractor.name}"
    return frame


def load_labeled_features(
    data: Any,
    labels: Any = None,
    model: str | None = None,
    layout: str | None = None,
    verbose: bool = True,
) -> RawInputs:
    """Load the training features and their labels.

    Args:
        data: `[rows, columns]` features, the path of a feature file, or a data set directory.
        labels: `[rows]` labels, or for a feature file also a path. By default they are read from
            `labels.*` beside the feature file, or from the paths of the images.
        model: The image model. By default, that of the layout.
        layout: A key of `image_datasets.LAYOUTS`. By default it is detected.
        verbose: Whether to print progress.
    """
    if not _is_path(data):
        if labels is None:
            raise InputError("labels is required when data holds features. Pass one for each row.")
        return RawInputs(data, labels)

    path = Path(data).expanduser()
    # An explicit layout selects a directory's images even if it also holds features.
    features_path = None if layout and not _is_table_file(path) else _find_features_file(path)
    if features_path:
        if labels is None:
            labels = _find_table_file(features_path.parent, "labels")
        if labels is None:
            raise InputError(
                f"{features_path} requires a labels.npy or labels.csv in the same directory."
            )
        if model and verbose:
            log_progress(f"{features_path} already holds features, so {model} is not used.")
        return _read_feature_dataset(features_path, labels)

    dataset = image_datasets.list_dataset_images(path, layout)
    if labels is not None:
        raise InputError(f"The images in {path} are labeled by their paths. Omit labels.")
    extractor = FeatureExtractor(model or image_datasets.LAYOUTS[dataset.layout].default_model)
    paths_by_id = {image.id: image.path for image in dataset.images}
    return RawInputs(
        features=_extract_feature_frame(paths_by_id, extractor, verbose),
        labels=[image.identity for image in dataset.images],
        extractor_metadata=extractor.build_metadata(),
    )


def load_features(data: Any, get_extractor: Callable[[], FeatureExtractor]) -> Any:
    """Load the features of rows to classify.

    Args:
        data: Features, which are returned unchanged; the path of a feature file; or one or more
            paths of images or of directories of images.
        get_extractor: Called only for images, since loading the model is slow.

    Returns:
        `[rows, columns]`, an array or a DataFrame.
    """
    items = [data] if _is_path(data) else data
    if not isinstance(items, list | tuple) or not items or not all(map(_is_path, items)):
        return data
    paths = [Path(item).expanduser() for item in items]
    if missing_paths := [path for path in paths if not path.exists()]:
        raise InputError(f"No such file or directory: {missing_paths[0]}.")

    if features_paths := list(filter(None, map(_find_features_file, paths))):
        features_path = features_paths[0]
        if len(paths) > 1:
            raise InputError(f"{features_path} is a feature file, so it must be the only input.")
        frame = tables.read_table(features_path)
        # A .npy file has no column names, so its columns are matched by position.
        return frame if tables.is_text_table(features_path) else frame.to_numpy()

    paths_by_id: dict[str, Path] = {}
    for path in paths:
        image_paths = image_datasets.find_images(path) if path.is_dir() else [path]
        if not image_paths:
            raise InputError(f"The directory {path} contains no images.")
        paths_by_id |= {image_datasets.format_path(image): image for image in image_paths}
    return _extract_feature_frame(paths_by_id, get_extractor(), verbose=True)
