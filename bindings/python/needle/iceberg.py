"""Indexing an Iceberg table, and following it from snapshot to snapshot."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from ._calls import Handle, Location, Owned, Report, call_open, struct
from ._ffi import lib
from ._jobs import JobOptions, run_job
from ._resource import live
from .build import Covering, EpochUnit, Names, index_spec
from .errors import bad_request
from .store import Store

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class IcebergTable:
    """Where a table is, and which of its snapshots is meant: by default, the current one.

    Attributes:
        location: The table's folder or URI, or one of its metadata files.
        catalog: "hadoop", "rest", "glue", "s3tables" or "nessie". Default: "rest" if there is a `rest_uri`.
        warehouse: A Hadoop warehouse's folder, or what a REST catalog calls its warehouse.
        namespace: Such as "db.sales", or its levels as a sequence.
        name: The table's name in that namespace.
        rest_uri: The REST catalog, without "/v1". Glue and S3 Tables have a default.
        token: A bearer token. Default: NEEDLE_ICEBERG_TOKEN.
        credential: OAuth 2 client credentials, as "id:secret". Default: NEEDLE_ICEBERG_CREDENTIAL.
        oauth_uri: The token endpoint. Default: the catalog's own.
        oauth_scope: Default: "catalog".
        oauth_audience, oauth_resource: Sent with the client credentials.
        headers: For each request to the catalog. Default: the lines of NEEDLE_ICEBERG_HEADERS.
        sigv4_service: Signs requests with the store's keys for S3, for this service.
        sigv4_region: Default: the region in the warehouse's ARN or in `rest_uri`, or else the store's.
    """

    location: Location | None = None
    _: KW_ONLY
    catalog: str | None = None
    warehouse: Location | None = None
    namespace: str | Sequence[str] | None = None
    name: str | None = None
    rest_uri: str | None = None
    token: str | None = field(default=None, repr=False)
    credential: str | None = field(default=None, repr=False)
    oauth_uri: str | None = None
    oauth_scope: str | None = None
    oauth_audience: str | None = None
    oauth_resource: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    sigv4_service: str | None = None
    sigv4_region: str | None = None
    branch: str | None = None
    tag: str | None = None
    snapshot_id: int | None = None

    def _options(self) -> Owned:
        for name in ("token", "credential"):
            if "\0" in (getattr(self, name) or ""):  # the general check would quote the secret
                raise bad_request(f"{name} holds a NUL character")
        headers = [f"{name}: {value}" for name, value in self.headers.items()]
        if "\0" in "".join(headers):
            raise bad_request("a header holds a NUL character")
        namespace = self.namespace
        if namespace is not None and not isinstance(namespace, str):
            namespace = "".join(f"{level}\x1f" for level in namespace)
        return struct(
            "needle_iceberg_table",
            catalog=self.catalog,
            location=self.location,
            warehouse=self.warehouse,
            table_namespace=namespace,
            table_name=self.name,
            rest_uri=self.rest_uri,
            token=self.token,
            credential=self.credential,
            oauth_uri=self.oauth_uri,
            oauth_scope=self.oauth_scope,
            oauth_audience=self.oauth_audience,
            oauth_resource=self.oauth_resource,
            headers=headers,
            header_count=len(headers),
            sigv4_service=self.sigv4_service,
            sigv4_region=self.sigv4_region,
            branch=self.branch,
            tag=self.tag,
            snapshot_id=None if self.snapshot_id is None else str(self.snapshot_id),
        )


def index_iceberg(
    table: IcebergTable | Location,
    index: Location,
    *,
    key_column: Names = None,
    time_column: str | None = None,
    covering: Covering = None,
    dimensions: Names = None,
    include: Names = None,
    whole_keys: bool = False,
    epoch_unit: EpochUnit = None,
    **options: Unpack[JobOptions],
) -> Report:
    """Creates an index of an Iceberg table, or brings it to the table's snapshot.

    It scans only new data files, and hides deleted rows. After any error the index is as it was. `table` may
    be just its location; the other arguments and the report are those of build_index(), and the report's
    `as_of` names the snapshot.

    Raises:
        BadRequestError: The index follows another table.
        UnsupportedError: The table holds something that cannot be read exactly.
        ConflictError: Another writer holds the index, or published first.
    """
    if isinstance(table, str | os.PathLike):
        table = IcebergTable(table)
    spec = index_spec(
        key_column, time_column, covering, dimensions, epoch_unit, include=include, whole_keys=whole_keys
    )
    return run_job(lib.needle_iceberg_index, index, table._options(), spec, options=options)


class IcebergStore(Store):
    """A store with the credentials that a REST catalog hands out for a table, renewed before they expire.

    Give it to needle.open() when the reader has no credentials of its own. Creating or unpickling one asks
    the catalog. `base` supplies whatever the catalog does not.
    """

    def __init__(self, table: IcebergTable, base: Store | None = None) -> None:
        self._table = table
        self._base = base
        super().__init__()

    def _open(self) -> Handle:
        lease = call_open(
            lib.needle_iceberg_lease_open,
            lib.needle_iceberg_lease_close,
            self._table._options(),
            live(self._base),
        )
        # The lease owns the store, and closes with the last reference to it.
        return Handle(lib.needle_iceberg_lease_store(lease.pointer), lambda store: None, lease)

    def __reduce__(self) -> tuple[Any, ...]:
        return IcebergStore, (self._table, self._base)
