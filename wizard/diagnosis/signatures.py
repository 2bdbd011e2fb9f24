"""The frameworks' own words for "another rank let me down", which mark a failure as a consequence."""

import re

_TIMED_OUT = re.compile(
    r"Timed out waiting \d+ms for \w+ operation"
    r"|Watchdog caught collective operation timeout"
    r"|Timed out after \d+ seconds waiting for clients"
    r"|wait timeout after \d+ms"
    r"|failed to pass monitoredBarrier"
    r"|DistStoreError.*[Tt]ime"
)
_PEER_CLOSED = re.compile(
    r"Connection closed by peer"
    r"|(?:gloo|c10d|NCCL|RuntimeError|Dist\w+Error|Rendezvous\w*Error).*(?:Connection reset by peer|Broken pipe)"
    r"|Failed to recv, got 0 bytes"
    r"|Connection was likely closed"
    r"|remote process exited"
    r"|ncclRemoteError"
    r"|connectFullMesh failed",
    re.IGNORECASE,
)


def is_timeout(text: str) -> bool:
    return bool(_TIMED_OUT.search(text))


def is_peer_closed(text: str) -> bool:
    return bool(_PEER_CLOSED.search(text))
