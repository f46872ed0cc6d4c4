from ..pictures.view import *  # noqa: F403
