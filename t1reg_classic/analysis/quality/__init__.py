"""Whether a map can be trusted, and why not."""

from .assessing import Quality, assess

__all__ = ["Quality", "assess"]
