"""Listen, print the links, and serve until interrupted."""

import ipaddress
import socket
from pathlib import Path

import uvicorn

from radcore import InputError
from readerstudy.server import links, make_app
from readerstudy.sitting import open_sitting


def serve(folder: Path, host: str = "127.0.0.1", port: int = 8000, url: str | None = None) -> None:
    """`url` is the address under which readers reach the server, where that is another, such as a proxy's."""
    with open_sitting(folder) as sitting, _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        readers, organiser = links(sitting, url or base_url(address, port))
        width = max(map(len, [*readers, "progress"]))
        lines = [f"{sitting.study.design.title}: send each reader their own link, and nobody else's."]
        for reader, link in readers.items():
            lines.append(f"  {reader:{width}}  {link}  ({len(sitting.enrolment.plan[reader])} cases)")
        lines += ["For the organiser alone:", f"  {'progress':{width}}  {organiser}"]
        if not ipaddress.ip_address(address).is_loopback:
            lines.append("Warning: links and images cross the network unencrypted, unless a proxy adds HTTPS.")
        print(*lines, "Ctrl+C stops the server. The links stay the same when it starts again.", sep="\n", flush=True)
        # No access log, since every path holds a secret.
        config = uvicorn.Config(
            make_app(sitting), log_level="warning", access_log=False, timeout_keep_alive=75, timeout_graceful_shutdown=5
        )
        uvicorn.Server(config).run([listener])


def base_url(address: str, port: int) -> str:
    """Where a server that listens on this address is found."""
    parsed = ipaddress.ip_address(address)
    host = socket.gethostname() if parsed.is_unspecified else f"[{address}]" if parsed.version == 6 else address
    return f"http://{host}:{port}"


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small reply waits 40 ms
    return listener
