import pytest

from t1reg_classic.scale import subject_scale


@pytest.mark.parametrize(
    ("side", "pixel_mm", "scale"),
    [(256, 1.4, 1), (64, 1.0, 1), (640, 0.5, 1), (128, 0.14, 0.1), (512, 0.07, 0.1)],
    ids=["human", "cropped", "interpolated", "mouse", "interpolated mouse"],
)
def test_only_small_pixels_in_a_small_field_mean_a_small_subject(side, pixel_mm, scale):
    assert subject_scale((side, side // 2), (pixel_mm, pixel_mm)) == pytest.approx(scale, rel=0.01)
