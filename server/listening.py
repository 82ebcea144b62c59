"""The coordinator's sockets: its address, its ports, and room for a crowd."""

import os
import resource
import socket
from collections.abc import Callable
from typing import TypeVar

import structlog
import zmq

from cladon.protocol import limits
from cladon.protocol.errors import InputError

log = structlog.get_logger()

Bound = TypeVar("Bound")


def allow_many_sockets() -> None:
    """The usual soft limit of 1,024 open files is below the limit on workers."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * (limits.WORKERS + limits.STREAMS)
    if 0 <= soft < wanted:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard)
        )


def resolve(host: str) -> tuple[socket.AddressFamily, str]:
    try:
        family, *_, address = min(socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise InputError(f'--host "{host}" is no address or name of this machine.') from None
    return family, str(address[0])


def listen(family: socket.AddressFamily, address: str, port: int) -> socket.socket:
    """The address "::" takes IPv4 connections too, as it does on the workers' ZeroMQ socket."""
    both = address == "::" and socket.has_dualstack_ipv6()
    return socket.create_server((address, port), family=family, dualstack_ipv6=both)


def bind_port(bind: Callable[[int], Bound], option: str, asked: int | None, last: int) -> Bound:
    try:
        return bind(last if asked is None else asked)
    except (OSError, zmq.ZMQError) as error:
        why = os.strerror(error.errno or 0)
        if asked is None and last:
            log.warning("the last port is unavailable, so taking another", port=last, why=why)
            return bind_port(bind, option, 0, last)
        raise InputError(f"Can't listen there: {why}. Check --host and {option}.") from None
