"""The heart in a short-axis slice."""

from dataclasses import dataclass

import numpy as np

from ..contours import BLOOD, MYOCARDIUM, RIGHT_VENTRICLE
from .anatomy import Anatomy
from .canvas import Array, Canvas, Draw, Textures, Window, heading, lobe, oval, smoothstep
from .case import Disease
from .tissues import Tissue


@dataclass(frozen=True)
class Patch:
    """The part of a canvas around the heart. Shapes on it are distances inside them, in mm."""

    canvas: Canvas
    window: Window
    points: Array
    angle: Array
    fine: Array
    medium: Array
    coarse: Array

    @classmethod
    def around(cls, canvas: Canvas, textures: Textures, reach_mm: float) -> Patch:
        window = canvas.window(0j, reach_mm)
        points = canvas.points(window)
        return cls(canvas, window, points, np.angle(points), *(part[window] for part in textures))

    def paint(self, tissue: Tissue, inside_mm: Array, share: Array | float = 1.0) -> None:
        self.canvas.paint(tissue, inside_mm, self.window, share)


def paint_short_axis(canvas: Canvas, draw: Draw, anatomy: Anatomy, textures: Textures) -> None:
    reach_mm = 1.1 * anatomy.outer_mm + anatomy.rv_depth_mm + (50 if draw.varied else 25)
    patch = Patch.around(canvas, textures, reach_mm)
    left = anatomy.outer_mm * anatomy.outline(patch.angle) - np.abs(patch.points)
    cavity, scar = _cavity(patch, draw, anatomy, left)
    # Towards the apex the wall crosses the slice at a slant, which blurs it.
    slant = draw(0, (0, 1)) * (0.6 + 3.2 * anatomy.case.place**2)
    blur = 1 + slant * (1 + draw(0, (0, 0.8)) * np.cos(patch.angle - draw(0, (0, 7))))

    _paint_cavity(patch, draw, anatomy, cavity, blur)
    _paint_lesions(patch, draw, anatomy, left, cavity, scar)
    patch.paint(Tissue.MYOCARDIUM, left / (1 + draw(0, (0.1, 0.6)) * (blur - 1)))
    right, heart = _paint_right_ventricle(patch, draw, anatomy, left, blur)
    canvas.labels[patch.window] = np.select(
        [cavity > 0, left > 0, right > 0], [BLOOD, MYOCARDIUM, RIGHT_VENTRICLE]
    )
    if draw.varied:
        _paint_vessels(patch, draw, anatomy, heart)
    paint_pericardium(patch, draw, anatomy, heart)


def _cavity(patch: Patch, draw: Draw, anatomy: Anatomy, left: Array) -> tuple[Array, Array]:
    """The cavity, and how much of the wall's thickness an infarct has scarred at each angle."""
    angle, septum, disease = patch.angle, anatomy.rv_angle, anatomy.case.disease
    thickness = 1 + draw((0, 0.2), (-0.08, 0.3)) * np.cos(angle - septum)
    for n in (1, 2, 3):
        thickness += draw(0, (0, 0.16 / n)) * np.cos(n * angle + draw(0, (0, 7)))
    sick = anatomy.draw(3)
    scar = np.zeros_like(left)
    if disease == Disease.HYPERTROPHY:
        bulge = lobe(angle, septum + sick((-1, 0.7)), sick((0.6, 1.3)))
        thickness *= 1 + sick((0, 0.7)) * (bulge - 0.5)
    if disease == Disease.INFARCT:
        territory = smoothstep(1.6 * lobe(angle, sick((0, 7)), sick((0.35, 1))))
        thickness *= 1 - sick((0, 0.6)) * territory
        scar = sick((0.3, 1.3)) * territory
    outflow = draw.sometimes(0.7, 0.4, 0.85) * max(1 - anatomy.case.place / 0.12, 0)
    thickness *= 1 - outflow * lobe(angle, septum - 0.3 * anatomy.rv_span, 0.45)
    most_mm = anatomy.outer_mm * anatomy.outline(angle) - 2.5
    return left - np.clip(anatomy.wall_mm * thickness, min(anatomy.wall_mm, 2), most_mm), scar


