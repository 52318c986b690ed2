"""Usage: isolate.py OUTER:INNER... -- COMMAND...

Runs the command in a new network namespace, and forwards these loopback ports into it. socat would need two hops, and
two processes for each connection.
"""

import ctypes
import os
import resource
import signal
import socket
import sys
from contextlib import suppress
from threading import Thread

CLONE_NEWNET = 0x40000000
PR_SET_PDEATHSIG = 1
LIBC = ctypes.CDLL(None)


def copy(source: socket.socket, target: socket.socket) -> None:
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def forward(client: socket.socket, port: int) -> None:
    with client, suppress(OSError), socket.socket() as server:
        server.connect(("127.0.0.1", port))
        requests = Thread(target=copy, args=(client, server))
        requests.start()
        copy(server, client)
        requests.join()


def serve(listener: socket.socket, port: int) -> None:
    while True:
        Thread(target=forward, args=(listener.accept()[0], port)).start()


def main() -> None:
    end = sys.argv.index("--")
    ports = [map(int, pair.split(":")) for pair in sys.argv[1:end]]
    # A socket stays in the namespace in which it was made.
    listeners = [(socket.create_server(("127.0.0.1", outer), backlog=256), inner) for outer, inner in ports]
    if LIBC.unshare(CLONE_NEWNET) != 0:
        sys.exit("a network namespace cannot be created")
    if os.fork():
        os.execvp(sys.argv[end + 1], sys.argv[end + 1 :])
    # Or the ports would stay taken after the command has ended.
    LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # Each connection takes two descriptors, and the usual soft limit is 1,024.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    threads = [Thread(target=serve, args=listener) for listener in listeners]
    for thread in threads:
        thread.start()
    threads[0].join()


if __name__ == "__main__":
    main()
