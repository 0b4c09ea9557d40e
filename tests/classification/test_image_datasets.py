"""Detecting and listing the layouts of image data sets."""

from collections import Counter

import pytest
from support.classification import create_empty_files

from gdrl_jax import InputError
from gdrl_jax.classification.image_datasets import find_images, list_dataset_images
from gdrl_jax.classification.inputs import load_labeled_features


def summarize_dataset(root):
    """Return the detected layout, and the number of images of each identity."""
    dataset = list_dataset_images(root)
    assert all(image.path.is_file() for image in dataset.images)
    return dataset.layout, dict(Counter(image.identity for image in dataset.images))


def write_msmt17(root, training_directory="train", test_directory="test"):
    directories_by_list = {
        "train": training_directory,
        "val": training_directory,
        "query": test_directory,
        "gallery": test_directory,
    }
    for list_name, directory in directories_by_list.items():
        names = [
            f"{person:04d}/{person:04d}_000_01_0303{list_name}_0015_0.jpg" for person in (0, 1)
        ]
        create_empty_files(root / directory, *names)
        lines = "".join(f"{name} {person}\r\n" for person, name in enumerate(names))
        (root / f"list_{list_name}.txt").write_text(f"\ufeff{lines}\r\n", encoding="utf-8")


def test_msmt17_versions_share_ids_and_keep_test_identities_distinct(tmp_path):
    version1, version2 = tmp_path / "1", tmp_path / "2"
    write_msmt17(version1)
    write_msmt17(version2, "mask_train_v2", "mask_test_v2")
    counts = dict.fromkeys(["train/0000", "train/0001", "test/0000", "test/0001"], 2)
    assert summarize_dataset(version1) == summarize_dataset(version2) == ("msmt17", counts)
    ids1 = [image.id for image in list_dataset_images(version1).images]
    ids2 = [image.id for image in list_dataset_images(version2).images]
    assert ids1 == ids2


def test_msmt17_rejects_malformed_list_line(tmp_path):
    write_msmt17(tmp_path)
    (tmp_path / "list_val.txt").write_text("0000/a.jpg 0\n0001/a.jpg one\n")
    with pytest.raises(InputError, match=r"line 2 of list_val\.txt"):
        list_dataset_images(tmp_path)


def test_sysu_lists_only_rgb_cameras(tmp_path):
    names = [f"cam{camera}/000{person}/0001.jpg" for camera in range(1, 7) for person in (1, 2)]
    create_empty_files(tmp_path, *names, "cam3/0003/0001.jpg", "exp/train_id.txt")
    assert summarize_dataset(tmp_path) == ("sysu", {"0001": 4, "0002": 4})


def test_robotpku_takes_identities_from_file_names(tmp_path):
    names = [
        f"images/{person:08d}_{camera:02d}_0000.jpg" for person in (0, 12) for camera in (0, 1)
    ]
    create_empty_files(tmp_path, *names)
    assert summarize_dataset(tmp_path) == ("robotpku", {"00000000": 2, "00000012": 2})


def test_generic_layout_skips_hidden_and_non_image_files(tmp_path):
    images = ["007/a.JPG", "007/b.png", "Zoë/a.jpeg", "images/1.png", "cam1/1.png"]
    ignored = ["007/._a.JPG", "007/Thumbs.db", "__MACOSX/007/a.jpg", ".git/x.png", "labels.csv"]
    create_empty_files(tmp_path, *images, *ignored)
    (tmp_path / "linked").symlink_to(tmp_path / "007")
    counts = {"007": 2, "Zoë": 1, "images": 1, "cam1": 1, "linked": 2}
    assert summarize_dataset(tmp_path) == ("folders", counts)


def test_find_images_reports_unreadable_directory(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent"):
        find_images(tmp_path / "absent")


@pytest.mark.parametrize(
    ("names", "layout", "message"),
    [
        ([], None, "(?s)no such directory.*pkuvmc.*SYSU-MM01.*RobotPKU.*features.npy"),
        ([], "sysu", "no such directory.\n  SYSU-MM01 .from https[^\n]*0001/0001.jpg.$"),
        (["train/ada/1.png", "test/bo/1.png"], None, "test/bo/1.png is not directly inside"),
        (["ada/1.png", "bo/1.png", "loose.png"], None, "loose.png is not directly inside"),
        (["ada/1.png"], None, "fewer than 2 identities"),
        (["list_train.txt"], None, "no train/ or mask_train_v2/"),
        (["list_train.txt", "train/a.jpg"], None, "list_val.txt cannot be read"),
        (["cam1/0001/0001.jpg"], None, "no cam2/"),
        (["images/00000001_00_0000.jpg", "images/x.jpg"], None, "x.jpg is not named"),
        (["ada/1.png"], "robotpku", "no images/"),
        (["ada/1.png"], "market", "Unknown layout 'market'"),
    ],
)
def test_invalid_dataset_error_describes_expected_layout(tmp_path, names, layout, message):
    create_empty_files(tmp_path / "dataset", *names)
    with pytest.raises(InputError, match=message):
        load_labeled_features(tmp_path / "dataset", layout=layout)
