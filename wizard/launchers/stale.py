"""Variables of an earlier launch, which a login shell may still set."""

import re

from rankwizard.facts import HostFacts
from rankwizard.job.model import Settings

_SET_BY_THE_LAUNCHER = re.compile(r"(LOCAL_|NODE_|GROUP_)?RANK|(LOCAL_)?WORLD_SIZE|MASTER_(ADDR|PORT)")
# PaddleX and PaddleOCR keep their settings under the same prefix.
_READ_BY_A_LAUNCHER = re.compile(
    r"PET_\w+|TORCHELASTIC_(RUN_ID|USE_AGENT_STORE)|PADDLE_(?!PDX|OCR)\w+(?<!_HOME)", re.ASCII
)


def inherited_variables(settings: Settings, facts: HostFacts) -> list[str]:
    """Those that the job did not ask for. The launch removes them."""
    return [
        name
        for name in _names(facts)
        if (_SET_BY_THE_LAUNCHER.fullmatch(name) or _READ_BY_A_LAUNCHER.fullmatch(name)) and not _is_own(name, settings)
    ]


def overridden_variables(settings: Settings, facts: HostFacts) -> list[str]:
    """Those that the job sets in vain."""
    return [name for name in _names(facts) if _SET_BY_THE_LAUNCHER.fullmatch(name) and _is_own(name, settings)]


def _names(facts: HostFacts) -> tuple[str, ...]:
    return facts.software.variable_names if facts.software else ()


def _is_own(name: str, settings: Settings) -> bool:
    return name in settings.env or bool(re.search(rf"\b{name}[= ]", settings.setup or ""))
