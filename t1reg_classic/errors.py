"""Errors meant for users. Each message names the cause and the remedy."""


class T1MocoError(Exception):
    """A refusal or failure that the command line reports without a traceback."""


class InputError(T1MocoError, ValueError):
    """An input is damaged, ambiguous or unfit for the job."""


class RegistrationError(T1MocoError):
    """A registration method failed on a valid input."""
