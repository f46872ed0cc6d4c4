from importlib.resources import files

from ..pictures.colours import Scale, lipari, noise
from ..tissue import tissue

__all__ = ["Scale", "lipari", "noise", "tissue"]


def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")