def _paint_cavity(patch: Patch, draw: Draw, anatomy: Anatomy, cavity: Array, blur: Array) -> None:
    """Papillary muscles mark the middle third of the ventricle; trabeculae grow to the apex."""
    place, lateral = anatomy.case.place, anatomy.rv_angle + np.pi
    missing_mm = 60 * max(abs(place - 0.5) - draw(0.16, (0.13, 0.24)), 0)
    for side in (-1, 1, -1, 1) if draw.varied else (-1, 1):
        turn = lateral + side * draw((0.6, 1.1), (0.45, 1.35))
        centre = anatomy.cavity_mm * draw((0.6, 0.8), (0.5, 1)) * heading(turn)
        size_mm = draw((2.5, 5.5), (0.5, 6.5)) - 0.25 * anatomy.slice_offset_mm - missing_mm
        if draw.varied:
            size_mm = min(size_mm, 0.3 * anatomy.cavity_mm)
        muscle = oval(patch.points, centre, size_mm, draw(1, (1, 1.6)), draw(0, (0, 7)))
        inside = np.minimum((muscle + 0.6 * patch.fine) / draw(1, (1, 2)), cavity + draw(0, (2, 3)))
        patch.paint(Tissue.MYOCARDIUM, inside, draw(1, (0.6, 1)))

    steepness: Array | float = 0.7
    if draw.varied:
        layer_mm = min(draw((1, 7)) * (0.4 + 1.2 * place), 0.4 * anatomy.cavity_mm)
        steepness = 2.5 / (layer_mm * (0.25 + lobe(patch.angle, lateral, 1.5)))
    trabeculae = np.minimum(2 * patch.fine + draw(-0.5, (-0.5, 2)) - steepness * cavity, cavity)
    patch.paint(Tissue.MYOCARDIUM, trabeculae, draw((0.1, 0.6), (0.15, 0.9)))
    patch.paint(Tissue.BLOOD, cavity / blur)


def _paint_lesions(
    patch: Patch, draw: Draw, anatomy: Anatomy, left: Array, cavity: Array, scar: Array
) -> None:
    if lesion := anatomy.case.lesion:
        turn = anatomy.rv_angle - anatomy.rv_span / 2 + np.radians(lesion.angle_deg)
        reach_mm = anatomy.outer_mm * anatomy.outline(turn) - (1 - lesion.depth) * anatomy.wall_mm
        spot = lesion.diameter_mm / 2 - np.abs(patch.points - complex(reach_mm * heading(turn)))
        patch.paint(Tissue.LESION, np.minimum(spot, left))
    if scar.any():
        scarred = scar * (left - cavity) + cavity + 0.5 * patch.fine - 0.5
        patch.paint(Tissue.LESION, np.minimum(scarred, left), smoothstep(5 * scar))
    fibrosis = np.minimum(2 * patch.medium + patch.fine - 1.5, left - 1.5)
    patch.paint(Tissue.LESION, fibrosis, draw.sometimes(0.15, 0.2, 0.9))


def _paint_right_ventricle(
    patch: Patch, draw: Draw, anatomy: Anatomy, left: Array, blur: Array
) -> tuple[Array, Array]:
    """Returns its cavity, which overlaps the left ventricle, and the whole heart."""
    if draw.varied:
        right = anatomy.inside_rv_outline(patch.points) + draw((0, 0.6)) * patch.medium
        centre = complex(anatomy.epicardium(np.array(anatomy.rv_angle + draw((-0.7, 0.5)))))
        band = oval(patch.points, 1.2 * centre, draw((1, 3.5)), draw((1, 6)), draw((0, 7)))
        patch.paint(Tissue.MYOCARDIUM, np.minimum(band, right), draw.sometimes(0.6, 0.3, 1))
    else:
        across = np.angle(patch.points * heading(-anatomy.rv_angle)) / (anatomy.rv_span / 2)
        bulge = np.clip(1 - across**2, 0, 1) ** 0.6 * (1 + draw((0, 0.35)) * across)
        right = left + anatomy.rv_depth_mm * bulge - 25 * np.maximum(np.abs(across) - 1, 0)
    grain = 2 * patch.fine + draw(0, (0, 1.5)) * patch.medium + draw(-0.5, (-1, 1.5))
    trabeculae = np.minimum(grain - draw(0.4, (0.15, 0.8)) * right, right)
    patch.paint(Tissue.MYOCARDIUM, trabeculae, draw(0.6, (0.2, 0.9)))
    patch.paint(Tissue.BLOOD, right / np.sqrt(blur))
    heart = np.maximum(left, right + draw((2, 3.5), (1, 4.5)))
    patch.paint(Tissue.MYOCARDIUM, heart)
    # Blood that flows in from outside the slice is brighter, and not equally in both ventricles.
    inflow = draw(0, (-0.2, 0.3)) * smoothstep(-left / 3 + 1)
    patch.canvas.shares[Tissue.BLOOD][patch.window] *= 1 + inflow
    return right, heart


