"""The directory layouts of image data sets, and the identity of each image."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from gdrl_jax.errors import InputError, format_names

PAPER_MODEL = "laion/CLIP-ViT-bigG-14-laion2B-39B-b160k"  # a CLIP model with 1,280 outputs
SMALL_MODEL = "facebook/dinov2-small"

# HEIC is listed so that a phone's photo raises an error, instead of being silently skipped.
_IMAGE_SUFFIXES = ".avif .bmp .gif .heic .jfif .jpeg .jpg .pgm .png .pnm .ppm .tif .tiff .webp"
_IGNORED_PREFIXES = (".", "__MACOSX", "@eaDir")  # hidden files, and macOS and Synology metadata
_MSMT17_LISTS_BY_SUBSET = {
    "train": ("list_train.txt", "list_val.txt"),
    "test": ("list_query.txt", "list_gallery.txt"),
}
_SYSU_RGB_CAMERAS = ("cam1", "cam2", "cam4", "cam5")  # cameras 3 and 6 are infrared
_ROBOTPKU_STEM_PATTERN = re.compile(r"(?P<person>\d{8})_\d{2}_\d{4}")


class ImageRecord(NamedTuple):
    """One labeled image."""

    id: str  # independent of the data set's location
    identity: str
    path: Path


class ImageDataset(NamedTuple):
    """The images of a data set."""

    layout: str  # a key of `LAYOUTS`
    images: list[ImageRecord]


class DatasetLayout(NamedTuple):
    """How one kind of data set is arranged on disk."""

    marker_pattern: str  # a glob under the root, by which the layout is detected
    list_images: Callable[[Path], Iterator[ImageRecord]]
    default_model: str
    description: str  # shown in error messages


class _LayoutError(Exception):
    """A directory does not match a layout. The message continues "... is not a data set: "."""


def format_path(path: Path) -> str:
    """Return `path` with forward slashes, and with bytes that are not valid UTF-8 escaped."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _is_visible(name: str) -> bool:
    return not name.startswith(_IGNORED_PREFIXES)


def _raise_read_error(error: OSError) -> None:
    raise InputError(f"Cannot read {error.filename}: {error.strerror}.")


def find_images(directory: Path) -> list[Path]:
    """Return the sorted paths of all images under `directory`, except hidden and metadata files."""
    paths = []
    walk = os.walk(directory, onerror=_raise_read_error, followlinks=True)
    for parent, subdirectory_names, file_names in walk:
        subdirectory_names[:] = filter(_is_visible, subdirectory_names)
        paths += [Path(parent, name) for name in filter(_is_visible, file_names)]
    suffixes = _IMAGE_SUFFIXES.split()
    return sorted(path for path in paths if path.suffix.lower() in suffixes)


def _list_images_by_subdirectory(root: Path, directory: Path) -> Iterator[ImageRecord]:
    """Yield the images at `directory/<identity>/<file>`, with ids relative to `root`."""
    for path in find_images(directory):
        image_id = format_path(path.relative_to(root))
        if path.parent.parent != directory:
            raise _LayoutError(f"{image_id} is not directly inside an identity's directory")
        yield ImageRecord(image_id, format_path(Path(path.parent.name)), path)


