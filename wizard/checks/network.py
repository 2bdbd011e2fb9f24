"""Can every host connect to every other, and is the master's port free?"""

from collections.abc import Iterator
from dataclasses import replace

from rankwizard.facts import Dial, Survey
from rankwizard.findings import Finding, Remedy, Severity, make_finding
from rankwizard.job.model import Job
from rankwizard.launchers.addresses import AddressBook, Pin, Route
from rankwizard.text import join_words

_OUTCOMES = {
    "dropped": "no answer",
    "refused": "refused",
    "rejected": "rejected",
    "no-route": "no route",
    "wrong-host": "another machine answered",
}
_MOST_EVIDENCE = 8


def check(job: Job, survey: Survey) -> Iterator[Finding]:
    return _NetworkCheck(job, survey).findings()


def check_port(job: Job, survey: Survey) -> Iterator[Finding]:
    port, master = survey.port, job.hosts[0].name
    if port and not port.free:
        if port.forbidden:
            state, evidence = "not allowed", "Only root may listen on a port below 1024."
        else:
            state, evidence = "in use", f"It is held by {port.holder or 'a program that we may not look at'}."
        yield make_finding(
            "port-in-use",
            f"Port {port.number} is {state} on {master}",
            hosts=[master],
            evidence=[evidence],
            remedy=Remedy("Let rankwizard choose a free port", replace(job, port=None)) if job.port else None,
        )


