"""What the hosts told us, as plain data. Checks and plans are pure functions of a job and these."""

from rankwizard.facts.machine import Gpu, Gpus, GpuUser, Health, Identity, Leftover, RdmaPort, Space
from rankwizard.facts.network import Dial, Interface, IPInterface, Network, Port, Speed
from rankwizard.facts.software import (
    UNLIMITED,
    Code,
    Framework,
    MasterSetting,
    MissingImport,
    PathFacts,
    Python,
    Software,
    SourceFile,
    Sureness,
)
from rankwizard.facts.survey import AccessProblem, HostFacts, Survey, Trial, TrialRank

__all__ = [
    "UNLIMITED",
    "AccessProblem",
    "Code",
    "Dial",
    "Framework",
    "Gpu",
    "GpuUser",
    "Gpus",
    "Health",
    "HostFacts",
    "IPInterface",
    "Identity",
    "Interface",
    "Leftover",
    "MasterSetting",
    "MissingImport",
    "Network",
    "PathFacts",
    "Port",
    "Python",
    "RdmaPort",
    "Software",
    "SourceFile",
    "Space",
    "Speed",
    "Sureness",
    "Survey",
    "Trial",
    "TrialRank",
]
