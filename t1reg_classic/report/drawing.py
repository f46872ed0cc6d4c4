from ..pictures.drawing import *  # noqa: F403