class _NetworkCheck:
    def __init__(self, job: Job, survey: Survey) -> None:
        self.job = job
        self.survey = survey
        self.book = AddressBook(job, survey)
        self.names = [host.name for host in job.hosts]

    def findings(self) -> Iterator[Finding]:
        cut_off = []
        for index in self.book.hosts:
            if finding := self._judge_own_choice(index):
                yield finding
            elif index not in self.book.proven:
                cut_off.append(index)
        if len(self.book.hosts) > 1:
            yield from self._judge_cut_off(cut_off)
        elif cut_off:
            yield self._no_common_network(cut_off, [])
        if self.book.mixes_families():
            on_ipv6 = [index for index, route in self.book.proven.items() if route.ip.version == 6]
            yield make_finding(
                "address-family-mismatch",
                f"Only IPv6 reaches {self._list(on_ipv6)}, and only IPv4 reaches the other hosts",
                hosts=[self.names[index] for index in on_ipv6],
                evidence=[f"{self.names[index]}: {route}" for index, route in self.book.proven.items()],
            )

    def _judge_own_choice(self, index: int) -> Finding | None:
        """A finding if the interface or address that the user named is the cause."""
        pins, name = self.book.pins(index), self.names[index]
        for pin in pins:
            if missing := self._missing_parts(index, pin):
                return make_finding(
                    "interface-missing",
                    f"{name} has no {'address' if pin.setting == 'address' else 'interface'} {missing}",
                    hosts=[name],
                    evidence=[f"The job has {pin}.", self._inventory(index)],
                    fix=self._unset_advice(pin),
                    remedy=self._automatic_choice(index, pin),
                )
        if not pins or index in self.book.proven:
            return None
        allowed = self.book.allowed(index)
        working = [route for route in self.book.routes(index) if self.book.is_proven(index, route)]
        if allowed and not working and not allowed[0].ip.ip.is_loopback:
            return None  # no other interface does better, so the choice is not the cause
        failures = [self._describe(dial) for route in allowed for dial in self._failures(index, route)]
        return make_finding(
            "interface-wrong",
            f"The other hosts cannot reach {name} on {allowed[0] if allowed else pins[0].value}",
            hosts=[name],
            evidence=[
                f"The job has {pins[0]}.",
                *(failures[:_MOST_EVIDENCE] or ["That interface is down, or has no address."]),
                *(f"Every host did reach it on {route}." for route in working[:1]),
            ],
            fix=self._unset_advice(pins[0]),
            remedy=self._automatic_choice(index, pins[0]),
        )

    def _missing_parts(self, index: int, pin: Pin) -> str:
        network = self.survey.hosts[index].network
        assert network
        if pin.setting == "address":
            return "" if network.owns(pin.value) else pin.value
        return ", ".join(pin.names_missing_from([interface.name for interface in network.interfaces]))

    def _unset_advice(self, pin: Pin) -> str:
        where = "the job's `env`, its `setup` or your shell's start-up files" if pin.setting.isupper() else "the job"
        return f"Remove {pin.setting} from {where}, and rankwizard finds a working interface for each host."

    def _automatic_choice(self, index: int, pin: Pin) -> Remedy | None:
        job, label = self.job, "Let rankwizard choose the interface"
        if not pin.setting.isupper():
            return Remedy(label, job.with_host(index, interface=None, address=None))
        if pin.setting not in job.settings_for(job.hosts[index]).env:
            return None
        for scope, settings in ((None, job.settings), (index, job.hosts[index].settings)):
            job = job.with_settings(scope, env={k: v for k, v in settings.env.items() if k != pin.setting})
        return Remedy(label, job)

    def _judge_cut_off(self, cut_off: list[int]) -> Iterator[Finding]:
        failed: list[Dial] = []
        for index in cut_off:
            # Judge by the route that came closest to working.
            routes = self.book.allowed(index)
            if not routes:
                yield self._no_common_network([index], [])
                return
            best = min(routes, key=lambda route: len(self._failures(index, route)))
            failed += self._failures(index, best)
            if not self._failures(index, best) and not any(host.problem for host in self.survey.hosts):
                yield make_finding(
                    "not-checked",
                    f"The network test of {self.names[index]} did not finish",
                    evidence=["A host stopped answering us during the test."],
                    severity=Severity.ERROR,
                )
        filtered = [dial for dial in failed if self._shows_a_firewall(dial)]
        if filtered:
            yield self._ports_blocked(filtered)
        pairs = {frozenset((dial.source, dial.target)) for dial in filtered}
        if apart := [dial for dial in failed if frozenset((dial.source, dial.target)) not in pairs]:
            involved = [{dial.source, dial.target} for dial in apart]
            yield self._no_common_network(sorted(set.intersection(*involved) or set.union(*involved)), apart)

    def _shows_a_firewall(self, dial: Dial) -> bool:
        """A failed dial shows a firewall only if there is a path: a shared subnet, or a dial back that worked."""
        own = self.book.routes(dial.source)
        if dial.outcome in ("no-route", "wrong-host") or any(route.address == dial.address for route in own):
            return False
        route = next(route for route in self.book.routes(dial.target) if route.address == dial.address)
        return any(mine.ip.network == route.ip.network for mine in own) or any(
            back.source == dial.target and back.outcome == "ok"
            for mine in own
            for back in self.book.dials_to(dial.source, mine)
        )

    def _ports_blocked(self, dials: list[Dial]) -> Finding:
        sources, targets = {dial.source for dial in dials}, {dial.target for dial in dials}
        everywhere = set.intersection(*({dial.source, dial.target} for dial in dials))
        if len(everywhere) == 1 and len(targets) > 1:
            # One host is in every failure, and the others accept each other.
            at_fault = sorted(everywhere)
            title = f"A firewall blocks connections between {self._list(at_fault)} and the other hosts"
        else:
            at_fault = sorted(targets)
            verb = "does" if len(at_fault) == 1 else "do"
            title = f"{self._list(at_fault)} {verb} not accept connections from {self._list(sorted(sources))}"
        peers = [self.book.choice(index) for index in sorted(sources | targets) if [index] != at_fault]
        addresses = join_words([route.address for route in peers if route], most=16)
        return make_finding(
            "ports-blocked",
            title,
            hosts=[self.names[index] for index in at_fault],
            evidence=[self._describe(dial) for dial in dials[:_MOST_EVIDENCE]],
            fix=f"Ask an administrator to allow all TCP ports on {self._list(at_fault)} for {addresses}. "
            "In a cloud, look at the security group too. One open port is not enough: ranks use random ports.",
        )

    def _no_common_network(self, at_fault: list[int], dials: list[Dial]) -> Finding:
        if not dials:
            title = f"{self._list(at_fault)} has no network address that other hosts could use"
        elif len(at_fault) == 1:
            title = f"No network connects {self._list(at_fault)} to the other hosts"
        else:
            title = f"No network connects {self._list(at_fault)}"
        return make_finding(
            "no-common-network",
            title,
            hosts=[self.names[index] for index in at_fault],
            evidence=[
                *(self._describe(dial) for dial in dials[:_MOST_EVIDENCE]),
                *map(self._inventory, self.book.hosts[:_MOST_EVIDENCE]),
            ],
        )

    def _failures(self, index: int, route: Route) -> list[Dial]:
        return [dial for dial in self.book.dials_to(index, route) if dial.outcome != "ok"]

    def _describe(self, dial: Dial) -> str:
        source, target = self.names[dial.source], self.names[dial.target]
        return f"{source} to {target} at {dial.address}, on a random port: {_OUTCOMES[dial.outcome]}."

    def _inventory(self, index: int) -> str:
        routes = ", ".join(f"{route.interface.name} {route.ip}" for route in self.book.every_route(index))
        return f"{self.names[index]} has: {routes or 'no address'}."

    def _list(self, indexes: list[int]) -> str:
        return join_words([self.names[index] for index in indexes])
