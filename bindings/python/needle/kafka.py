"""Exactly-once ingest from Kafka."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from ._calls import (
    CData,
    Handle,
    Location,
    Report,
    c_string,
    call,
    call_open,
    call_report,
    listed,
    megabytes,
    scaled,
    struct,
)
from ._ffi import ffi, lib
from ._jobs import Callbacks, Job
from ._resource import Resource, live
from .errors import bad_request
from .lake import Lake

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class KafkaToken:
    """A token for SASL OAUTHBEARER. Without `expires`, it lasts until a JWT's `exp`, or else ten minutes."""

    token: str = field(repr=False)
    expires: datetime | None = None
    extensions: Mapping[str, str] = field(default_factory=dict)


def _fill(out: CData, given: KafkaToken) -> None:
    extensions = ",".join(f"{name}={value}" for name, value in given.extensions.items())
    for name, value in [("token", given.token), ("extensions", extensions)]:
        if "\0" in value or len(c_string(value)) >= len(getattr(out, name)):
            raise bad_request(f"{name} is too long, or holds a NUL character")
        setattr(out, name, c_string(value))
    if given.expires is not None:
        out.expires_ms = int(given.expires.timestamp() * 1000)


@ffi.def_extern(error=1)  # type: ignore[untyped-decorator]
def kafka_token(context: CData, out: CData) -> int:
    try:
        given = ffi.from_handle(context)()
        _fill(out, KafkaToken(given) if isinstance(given, str) else given)
    except Exception:
        logging.getLogger("needle").exception("the function for Kafka's token failed")
        return 1
    return 0


class Consumer(Resource):
    """One worker that reads a topic's JSON events into a table. Several share the topic's partitions."""

    def __init__(
        self,
        lake: Lake,
        table: str,
        *,
        topic: str,
        brokers: str | Iterable[str] | None = None,
        properties: Mapping[str, object] | None = None,
        properties_file: Location | None = None,
        token: Callable[[], str | KafkaToken] | None = None,
        token_command: str | None = None,
        until_caught_up: bool = False,
        ignore_unknown: bool = False,
        epoch_unit: str | None = None,
        skip_lost: Mapping[int, int] | None = None,
        flush_mb: float | None = None,
        flush_seconds: float | None = None,
        timeout: float | None = None,
        memory_mb: float | None = None,
        threads: int | None = None,
    ) -> None:
        """Checks the settings, and connects to no broker yet.

        Args:
            lake: The lake of the table.
            table: A physical table. Events that do not fit go to "<table>_dead_letters".
            topic: The topic.
            brokers: "host:port", or several.
            properties: librdkafka's settings, such as those of TLS and SASL.
            properties_file: More of them, as lines of NAME=VALUE.
            token: Gives the token for SASL OAUTHBEARER, at the start and before each token expires.
            token_command: Or a shell command that prints it.
            until_caught_up: Makes run() return at the end of the topic.
            ignore_unknown: Leaves out members that the table lacks. stats() names them in `ignored`.
            epoch_unit: "s", "ms", "us" or "ns": what numbers for a time count since 1970.
            skip_lost: For a partition, the offset that Kafka no longer has and that it may skip.
            flush_mb: Commit after this much input. Default: 64.
            flush_seconds: Or once an event has waited this long. Default: 1.
            timeout: Fail if no broker answers for this many seconds. Default: 30.
            memory_mb: Work beyond this spills to disk. Default: 256.
            threads: Default: every core.
        """
        pairs = [f"{name}={value}" for name, value in (properties or {}).items()]
        self._lake = lake
        self._token = ffi.new_handle(token)
        self._options = struct(
            "needle_consumer_options",
            table=table,
            topic=topic,
            brokers=",".join(listed(brokers)) or None,
            properties_file=properties_file,
            properties=pairs,
            property_count=len(pairs),
            token=None if token is None else lib.kafka_token,
            token_context=self._token,
            token_command=token_command,
            skip_lost=",".join(f"{partition}:{offset}" for partition, offset in (skip_lost or {}).items()),
            flush_bytes=megabytes("flush_mb", flush_mb),
            flush_ms=scaled("flush_seconds", flush_seconds, 1000),
            timeout_ms=scaled("timeout", timeout, 1000),
            memory_bytes=megabytes("memory_mb", memory_mb),
            threads=threads,
            epoch_unit=epoch_unit,
            flags=lib.NEEDLE_CONSUMER_UNTIL_CAUGHT_UP * until_caught_up
            | lib.NEEDLE_CONSUMER_IGNORE_UNKNOWN * ignore_unknown,
        )
        super().__init__()

    def _open(self) -> Handle:
        return call_open(lib.needle_consumer_open, lib.needle_consumer_close, live(self._lake), self._options)

    def run(self, **callbacks: Unpack[Callbacks]) -> Report:
        """Consumes until it has caught up, if it was asked to, and returns stats().

        After any outcome it may be run again, and goes on from the last commit.

        Raises:
            CancelledError: The callback `cancelled` stopped it.
            NotFoundError: Until caught up: the topic is missing, or Kafka has lost a partition's offset.
        """
        job = Job(**callbacks)
        job.run(call, lib.needle_consumer_run, self._live(), job.hooks)
        return self.stats()

    def stats(self) -> Report:
        """`rows`, `dead_letters`, `commits`, `lag`, `partitions` and more. Any thread, also during run()."""
        return call_report(lib.needle_consumer_stats, self._live())
