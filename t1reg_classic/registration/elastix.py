"""The baselines, run by elastix: pairwise mutual information, and groupwise PCA."""

import re
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, RegistrationError
from ..series import Series
from ..threads import thread_count
from .problem import Problem, magnitudes

_COMMON = {
    "Registration": "MultiResolutionRegistration",
    "Optimizer": "AdaptiveStochasticGradientDescent",
    "AutomaticParameterEstimation": "true",
    "ImageSampler": "RandomCoordinate",
    "NumberOfSpatialSamples": "2048",
    "NewSamplesEveryIteration": "true",
    "MaximumNumberOfSamplingAttempts": "8",
    "FixedImagePyramid": "FixedSmoothingImagePyramid",
    "MovingImagePyramid": "MovingSmoothingImagePyramid",
    "Resampler": "DefaultResampler",
    "WriteResultImage": "false",
}
# Yue 2025.
MUTUAL_INFORMATION = _COMMON | {
    "Transform": "BSplineTransform",
    "FinalGridSpacingInPhysicalUnits": "64",
    "Metric": "AdvancedMattesMutualInformation",
    "NumberOfHistogramBins": "32",
    "NumberOfResolutions": "3",
    "MaximumNumberOfIterations": "500",
    "Interpolator": "LinearInterpolator",
    "ResampleInterpolator": "FinalBSplineInterpolator",
}
# Huizinga 2016, for cardiac MOLLI. The third axis is the frames'.
GROUPWISE_PCA = _COMMON | {
    "Transform": "BSplineStackTransform",
    "FinalGridSpacingInPhysicalUnits": "32",
    "Metric": "PCAMetric2",
    "SubtractMean": "true",
    "MovingImageDerivativeScales": "1 1 0",
    "NumberOfResolutions": "2",
    "ImagePyramidSchedule": "2 2 0 1 1 0",
    "MaximumNumberOfIterations": "1000",
    "Interpolator": "ReducedDimensionBSplineInterpolator",
    "ResampleInterpolator": "FinalReducedDimensionBSplineInterpolator",
}


def require() -> None:
    if not find_spec("itk"):
        raise InputError(
            "the baseline needs itk-elastix, which is not installed, or has no wheel for this "
            "system; try: pip install itk-elastix"
        )


def default_reference(series: Series) -> int:
    """The frame with the longest time or, without times, the brightest."""
    if series.times_ms is not None:
        return int(series.times_ms.sum(axis=0).argmax())
    return int(magnitudes(series.frames.T).mean(axis=(1, 2, 3)).argmax())


def register_pairwise(problem: Problem) -> NDArray[np.float32]:
    """Register each frame to the reference frame."""
    field = np.zeros((2, *problem.frames.shape), np.float32)
    fixed = problem.frames[problem.reference]
    for index, frame in enumerate(problem.frames):
        if index != problem.reference:
            field[:, index] = _run(fixed, frame, problem, MUTUAL_INFORMATION)
    return field


def register_groupwise(problem: Problem) -> NDArray[np.float32]:
    """Register all frames at once, to their mean position."""
    return _run(problem.frames, problem.frames, problem, GROUPWISE_PCA)


def _run(
    fixed: NDArray[np.float32],
    moving: NDArray[np.float32],
    problem: Problem,
    parameters: dict[str, str],
) -> NDArray[np.float32]:
    import itk

    def image(array: NDArray[Any]) -> Any:
        result = itk.image_from_array(np.ascontiguousarray(array))
        result.SetSpacing((*problem.spacing_mm, 1.0)[: array.ndim])
        return result

    choices = itk.ParameterObject.New()
    choices.AddParameterMap({name: value.split() for name, value in parameters.items()})
    moving_image = image(moving)
    method = itk.ElastixRegistrationMethod.New(image(fixed), moving_image)
    method.SetParameterObject(choices)
    method.SetNumberOfThreads(thread_count())
    if problem.mask is not None:
        method.SetFixedMask(image(np.broadcast_to(problem.mask, fixed.shape).astype(np.uint8)))
    with tempfile.TemporaryDirectory() as folder:
        # elastix's exception only points to its log, which holds the cause.
        method.SetOutputDirectory(folder)
        method.SetLogToFile(True)
        try:
            method.Update()
            transformix = itk.TransformixFilter.New(moving_image)
            transformix.SetTransformParameterObject(method.GetTransformParameterObject())
            transformix.SetComputeDeformationField(True)
            transformix.SetOutputDirectory(folder)
            transformix.Update()
        except RuntimeError as error:
            raise RegistrationError(
                f"elastix failed: {_cause(Path(folder, 'elastix.log'), error)} "
                "Check the frames and any mask, or use `t1moco register`."
            ) from error
    vectors = itk.array_from_image(transformix.GetOutputDeformationField())
    return np.moveaxis(vectors[..., :2], -1, 0)


def _cause(log: Path, error: RuntimeError) -> str:
    text = log.read_text("utf-8", errors="replace") if log.exists() else ""
    found = re.search(r"Description: (?:ITK ERROR: )?(.+?)(?:\n\s*\n|\Z)", text, re.DOTALL)
    return " ".join(re.sub(r"\(0x\w+\)", "", found[1] if found else str(error)).split())
