import itertools

import numpy as np
import pytest
import SimpleITK as sitk
from scanner_files import AFFINE, save_image

from t1reg_classic import Geometry, InputError
from t1reg_classic.io.formats import nifti
from t1reg_classic.io.formats.masks import read_mask, read_masks

GEOMETRY = Geometry((20, 14, 3), AFFINE)
LABELS = np.zeros(GEOMETRY.shape, np.uint8)
LABELS[4:11, 3:9, 1:], LABELS[6:8, 4:6, 1:] = 2, 1


def moved(offset=(0, 0, 0), scale=(1, 1, 1)):
    change = np.diag([*scale, 1.0])
    change[:3, 3] = offset
    return AFFINE @ change


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_every_order_and_direction_of_axes(tmp_path, suffix):
    for order in itertools.permutations(range(3)):
        for signs in ((1, 1, 1), (-1, 1, -1), (1, -1, 1)):
            corner = (np.array(signs) < 0) * (np.array(LABELS.shape) - 1)
            data = LABELS[:: signs[0], :: signs[1], :: signs[2]].transpose(order)
            path = save_image(tmp_path / f"m{suffix}", data, moved(corner, signs)[:, [*order, 3]])
            np.testing.assert_array_equal(read_mask(path, GEOMETRY), LABELS)


@pytest.mark.parametrize(
    ("data", "affine"),
    [
        (LABELS[3:12, 2:10, 1:], moved((3, 2, 1))),
        (np.pad(LABELS, 2), moved((-2, -2, -2))),
        (LABELS.repeat(2, 0).repeat(2, 1), moved((-0.25, -0.25, 0), (0.5, 0.5, 1))),
        (LABELS.astype(np.float32), AFFINE),
    ],
)
def test_cropped_padded_finer_or_float(tmp_path, data, affine):
    np.testing.assert_array_equal(
        read_mask(save_image(tmp_path / "m.nii", data, affine), GEOMETRY), LABELS
    )


def test_one_slice_of_a_stack_and_frames_on_the_third_axis(tmp_path):
    path = save_image(tmp_path / "m.nii", LABELS)
    np.testing.assert_array_equal(
        read_mask(path, Geometry((20, 14, 1), moved((0, 0, 2)))), LABELS[..., 2:]
    )
    np.testing.assert_array_equal(
        read_masks(path, Geometry((20, 14, 1), AFFINE), 3), LABELS[:, :, None]
    )


@pytest.mark.parametrize(
    ("data", "affine", "cause"),
    [
        (LABELS, np.eye(4), "does not fit"),
        (LABELS, moved((3, 0, 0)), "size or position"),
        (LABELS, moved(scale=(0.5, 0.5, 1)), "size or position"),
        (LABELS, moved((0, 0, 0.5)), "4.5 mm away"),
        (LABELS[:15], moved((12, 0, 0)), "outside"),
        (LABELS * 0, AFFINE, "no label"),
        (LABELS * 0.3, AFFINE, "not a label map"),
        (np.stack([LABELS, LABELS * 2], axis=3), AFFINE, "2 different frames"),
    ],
)
def test_misfit_is_refused(tmp_path, data, affine, cause):
    with pytest.raises(InputError, match=cause):
        read_mask(save_image(tmp_path / "m.nii", data, affine), GEOMETRY)


@pytest.mark.parametrize("overlap", [False, True])
def test_slicer_segmentation_in_layers(tmp_path, overlap):
    layers = np.stack([LABELS == 1, LABELS > 0 if overlap else LABELS == 2], axis=-1)
    image = sitk.GetImageFromArray(layers.transpose(2, 1, 0, 3).astype(np.uint8), isVector=True)
    image.CopyInformation(sitk.ReadImage(save_image(tmp_path / "plain.nrrd", LABELS)))
    for layer in (0, 1):
        for key, value in {"ID": f"s{layer}", "Layer": layer, "LabelValue": 1}.items():
            image.SetMetaData(f"Segment{layer}_{key}", str(value))
    path = tmp_path / "m.seg.nrrd"
    sitk.WriteImage(image, path)
    path.write_bytes(path.read_bytes().replace(b"kinds: vector", b"kinds: list"))
    if overlap:
        with pytest.raises(InputError, match="overlap"):
            read_mask(path, GEOMETRY)
    else:
        np.testing.assert_array_equal(read_mask(path, GEOMETRY), LABELS)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_mask_that_itk_wrote_on_an_image_with_no_place(tmp_path, suffix):
    import nibabel
    import SimpleITK as sitk

    labels = np.zeros((9, 6, 2), np.uint8)
    labels[1:3, 4, 1] = 1
    image = nibabel.Nifti1Image(labels, None)
    image.header.set_zooms((1.5, 2, 8))
    nibabel.save(image, tmp_path / "image.nii")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "image.nii"), tmp_path / f"mask{suffix}")
    geometry = nifti.read_header(tmp_path / "image.nii")[1]
    np.testing.assert_array_equal(read_mask(tmp_path / f"mask{suffix}", geometry), labels)
