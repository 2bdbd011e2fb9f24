"""The practice cluster's blueprint, and each fault as a change to it."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class HostBlueprint:
    name: str
    interface: str
    address: str
    resolves_to: str | None
    listening: bool = True
    accepts_our_key: bool = True
    key_is_known: bool = True
    key_has_changed: bool = False
    has_script: bool = True
    python: str = "with-torch"
    """Or `absent`, `without-torch`, or `refuses-launcher`."""
    holds_port: bool = False


def _two_hosts() -> list[HostBlueprint]:
    # The addresses are reserved for documentation, and exist only inside the cluster's namespaces.
    return [
        HostBlueprint("node0", "eth0", "192.0.2.10", resolves_to="192.0.2.10"),
        HostBlueprint("node1", "enp3s0", "192.0.2.11", resolves_to="192.0.2.11"),
    ]


@dataclass
class Blueprint:
    hosts: list[HostBlueprint] = field(default_factory=_two_hosts)
    lists_first_host_twice: bool = False
    script_arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fault:
    plant: Callable[[Blueprint], None]
    needs_namespaces: bool = False


def _on_host(index: int, *, needs_namespaces: bool = False, **changes: object) -> Fault:
    return Fault(lambda blueprint: vars(blueprint.hosts[index]).update(changes), needs_namespaces)


def _on_job(**changes: object) -> Fault:
    return Fault(lambda blueprint: vars(blueprint).update(changes))


DEFAULT_FAULT = "hostname-loopback"

# By the code of the finding that the wizard should then show.
FAULTS: dict[str, Fault] = {
    "hostname-loopback": _on_host(1, needs_namespaces=True, resolves_to="127.0.1.1"),
    "hostname-unresolvable": _on_host(1, needs_namespaces=True, resolves_to=None),
    "hostname-wrong-address": _on_host(1, needs_namespaces=True, resolves_to="192.0.2.99"),
    "ssh-unreachable": _on_host(1, listening=False),
    "ssh-auth-failed": _on_host(1, accepts_our_key=False),
    "host-key-unknown": _on_host(1, key_is_known=False),
    "host-key-changed": _on_host(1, key_has_changed=True),
    "duplicate-host": _on_job(lists_first_host_twice=True),
    "python-missing": _on_host(1, python="absent"),
    "module-missing": _on_host(1, python="without-torch"),
    "path-missing": _on_host(1, has_script=False),
    "port-in-use": _on_host(0, holds_port=True),
    "peer-not-launched": _on_host(1, python="refuses-launcher"),
    "rank-exception": _on_job(script_arguments=("--fail-rank", "3")),
    "none": _on_job(),
}
