import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pairs import storage, stored
from scipy.spatial.transform import Rotation

from t1reg_classic import Geometry
from t1reg_classic.pictures.colours import Scale, lipari
from t1reg_classic.pictures.view import View

IMAGE = np.arange(12).reshape(4, 3, 1)


def placed(axes):
    affine = np.eye(4)
    affine[:3] = np.column_stack([np.asarray(axes) * [1, 2, 8], [5, 6, 7]])
    return affine


@pytest.mark.parametrize(
    ("order", "edges"), [((0, 1, 2), "RLAP"), ((0, 2, 1), "RLHF"), ((1, 2, 0), "APHF")]
)
def test_axial_coronal_and_sagittal_slices_are_radiological(order, edges):
    assert "".join(View.of(Geometry(IMAGE.shape, placed(np.eye(3)[:, order]))).edges) == edges


@given(st.integers(0, 999), st.integers(0, 7))
def test_the_view_is_the_same_however_the_slice_is_stored(seed, way):
    affine = placed(Rotation.random(None, seed).as_matrix())
    first, image = View.of(Geometry(IMAGE.shape, affine)), stored(IMAGE, way)
    view = View.of(Geometry(image.shape, affine @ storage(way, IMAGE.shape)))
    np.testing.assert_array_equal(view.turn(image), first.turn(IMAGE))
    assert (view.edges, view.size_mm) == (first.edges, pytest.approx(first.size_mm))
    column, row = view.place([1, 2]).astype(int)
    assert view.turn(image)[0, row, column] == image[1, 2, 0]


def test_a_grid_with_no_position_is_shown_as_stored_and_claims_no_sides():
    view = View.of(Geometry.from_spacing(IMAGE.shape, 1.5))
    np.testing.assert_array_equal(view.turn(IMAGE), IMAGE.T)
    assert view.edges == ()


def test_the_t1_scale_is_lipari_with_its_middle_at_the_top_over_e():
    scale = Scale.for_t1([1000, 1600, np.nan])
    assert (scale.top, Scale.for_t1([300, 500]).top) == (2000, 1000)
    colours = scale.paint([0, 2000 / np.e, 9000, np.nan])
    np.testing.assert_allclose(colours[:3], lipari()[[0, 128, 255]], atol=2)
    assert colours[0].any() and not colours[3].any()
