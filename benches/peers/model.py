"""A chat-completions server on loopback that plays prepared responses and notes the times.

It reads HTTP itself, since `http.server` would add its header parsing to every gap.
"""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BufferedReader
from threading import Thread
from time import perf_counter

from workloads import response

TITLE = response([{"content": "A race"}], "stop")
REFUSAL = b"HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n"


@dataclass(frozen=True)
class Exchange:
    body: bytes
    received: float
    # Taken before sending, since the client may be running before `sendall` returns.
    answered: float


@contextmanager
def serving(responses: list[bytes]) -> Iterator[tuple[str, list[Exchange]]]:
    """Gives the base URL, and a list that grows with each request of the agent's loop."""
    exchanges: list[Exchange] = []
    script = iter(responses)

    def converse(client: socket.socket) -> None:
        with client, client.makefile("rb") as stream, suppress(ConnectionError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while body := _next_body(stream):
                received = perf_counter()
                # A request without tools asks for the session's title, beside the loop.
                if not json.loads(body).get("tools"):
                    client.sendall(TITLE)
                    continue
                exchanges.append(Exchange(body, received, perf_counter()))
                client.sendall(next(script, REFUSAL))

    def accept() -> None:
        with suppress(OSError):
            while True:
                Thread(target=converse, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        acceptor = Thread(target=accept, daemon=True)
        acceptor.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}", exchanges
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            acceptor.join()


def _next_body(stream: BufferedReader) -> bytes:
    """Empty once the client has hung up."""
    length, chunked = 0, False
    while header := stream.readline().rstrip().lower():
        if header.startswith(b"content-length:"):
            length = int(header.split(b":")[1])
        chunked |= header.startswith(b"transfer-encoding:")
    if not chunked:
        body = stream.read(length)
        return body if len(body) == length else b""
    pieces = []
    while length := int(stream.readline() or b"0", 16):
        pieces.append(stream.read(length))
        stream.readline()
    return b"".join(pieces) if stream.readline() else b""
