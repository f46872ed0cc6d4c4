"""Motion-corrected cardiac T1 maps.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Geometry": "geometry",
    "InputError": "errors",
    "Maps": "maps",
    "Motion": "motion",
    "Options": "pipeline",
    "Outline": "heart.outline",
    "RegistrationError": "errors",
    "Scheme": "scheme",
    "Series": "series",
    "Status": "maps",
    "SyntheticHaematocrit": "analysis.ecv",
    "T1MocoError": "errors",
    "ecv": "measuring",
    "fit": "fitting",
    "open_result": "io.results",
    "process": "pipeline",
    "read": "io",
    "register": "registration",
    "run_batch": "batch",
    "save_ecv": "export.tables",
    "save_segments": "export.tables",
    "segments": "measuring",
    "set_threads": "threads",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
