"""What surrounds the heart: the chest wall, the lung and the organs under the diaphragm."""

from typing import Any

import numpy as np

from .anatomy import Anatomy
from .canvas import Array, Canvas, Draw, Textures, Window, heading, oval, rounded_minimum
from .tissues import Tissue


def paint_chest(canvas: Canvas, draw: Draw, anatomy: Anatomy, textures: Textures) -> None:
    points = canvas.points()
    depth = anatomy.depth(points)
    thorax = np.minimum(depth, anatomy.thorax_mm - depth)
    if draw.varied:
        # The ribs close in on the heart's side as the slice nears the apex.
        lung_mm = draw((30, 100)) * (1.1 - anatomy.case.place)
        flank = (points * heading(draw((-0.5, 0.5)))).real + anatomy.outer_mm + lung_mm
        thorax = rounded_minimum(thorax, flank, draw((30, 90))) + draw((0, 2)) * textures.coarse
    paint_body_wall(canvas, draw, -thorax, textures)
    _paint_organs(canvas, draw, anatomy, thorax, textures)


def paint_body_wall(canvas: Canvas, draw: Draw, outward: Array, textures: Textures) -> None:
    def layer(outer_mm: Any) -> Array:
        return np.minimum(outward, outer_mm - outward)

    _, medium, coarse = textures
    muscle_mm = draw((12, 26), (8, 30)) + 2.5 * coarse
    skin_mm = draw((4, 24), (2, 35)) - 1.5 * coarse
    if draw.varied:
        muscle_mm = muscle_mm + draw((0, 0.6)) * np.maximum(-canvas.s - 30, 0)  # the shoulder
        skin_mm = skin_mm * np.exp(draw((0, 0.4)) * canvas.noise(draw.rng, 70))
    skin_mm = muscle_mm + skin_mm
    pitch_mm = draw((24, 36))
    along = canvas.s - draw(0, (0, 0.7)) * canvas.y
    along = (along + draw((0, pitch_mm))) % pitch_mm - pitch_mm / 2
    rib = draw(4, (3, 6)) - np.sqrt((0.55 * along) ** 2 + (outward - 6) ** 2)
    canvas.paint(Tissue.BONE, rib + 0.4 * medium)
    sheets = 2.5 * np.sin(outward / draw(1, (2.5, 6)) + coarse) if draw.varied else 0.2 * outward
    streaks = np.minimum(draw(1, (0.5, 3)) - 4 * np.abs(medium + sheets - 2.5), layer(muscle_mm))
    canvas.paint(Tissue.FAT, streaks, share=draw((0.3, 0.9)))
    canvas.paint(Tissue.MUSCLE, layer(muscle_mm))
    canvas.paint(Tissue.FAT, layer(skin_mm))
    canvas.paint(Tissue.MUSCLE, layer(skin_mm + 1.5))