def _read_msmt17_list(path: Path) -> Iterator[tuple[str, int]]:
    """Yield each line's image path and person number."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise _LayoutError(f"{path.name} cannot be read") from error
    for line_number, fields in enumerate(map(str.split, lines), 1):
        if len(fields) == 2 and fields[1].isdecimal():
            yield fields[0], int(fields[1])
        elif fields:
            raise _LayoutError(f"line {line_number} of {path.name} is not a path and an integer")


def _list_msmt17_images(root: Path) -> Iterator[ImageRecord]:
    for subset, list_names in _MSMT17_LISTS_BY_SUBSET.items():
        candidates = (root / subset, root / f"mask_{subset}_v2")
        directory = next(filter(Path.is_dir, candidates), None)
        if directory is None:
            raise _LayoutError(f"it has no {subset}/ or mask_{subset}_v2/")
        for list_name in list_names:
            for relative_path, person_number in _read_msmt17_list(root / list_name):
                identity = f"{subset}/{person_number:04d}"  # both subsets number people from 0
                yield ImageRecord(f"{subset}/{relative_path}", identity, directory / relative_path)


def _list_sysu_images(root: Path) -> Iterator[ImageRecord]:
    for camera in _SYSU_RGB_CAMERAS:
        if not (root / camera).is_dir():
            raise _LayoutError(f"it has no {camera}/")
        yield from _list_images_by_subdirectory(root, root / camera)


def _list_robotpku_images(root: Path) -> Iterator[ImageRecord]:
    if not (root / "images").is_dir():
        raise _LayoutError("it has no images/")
    for path in find_images(root / "images"):
        image_id = format_path(path.relative_to(root))
        match = _ROBOTPKU_STEM_PATTERN.fullmatch(path.stem)
        if not match:
            raise _LayoutError(f"{image_id} is not named <person>_<camera>_<number>")
        yield ImageRecord(image_id, match["person"], path)


# Detection takes the first layout whose marker matches.
LAYOUTS = {
    "msmt17": DatasetLayout(
        marker_pattern="list_train.txt",
        list_images=_list_msmt17_images,
        default_model=PAPER_MODEL,
        description=(
            "MSMT17 (from its authors, at http://www.pkuvmc.com/publications/msmt17.html) has "
            "list_train.txt, list_val.txt, list_query.txt and list_gallery.txt, beside train/ and "
            "test/, or mask_train_v2/ and mask_test_v2/."
        ),
    ),
    "sysu": DatasetLayout(
        marker_pattern="cam1/*/",
        list_images=_list_sysu_images,
        default_model=PAPER_MODEL,
        description=(
            "SYSU-MM01 (from https://github.com/wuancong/SYSU-MM01) has cam1/ to cam6/, each with "
            "files such as 0001/0001.jpg."
        ),
    ),
    "robotpku": DatasetLayout(
        marker_pattern=f"images/{'[0-9]' * 8}_*",
        list_images=_list_robotpku_images,
        default_model=PAPER_MODEL,
        description=(
            "RobotPKU (from https://github.com/lianghu56/RobotPKU-RGBD-ID-dataset) must have its "
            "RGB images renamed by person, camera and number, as in images/00000012_00_0003.jpg."
        ),
    ),
    "folders": DatasetLayout(
        marker_pattern="*",
        list_images=lambda root: _list_images_by_subdirectory(root, root),
        default_model=SMALL_MODEL,
        description="A custom image data set has one directory for each identity, as in ada/1.jpg.",
    ),
}
_GENERIC_LAYOUT = "folders"
_FEATURES_DESCRIPTION = (
    "A feature data set has features.npy and labels.npy, or features.csv and labels.csv."
)


def describe_layouts(layout: str | None = None) -> str:
    """Return an indented line on the source and structure of `layout`, or of every layout."""
    if layout:
        lines = [LAYOUTS[layout].description]
    else:
        lines = [*(entry.description for entry in LAYOUTS.values()), _FEATURES_DESCRIPTION]
    return "\n".join(f"  {line}" for line in lines)


def check_layout(layout: str | None) -> None:
    """Raise an `InputError` unless `layout` is empty or a key of `LAYOUTS`."""
    if layout and layout not in LAYOUTS:
        raise InputError(f"Unknown layout {layout!r}. Choose from {format_names(LAYOUTS, 9)}.")


def _detect_layout(root: Path) -> str:
    matches = (name for name, entry in LAYOUTS.items() if any(root.glob(entry.marker_pattern)))
    return next(matches, _GENERIC_LAYOUT)


def list_dataset_images(root: Path, layout: str | None = None) -> ImageDataset:
    """List the images of the data set at `root`, and detect its `layout` unless one is given.

    Raises:
        InputError: `root` does not match the layout, or holds fewer than 2 identities.
    """
    check_layout(layout)
    # If only the generic layout matches, any may have been intended, so an error describes all.
    layout_to_describe = layout
    try:
        if not root.is_dir():
            raise _LayoutError("no such directory")
        layout = layout or _detect_layout(root)
        if layout != _GENERIC_LAYOUT:
            layout_to_describe = layout
        images_by_id = {image.id: image for image in LAYOUTS[layout].list_images(root)}
        if len({image.identity for image in images_by_id.values()}) < 2:
            raise _LayoutError("it has images of fewer than 2 identities")
    except _LayoutError as error:
        raise InputError(
            f"{root} is not a data set: {error}.\n{describe_layouts(layout_to_describe)}"
        ) from error
    return ImageDataset(layout, list(images_by_id.values()))
