"""Every tuned constant of the optimiser, with what goes wrong on either side of it.

None is from the paper. Lengths are a human's, and intensities are those of frames whose tissue is
about 1. docs/methods.md has the objective.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Penalty:
    """Half the integral of stretch |grad u|^2 + bending |laplacian u|^2 + size |u|^2, u in mm.

    Attributes:
        stretch, bending: Smaller, the field follows noise and contrast; larger, it misses
            differences in contraction and the sliding of organs.
        size: Smaller, air drifts at the coarse levels; larger, a deep breath is held back.
        adaptivity: A principal mode of strain s is weighted by (USUAL_STRAIN / s) ^ (2 adaptivity).
            At 0, no stiffness suits both a still series and a deep breath; past 1, a small mode
            can never grow.
        iterations: Of conjugate gradients in a step. Fewer leave smooth errors; more cost time.
    """

    stretch: float
    bending: float
    size: float = 0.0
    adaptivity: float = 0.0
    iterations: int = 7


@dataclass(frozen=True)
class Descriptor:
    """mo-MIND is exp(-scale (D + e) / (V + e)).

    Attributes:
        scale: D / V is 0 along an edge and 1.5 to 3 across it, so far from 1 the descriptor is
            the same everywhere.
        noise_floor: e, as a share of V's mean. Smaller, noise looks like edges; larger, faint
            edges are lost.
        weight: Of the term, against the penalties and any consistency term.
    """

    scale: float
    noise_floor: float = 0.05
    weight: float = 1.0


@dataclass(frozen=True)
class Level:
    """One level of the pyramid.

    Attributes:
        pixel_mm: A level finds motion of about two of its pixels. Its time goes with their number.
        span_mm: Between control points. Closer costs time; wider misses the wall's own motion.
        steps: Of Gauss-Newton. Fewer leave large motion; more cost time, and let bias in.
        descriptor: None for no mo-MIND.
        consistency: That term's weight. At the coarse levels, with less, mo-MIND takes a frame
            whose fat is nulled to the wrong edges; with more, large motion is trapped.
        reuse: The steps that one linearisation of mo-MIND serves. Fewer cost time; more go stale.
    """

    pixel_mm: float
    span_mm: float
    steps: int
    descriptor: Descriptor | None
    consistency: float
    penalty: Penalty
    reuse: int = 1


COARSE = (
    Level(9.6, 64, 4, Descriptor(0.8), 0.8, Penalty(1.2, 0, size=2e-4)),
    Level(4.8, 32, 4, Descriptor(0.7), 0.3, Penalty(0.7, 150, size=1e-4, adaptivity=0.65)),
    Level(2.5, 21, 4, Descriptor(0.4), 0, Penalty(0.28, 120, size=5e-5, adaptivity=0.55)),
)
# Beside recovery curves, mo-MIND adds nothing at the fine level.
FINE = Level(1.6, 13, 5, None, 1, Penalty(2.5, 400, adaptivity=0.85, iterations=14), reuse=3)
FINE_WITHOUT_CURVES = replace(FINE, descriptor=Descriptor(0.3, noise_floor=1.2, weight=40))
# Two scans have no other frames to outvote a difference in contrast, so their field is stiffer.
FINE_FOR_PAIRS = replace(
    FINE,
    descriptor=Descriptor(0.3, noise_floor=0.3, weight=4),
    penalty=replace(FINE.penalty, stretch=10, bending=2400),
)

# mo-MIND

# Below this difference the L1 loss is a parabola. Smaller, steps are short; larger, edges that
# only one frame has pull harder.
L1_ROUNDING = 0.16
# Reweighting overstates the curvature, so steps are lengthened. Smaller is slow; 2 oscillates.
SIMILARITY_RELAXATION = 1.68

# Consistency

# A recovery curve has three parameters and a polarity. With fewer frames it fits any motion.
FEWEST_CURVE_FRAMES = 5
# The apparent T1s tried, in ms: first, last and count. Fewer fit badly; more cost time.
APPARENT_T1_MS = (150, 2200, 8)
# Variances below this do not count towards a window's rank. Smaller, partial volume reads as
# motion; larger, dark tissue is not aligned.
RANK_FLOOR = 0.003
# Smaller, T1 is noisier; larger, incomplete recovery and fat read as motion.
CURVE_WEIGHT = 0.5
# A curve's residual is divided by its local variance plus this. Smaller, a few well-fitted pixels
# freeze the field; larger, the curves count for nothing.
CURVE_FLOOR = 4e-4
# As SIMILARITY_RELAXATION.
CONSISTENCY_RELAXATION = 1.5

# Penalties

# A mode of this strain has the penalty's own weights. Smaller loosens every field; larger stiffens.
USUAL_STRAIN = 0.03
# Each mode is granted this strain and this share of the modes' mean variance. Smaller, a frame
# that starts wrong stays wrong; larger, still frames follow noise.
LEAST_STRAIN, SHARED_STRAIN = 0.002, 0.35

# Contrast bias

# The standard deviation, along one axis, of the false shift of a frame whose contrast is like no
# other's. Smaller leaves bias in the wall's T1; larger takes real motion of single beats for bias.
BIAS_MM = 0.36
# The least that single beats move. Smaller, slight motion is shrunk; larger, a still series keeps
# some of its bias.
LEAST_BEAT_MM = 0.05
# Breathing must have this many times the variance that bias and single beats explain. Smaller,
# bias passes for breathing; larger, a shallow breath in step with the inversions is left in.
BREATHING_THRESHOLD = 6.0
# Student's t for places that do not follow the breathing. Smaller trusts too few places; larger
# lets the chest wall's fat, with its large bias, decide.
DEGREES_OF_FREEDOM = 3.0
# The window in which single beats' variance is measured. Smaller is noisy; larger lets a still
# body hide a contracting heart.
BEAT_WINDOW_MM = 15.0
# The depth of breathing is found from the motion less this share of its mean in this window.
# Removing less, or over a wider window, lets bias into the depth; more leaves too little breathing.
DETRENDING, TREND_WINDOW_MM = 0.8, 28.0
# The variance, as for the threshold, at which half that share is removed. Smaller loses shallow
# breathing; larger lets bias into the depth.
DEEP_BREATH = 15.0

# A mask

# It may come from any frame, so its weight fades out around it: sharper cuts off the other
# frames' hearts, and wider is no focus.
FOCUS_BLUR_MM = 10.0
# With less outside, the heart is aligned worse; with more inside, the field follows noise.
OUTSIDE_FOCUS, INSIDE_FOCUS = 0.25, 1.5
