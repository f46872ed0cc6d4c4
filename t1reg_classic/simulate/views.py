"""Everything that a slice can show, painted on a canvas."""

import numpy as np

from .anatomy import Anatomy
from .canvas import Array, Canvas, Draw, Textures, heading, oval, rounded_minimum
from .case import Subject
from .chest import paint_body_wall, paint_bowel, paint_chest, paint_kidney, paint_stomach
from .tissues import Tissue
from .ventricles import Patch, paint_pericardium, paint_short_axis


def paint(anatomy: Anatomy, s_mm: Array, y_mm: Array, pixel_mm: float) -> Canvas:
    """Each tissue's share of every grid point, weighted by its texture."""
    draw = anatomy.draw(1)
    canvas = Canvas(s_mm, y_mm, pixel_mm * draw((1.6, 2.4), (1.1, 2.2)))
    # Away from the planned slice, small structures give way to others.
    turn = anatomy.slice_offset_mm / 10 + 8 * (anatomy.case.place - 0.5) * draw.varied
    fine, medium, _ = textures = Textures(
        *(
            float(np.cos(turn * rate)) * canvas.noise(draw.rng, size_mm)
            + float(np.sin(turn * rate)) * canvas.noise(draw.rng, size_mm)
            for size_mm, rate in ((2.5, 1.2), (7, 0.8), (22, 0.3))
        )
    )
    for painter in _PAINTERS[Subject(anatomy.case.view)]:
        painter(canvas, draw, anatomy, textures)
    if anatomy.case.view != Subject.PHANTOM:
        canvas.shares[Tissue.FAT :] *= 1 + draw((0.03, 0.1), (0.01, 0.1)) * (fine + medium)
        canvas.shares[Tissue.BLOOD : Tissue.FAT] *= 1 + draw((0.01, 0.03), (0, 0.05)) * medium
    if draw.varied:
        canvas.shares[Tissue.BLOOD] *= 1 + draw((0, 0.08)) * (medium + textures.coarse)  # flow
        chemical_shift = draw.rng.normal(0, 0.9, 2).round().astype(int)
        canvas.shares[Tissue.FAT] = np.roll(canvas.shares[Tissue.FAT], chemical_shift, (0, 1))
    return canvas


def _paint_long_axis(canvas: Canvas, draw: Draw, anatomy: Anatomy, textures: Textures) -> None:
    """A wall that is open to the atrium, in a view of two, three or four chambers."""
    patch = Patch.around(canvas, textures, 135)
    points = patch.points * heading(draw((0.3, 2.8)))  # the apex is at positive real parts
    if draw((0, 1)) < 0.5:
        points = points.conj()
    radius_mm, wall_mm, valve_mm = anatomy.outer_mm, anatomy.wall_mm, draw((-42, -25))
    stretch = draw((62, 90)) / radius_mm
    bullet = oval(points, valve_mm + 12, radius_mm, stretch, 0) + patch.coarse
    left = rounded_minimum(bullet, points.real - valve_mm + 4, 14)
    taper = 1 - draw((0, 0.5)) * np.clip(points.real / 45, 0, 1)
    pools = [np.minimum(bullet - wall_mm * taper, points.real - valve_mm + 8)]
    atrium_mm = draw((16, 28))
    pools.append(oval(points, valve_mm - 0.8 * atrium_mm, atrium_mm, draw((0.9, 1.3)), 0))
    chambers = draw((2, 5))
    if chambers > 3:
        centre = complex(valve_mm + 18, 0.9 * radius_mm)
        right = oval(points, centre, draw((18, 34)), draw((1.4, 2.2)), draw((-0.3, 0)))
        pools.append(np.minimum(right, -bullet))
        centre = complex(valve_mm - 20, radius_mm + (14 if chambers > 4 else -8))
        pools.append(oval(points, centre, draw((13, 24)), draw((1, 1.5)), draw((-0.8, 0))))
    blood = np.maximum.reduce(pools) + 0.5 * patch.medium
    leaflets = np.minimum(0.6 - np.abs(points.real - valve_mm + 2 * patch.coarse), blood)
    patch.paint(Tissue.MYOCARDIUM, leaflets, draw((0, 1)))
    papillary = oval(points, 0.75j * anatomy.cavity_mm, draw((0, 5)), 3, draw((0, 0.5)))
    patch.paint(Tissue.MYOCARDIUM, np.minimum(papillary, left))
    patch.paint(Tissue.MYOCARDIUM, np.minimum(2 * patch.fine - 0.6 * blood, blood), 0.4)
    patch.paint(Tissue.BLOOD, blood)
    heart = np.maximum(left, blood + 2)
    patch.paint(Tissue.MYOCARDIUM, heart)
    paint_pericardium(patch, draw, anatomy, heart)
    aorta = oval(patch.points, complex(draw((-40, 40)), 105), draw((9, 14)), 1, 0)
    patch.paint(Tissue.BLOOD, aorta)


