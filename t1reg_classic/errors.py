"""Errors meant for users. Each message names the cause and the remedy.

A message names an option as Python does, in backticks: `times_ms=`, `overwrite=True`. The command
line shows it through `as_flags`.
"""

import re

# Any other keyword has the flag of the same name, with dashes.
FLAGS = {
    "times_ms": "--times",
    "timeout_s": "--timeout",
    "select": "--series",
    "out": "-o",
    "haematocrit": "--hct",
}
_KEYWORD = re.compile(r"`([a-z][a-z0-9_]*)=([^`]*)`")


class T1MocoError(Exception):
    """A refusal or failure that the command line reports without a traceback."""


class InputError(T1MocoError, ValueError):
    """An input is damaged, ambiguous or unfit for the job."""


class RegistrationError(T1MocoError):
    """A registration method failed on a valid input."""


def as_flags(message: str) -> str:
    """The message with each Python keyword written as its command-line option."""

    def flag(keyword: re.Match[str]) -> str:
        name, value = keyword[1], keyword[2].strip("\"'")
        option = FLAGS.get(name, "--" + name.replace("_", "-"))
        if value == "False":
            return option.replace("--", "--no-")
        return option if value in {"", "True"} else f"{option} {value}"

    return _KEYWORD.sub(flag, message)