def _paint_organs(
    canvas: Canvas, draw: Draw, anatomy: Anatomy, thorax: Array, textures: Textures
) -> None:
    def organ(centre: complex, radius_mm: float) -> tuple[Array, Window]:
        window = canvas.window(centre, (1.7 if draw.varied else 1.35) * radius_mm + 15)
        turned = (canvas.points(window) - centre) * heading(draw((0, np.pi)))
        squash = draw((1, 1.35), (1, 1.7))
        radius = np.abs(turned.real / squash + 1j * squash * turned.imag)
        inside = radius_mm - 0.3 * anatomy.slice_offset_mm + 2.5 * coarse[window] - radius
        return np.minimum(inside, abdomen[window] - gap_mm), window

    fine, medium, coarse = textures
    gap_mm = draw(3, (0, 4))
    dome_mm = anatomy.outer_mm + draw((0, 8), (-3, 9)) + 0.4 * anatomy.slice_offset_mm
    slope = draw((0.1, 0.5), (-0.1, 0.7))
    diaphragm = dome_mm - slope * canvas.y + canvas.y**2 / draw((250, 700), (250, 1500))
    below = canvas.s - diaphragm + 2 * coarse
    abdomen = np.minimum(below, thorax)

    centre = complex(dome_mm + draw(25, (5, 40)), draw((35, 60), (-5, 65)))
    stomach, window = organ(centre, draw((14, 28), (12, 42)))
    paint_stomach(canvas, draw, stomach, window, textures)
    centre = complex(dome_mm + draw(25, (-20, 30)), draw((95, 115), (75, 125)))
    canvas.paint(Tissue.SPLEEN, *organ(centre, draw((18, 32), (18, 45))))
    centre = complex(dome_mm + draw(35, (25, 60)), draw((-25, 0), (-50, 10)))
    shrinking = 1 - draw(0, (0.4, 1.2)) * (anatomy.case.place - 0.5)
    liver, window = organ(centre, draw((40, 60), (25, 90)) * shrinking)
    canvas.paint(Tissue.BLOOD, np.minimum(3 * medium[window] - 4.5, liver - 4), window)
    canvas.paint(Tissue.LIVER, liver, window)
    if draw.varied:
        paint_kidney(canvas, draw, complex(dome_mm + draw((55, 100)), draw((70, 120))), textures)
    paint_bowel(canvas, draw, abdomen, textures)
    canvas.paint(Tissue.MUSCLE, np.minimum(draw(1.5, (0.5, 3)) - np.abs(below), thorax))
    canvas.paint(Tissue.FAT, abdomen)
    if effusion_mm := draw.sometimes(0.1, 10, 70):
        pool = canvas.y + anatomy.chest_mm - anatomy.thorax_mm + effusion_mm + 4 * coarse
        canvas.paint(Tissue.FLUID, np.minimum(pool, thorax))
    vessels = np.minimum(1.5 * (fine + medium) - 4, thorax)
    canvas.paint(Tissue.BLOOD, vessels, share=draw(0.5, (0.1, 0.8)))
    # Near the apex, a slice may graze the fat and muscle of the chest wall, and miss the lung.
    grazed = draw.sometimes(0.35, 0.3, 1) * (anatomy.case.place > 0.6)
    canvas.paint(Tissue.FAT if draw(0, (0, 1)) < 0.6 else Tissue.MUSCLE, thorax, share=grazed)
    canvas.paint(Tissue.LUNG, thorax)


def paint_stomach(
    canvas: Canvas, draw: Draw, stomach: Array, window: Window, textures: Textures
) -> None:
    """A wall around bright contents: the likeliest thing to be taken for a ventricle."""
    fine, medium, _ = (texture[window] for texture in textures)
    lumen = stomach - draw(4, (2, 9))
    gas = np.minimum(lumen, draw((15, 55), (-40, 50)) - canvas.y[:, window[1]])
    canvas.paint(Tissue.LUNG, gas, window)
    for tissue in (Tissue.LUNG, Tissue.FAT, Tissue.LIVER):
        canvas.paint(
            tissue, np.minimum(fine + medium - 1, lumen), window, draw.sometimes(0.4, 0, 1)
        )
    canvas.paint(Tissue.BLOOD, lumen + medium, window, draw.sometimes(0.3, 0.3, 1))
    canvas.paint(Tissue.FLUID, lumen + medium, window, draw((0.3, 1), (0, 1)))
    canvas.paint(Tissue.GUT, stomach, window)


def paint_kidney(canvas: Canvas, draw: Draw, centre: complex, textures: Textures) -> None:
    """Cortex, the medulla's longer T1, and a sinus of fat and urine."""
    window = canvas.window(centre, 80)
    points, angle = canvas.points(window), draw((0, 7))
    fine, medium, coarse = (texture[window] for texture in textures)
    kidney = oval(points, centre, draw((19, 31)), draw((1, 2.2)), angle) + coarse
    hilum = centre + draw((0, 14)) * 1j * heading(angle)
    sinus = oval(points, hilum, draw((3, 13)), draw((1, 2.5)), angle) + 2 * medium
    canvas.paint(Tissue.FLUID, np.minimum(sinus, 2 * fine + draw((-2, 2))), window)
    canvas.paint(Tissue.FAT, np.minimum(sinus, kidney), window)
    medulla = np.minimum(kidney - draw((4, 8)), 3 * medium + fine + draw((0, 4)))
    canvas.paint(Tissue.BLOOD, medulla, window, draw((0.3, 1)))
    canvas.paint(Tissue.SPLEEN, kidney, window)


def paint_bowel(canvas: Canvas, draw: Draw, abdomen: Array, textures: Textures) -> None:
    _, medium, coarse = textures
    bowel = np.minimum(5 * coarse + 2.5 * medium + draw((-2, 3), (-6, 5)), abdomen - 4)
    canvas.paint(Tissue.LUNG, bowel - 5 + 2 * medium, share=draw.sometimes(0.4, 0.7, 1))
    canvas.paint(Tissue.FLUID, bowel - draw(6, (2, 7)), share=0.7)
    canvas.paint(Tissue.GUT, bowel)