def _paint_abdomen(canvas: Canvas, draw: Draw, anatomy: Anatomy, textures: Textures) -> None:
    points, stretch = canvas.points(), draw((1, 3))
    inside = oval(points, 0j, draw((85, 140)), stretch, 0) + 2 * textures.coarse
    paint_body_wall(canvas, draw, -inside, textures)
    spine = np.minimum(draw((14, 22)) - np.abs(points.imag), 30 * stretch**2 - np.abs(points.real))
    canvas.paint(Tissue.FLUID, np.minimum(spine, 2.5 - np.abs(canvas.s % 32 - 16)), share=0.6)
    canvas.paint(Tissue.BONE, spine)
    for side in (-1, 1):
        paint_kidney(canvas, draw, complex(draw((-30, 30)), side * draw((50, 75))), textures)
    canvas.paint(Tissue.MUSCLE, spine + draw((0, 22)) + 3 * textures.coarse)
    for tissue in (Tissue.GUT, Tissue.LIVER, Tissue.SPLEEN):
        centre = draw((60, 110)) * heading(draw((0, 7)))
        organ = oval(points, centre, draw((18, 50)), draw((1, 1.8)), draw((0, 7)))
        organ = np.minimum(organ + 3 * textures.coarse, inside - 2)
        if tissue is Tissue.GUT:
            paint_stomach(canvas, draw, organ, np.s_[:, :], textures)
        canvas.paint(tissue, organ)
    paint_bowel(canvas, draw, inside, textures)
    canvas.paint(Tissue.FAT, inside)


def _paint_phantom(canvas: Canvas, draw: Draw, anatomy: Anatomy, textures: Textures) -> None:
    """Tubes in a grid or a circle, within a bath, and bottles beside it."""
    radius_mm, count = draw((5, 22)), int(draw((1, 4.5)))
    pitch_mm, plastic_mm = 2 * radius_mm + draw((4, 20)), max(draw((-1, 3)), 0)
    steps = np.arange(count) - (count - 1) / 2
    centres = pitch_mm * (steps[:, None] + 1j * steps).ravel()
    if draw((0, 1)) < 0.4:
        centres = pitch_mm * count / 2 * np.exp(2j * np.pi * np.arange(3 * count) / (3 * count))
    bath_mm = np.abs(centres).max() + radius_mm + draw((5, 40))
    discs = [(centre, radius_mm) for centre in centres.tolist()]
    discs += [(0j, bath_mm)] * (draw((0, 1)) < 0.8)
    discs += [(side * (bath_mm + 60), draw((30, 55))) for side in (-1, 1)][: int(draw((0, 3)))]
    for centre, size_mm in discs:
        window = canvas.window(centre, size_mm + 10)
        inside = size_mm - np.abs(canvas.points(window) - centre)
        canvas.paint(_any_filling(draw), inside, window)
        canvas.paint(Tissue.LUNG, inside + plastic_mm, window)


def _paint_gel(canvas: Canvas, draw: Draw, anatomy: Anatomy, textures: Textures) -> None:
    """Shapes that tell nothing of where the heart is, or which way it faces."""
    points = canvas.points()
    bath = oval(points, 0j, anatomy.outer_mm * draw((1.8, 4)), draw((1, 1.4)), draw((0, 7)))
    for _ in range(int(draw((0, 6)))):
        centre = draw((45, 110)) * heading(draw((0, 7)))
        shape = oval(points, centre, draw((8, 40)), draw((1, 2)), draw((0, 7)))
        canvas.paint(_any_filling(draw), np.minimum(shape, bath))
    canvas.paint(_any_filling(draw), bath)


def _any_filling(draw: Draw) -> Tissue:
    return Tissue(int(draw((1, len(Tissue)))))


_PAINTERS = {
    Subject.SHORT_AXIS: (paint_short_axis, paint_chest),
    Subject.LONG_AXIS: (_paint_long_axis, paint_chest),
    Subject.EXCISED: (paint_short_axis, _paint_gel),
    Subject.ABDOMEN: (_paint_abdomen,),
    Subject.PHANTOM: (_paint_phantom,),
}
