"""A job and facts in, each host's command out. One module for each launcher."""

from rankwizard.errors import InputError
from rankwizard.launchers.base import Launcher
from rankwizard.launchers.torchrun import Torchrun

__all__ = ["FRAMEWORK_PACKAGES", "Launcher", "launcher_named"]

# The frameworks to look for: each one's import name, and the distributions that provide it.
FRAMEWORK_PACKAGES = {"torch": ["torch"], "paddle": ["paddlepaddle", "paddlepaddle-gpu"]}

_LAUNCHERS: dict[str, Launcher] = {launcher.name: launcher for launcher in [Torchrun()]}


def launcher_named(name: str) -> Launcher:
    try:
        return _LAUNCHERS[name.strip().lower()]
    except KeyError:
        known = ", ".join(_LAUNCHERS)
        raise InputError(f"this version of rankwizard has no launcher {name!r}. It has: {known}.") from None
