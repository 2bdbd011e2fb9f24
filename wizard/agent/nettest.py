"""The network test: listen on a random port, and dial the other hosts' listeners."""

from __future__ import annotations

import contextlib
import errno
import random
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import system

# Below Linux's range for outgoing connections, so that none of those takes the port before the job does.
_AUTOMATIC_PORTS = range(20000, 30000)

_listeners: dict[str, socket.socket] = {}


def open_listener(port: int) -> socket.socket:
    """On every address, IPv4 and IPv6, as torch's store listens."""
    if socket.has_dualstack_ipv6():
        return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=1024)
    return socket.create_server(("", port), backlog=1024)


def listen(nonce: str, address: str | None) -> int:
    """Tells the nonce to whoever connects, and reads nothing. Returns the port."""
    if address:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = socket.create_server((address, 0), family=family, backlog=1024)
    else:
        listener = open_listener(0)
    _listeners[nonce] = listener
    listener.settimeout(1)

    def answer() -> None:
        with listener:
            while nonce in _listeners:
                with contextlib.suppress(OSError), listener.accept()[0] as connection:
                    connection.sendall(nonce.encode())

    port: int = listener.getsockname()[1]
    threading.Thread(target=answer, daemon=True).start()
    return port


def stop_listening(nonce: str) -> None:
    with contextlib.suppress(KeyError, OSError):
        _listeners.pop(nonce).shutdown(socket.SHUT_RDWR)


def dial(targets: list[dict[str, Any]], timeout: float) -> list[dict[str, Any]]:
    with ThreadPoolExecutor(128) as pool:
        return list(pool.map(lambda target: _dial_one(timeout=timeout, **target), targets))


def _dial_one(address: str, port: int, nonce: str, timeout: float) -> dict[str, Any]:
    began = time.monotonic()
    try:
        with socket.create_connection((address, port), timeout) as connection:
            seconds = time.monotonic() - began
            with connection.makefile("rb") as stream:
                answer = stream.read(len(nonce))
        return {"outcome": "ok" if answer == nonce.encode() else "wrong-host", "seconds": seconds}
    except socket.timeout:
        outcome = "dropped"
    except (ConnectionRefusedError, ConnectionResetError):
        outcome = "refused"
    except OSError as error:
        # A firewall's "prohibited" has the errno of a silent neighbour, but comes at once.
        at_once = time.monotonic() - began < 0.9
        outcome = "rejected" if error.errno == errno.EHOSTUNREACH and at_once else "no-route"
    return {"outcome": outcome, "seconds": time.monotonic() - began}


def describe_port(port: int | None) -> dict[str, Any]:
    """Whether the given port is free, and who has it if not. With no port, finds a free one."""
    for number in [port] if port else random.sample(_AUTOMATIC_PORTS, 200):
        try:
            open_listener(number).close()
        except OSError as error:
            problem = error.errno
        else:
            return {"number": number, "free": True}
    pid = system.reader.listener(number)
    process = system.reader.process(pid) if pid else None
    return {
        "number": number,
        "free": False,
        "forbidden": problem == errno.EACCES,
        "holder": process and f"{process.name} (pid {process.pid}, user {system.owner(process)})",
    }
