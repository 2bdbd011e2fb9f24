"""Has every host dial every other on a random port, and check by a nonce that the right one answered."""

import asyncio
import contextlib
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from rankwizard.facts import Dial, Survey
from rankwizard.hosts.link import AgentError
from rankwizard.hosts.session import HostSession
from rankwizard.job.model import Job
from rankwizard.launchers.addresses import AddressBook

# Longer than the 3 s after which Linux gives up on a silent neighbour, so that it is not taken for a firewall.
_DIAL_SECONDS = 4


@dataclass(frozen=True)
class _Listener:
    port: int
    nonce: str


async def run_network_test(job: Job, survey: Survey, sessions: Sequence[HostSession]) -> tuple[Dial, ...]:
    """Tries each host's most likely address and its name's, and the others only if that finds no way."""
    book = AddressBook(job, survey)
    if len(book.hosts) < 2:
        return ()
    likely = {index: book.likely_addresses(index) for index in book.hosts}
    dials = await _dial_all(sessions, likely)
    if AddressBook(job, replace(survey, dials=dials)).all_proven():
        return dials
    others = {
        index: [route.address for route in book.routes(index) if route.address not in likely[index]]
        for index in book.hosts
    }
    return dials + await _dial_all(sessions, others)


async def _dial_all(sessions: Sequence[HostSession], addresses: Mapping[int, list[str]]) -> tuple[Dial, ...]:
    """A host that stops answering leaves its dials out. The check reports those as not tested."""
    listeners: dict[int, _Listener] = {}

    async def listen(index: int) -> None:
        nonce = secrets.token_hex(16)
        only_address = addresses[index][0] if len(addresses[index]) == 1 else None
        with contextlib.suppress(AgentError):
            port = await sessions[index].call(int, "listen", nonce=nonce, address=only_address)
            listeners[index] = _Listener(port, nonce)

    async def dial_from(source: int) -> list[Dial]:
        pairs = [(target, address) for target in listeners if target != source for address in addresses[target]]
        targets = [{"address": address, **vars(listeners[target])} for target, address in pairs]
        try:
            results = await sessions[source].call(
                list[dict[str, Any]], "dial", 180, targets=targets, timeout=_DIAL_SECONDS
            )
        except AgentError:
            return []
        return [
            msgspec.convert({"source": source, "target": target, "address": address, **result}, Dial)
            for (target, address), result in zip(pairs, results, strict=True)
        ]

    async def stop_listening(index: int) -> None:
        with contextlib.suppress(AgentError):
            await sessions[index].call(type(None), "stop_listening", 3, nonce=listeners[index].nonce)

    try:
        await asyncio.gather(*(listen(index) for index in addresses if addresses[index]))
        by_source = await asyncio.gather(*map(dial_from, addresses))
    finally:
        await asyncio.gather(*map(stop_listening, listeners))
    return tuple(dial for dials in by_source for dial in dials)