def _paint_vessels(patch: Patch, draw: Draw, anatomy: Anatomy, heart: Array) -> None:
    """Coronary vessels in the grooves and, at the base, the great arteries and an atrium's tip."""
    for turn in (-0.5 * anatomy.rv_span - 0.35, 0.5 * anatomy.rv_span + 0.3, draw((2, 4))):
        foot = complex(anatomy.epicardium(np.array(anatomy.rv_angle + turn + draw((-0.2, 0.2)))))
        radius_mm, centre = draw((0.8, 2.5)), foot * (1 + draw((3, 7)) / abs(foot))
        vessel = oval(patch.points, centre, radius_mm, draw((1, 2.5)), draw((0, 7)))
        patch.paint(Tissue.BLOOD, vessel, draw((0.2, 1)))
    for turn in (draw((-1.7, -1)), draw((-3.2, -1.8))):
        radius_mm = draw.sometimes(0.6, 6, 16) * max(1 - anatomy.case.place / 0.2, 0)
        centre = (anatomy.outer_mm + radius_mm) * heading(anatomy.rv_angle + turn)
        vessel = oval(patch.points, centre, radius_mm, draw((1, 1.6)), draw((0, 7)))
        if radius_mm:
            patch.paint(Tissue.BLOOD, np.minimum(vessel + patch.medium, -heart - 1))
            patch.paint(Tissue.MYOCARDIUM, vessel + patch.medium + 1.5)


def paint_pericardium(patch: Patch, draw: Draw, anatomy: Anatomy, heart: Array) -> None:
    """Epicardial fat, any fluid, the sac, and the fat outside it."""
    angle = patch.angle
    pad = draw((0, 12)) * np.maximum(np.cos(angle - draw((-3.5, -1.5), (-4, 2))), 0) ** 2
    fat_mm = draw((0, 5), (-6, 5)) + patch.medium + 2 * np.cos(2 * angle + draw(1, (0, 7))) + pad
    if draw.varied:
        for side in (-1, 1):
            groove = anatomy.rv_angle + side * (anatomy.rv_span / 2 + 0.2)
            fat_mm += draw((0, 9)) * lobe(angle, groove, draw((0.2, 0.5)))
        fat_mm *= 1 - draw((0.3, 1.1)) * lobe(angle, 0.2, 0.8)  # it rests on the diaphragm
    fat = heart + np.minimum(fat_mm, 16)
    patch.paint(Tissue.FAT, fat)
    sac = np.maximum(fat, heart)
    if fluid_mm := draw.sometimes(0.3, 1, 4) + draw.sometimes(0.08, 2, 14):
        sac = sac + fluid_mm * lobe(angle, draw((-0.5, 3.5)), draw((0.4, 2)))
        patch.paint(Tissue.FLUID, sac, smoothstep(sac - np.maximum(fat, heart)))
    patch.paint(Tissue.GUT, sac + 1.2, draw((0.2, 0.9), (0, 0.9)))
    if outer_mm := draw.sometimes(0.6, 2, 26):
        reach = lobe(angle, draw((-4.5, -1)), draw((0.5, 2))) + 0.15 * patch.coarse - 0.15
        patch.paint(Tissue.FAT, sac + outer_mm * reach, draw((0.6, 1.0)))
