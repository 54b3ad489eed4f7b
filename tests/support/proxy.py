"""A loopback proxy in front of a real server: it adds delay and faults, and logs each request.

It passes bytes on unchanged, so signatures hold. A request's `wave` is one more than the latest wave that had
been answered when it arrived.
"""

import asyncio
import re
import threading
from dataclasses import dataclass

_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
SLOW_DOWN = b"HTTP/1.1 503 X\r\nContent-Length: 36\r\n\r\n<Error><Code>SlowDown</Code></Error>"


@dataclass
class Entry:
    head: bytes
    wave: int
    status: int = 0
    bytes: int = 0  # of the reply's body

    @property
    def method(self):
        return self.head.split(b" ", 1)[0].decode()

    @property
    def target(self):
        return self.head.split(b" ", 2)[1].decode()

    @property
    def header_lines(self):
        return self.head.decode().split("\r\n")[1:-2]

    @property
    def range(self):
        """The first byte and the one after the last, or None."""
        found = re.search(rb"\r\nrange: bytes=(\d+)-(\d+)", self.head, re.IGNORECASE)
        return found and (int(found[1]), int(found[2]) + 1)


async def _read_body(reader, head):
    if length := _LENGTH.search(head):
        return await reader.readexactly(int(length[1]))
    body = b""
    while b"transfer-encoding: chunked" in head.lower():
        line = await reader.readline()
        body += line + await reader.readexactly(int(line, 16) + 2)
        if int(line, 16) == 0:
            break
    return body


class Proxy:
    def __init__(self, port, delay=0.0):
        self.upstream = port
        self.delay = delay  # seconds added to each request, or a function that draws them
        self.quiet = 0.0  # hold replies until no request has come for this long
        self.fault = None  # (entry, reply bytes) -> other bytes, after which the connection closes; or None
        self.log = []
        self._answered_wave, self._last_arrival, self._idle = 0, 0.0, []

    def __enter__(self):
        started = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run(started)), daemon=True)
        self._thread.start()
        started.wait()
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def take_log(self):
        log, self.log, self._answered_wave = self.log, [], 0
        return log

    async def _run(self, started):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=4096)
        self.endpoint = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        started.set()
        await self._stop.wait()
        server.close()
        for _, writer in self._idle:
            writer.close()

    async def _forward(self, entry, body):
        while self._idle and self._idle[-1][0].at_eof():
            self._idle.pop()[1].close()
        link = self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self.upstream)
        reader, writer = link
        writer.write(entry.head + body)
        while (head := await reader.readuntil(b"\r\n\r\n"))[9:12] == b"100":
            pass
        entry.status = int(head[9:12])
        body = b"" if entry.method == "HEAD" else await _read_body(reader, head)
        entry.bytes = len(body)
        if b"connection: close" in head.lower():
            writer.close()
        else:
            self._idle.append(link)
        return head + body

    async def _exchange(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        entry = Entry(head, self._answered_wave + 1)
        self.log.append(entry)
        self._last_arrival = self._loop.time()
        if b"100-continue" in head:
            writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = await _read_body(reader, head)
        await asyncio.sleep(self.delay() if callable(self.delay) else self.delay)
        reply = await self._forward(entry, body)
        while (left := self._last_arrival + self.quiet - self._loop.time()) > 0:
            await asyncio.sleep(left)
        spoiled = self.fault(entry, reply) if self.fault else None
        self._answered_wave = max(self._answered_wave, entry.wave)
        writer.write(reply if spoiled is None else spoiled)
        return spoiled is None

    async def _serve(self, reader, writer):
        try:
            while await self._exchange(reader, writer):
                pass
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            pass
        finally:
            writer.close()
