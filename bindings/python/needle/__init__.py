"""Point lookups on ordinary Parquet.

    import needle

    needle.build_index("lake/", "idx/", key_column="user_id")
    with needle.open("idx/") as index:
        rows = index.lookup("user_00000042", columns=["track_uri"])
        rows.num_rows, rows.to_pylist(), pyarrow.table(rows)

needle.spark builds indexes and looks keys up on Spark, and needle.shares builds under any other scheduler.
The API is what `__all__` lists, here and in those two. The other modules are private.
"""

from . import shares, spark
from ._calls import Report
from ._calls import text as _text
from ._ffi import lib as _lib
from ._jobs import Callbacks, JobOptions
from ._keys import Key
from .auth import Auth, Scope
from .build import build_index, compact, forget
from .commit import Commit
from .errors import (
    AlreadyExistsError,
    AuthError,
    BadRequestError,
    CancelledError,
    ConflictError,
    CorruptError,
    LimitError,
    NeedleError,
    NotFoundError,
    StaleFileError,
    StoreError,
    UnsupportedError,
)
from .follow import Follower
from .iceberg import IcebergStore, IcebergTable, index_iceberg
from .iceberg_rewrite import erase_iceberg, optimize_iceberg
from .index import Index, open
from .ingest import IngestOptions
from .kafka import Consumer, KafkaToken
from .lake import Lake, init_lake, open_lake
from .ownership import take_over_lake
from .parquet import inspect_parquet, read_parquet
from .query import File, LookupOptions, Query, Range, Step
from .rows import Rows, RowStream, write_rows
from .sql import SqlOptions, SqlParams, sql_run
from .store import Azure, Credentials, Service, Store, counters
from .tenant import Tenant
from .writer import Frame, OutputOptions, Page, ParquetWriter, WriteOptions, prepare, write_parquet

__version__: str = _text(_lib.needle_version())

__all__ = [
    "AlreadyExistsError",
    "Auth",
    "AuthError",
    "Azure",
    "BadRequestError",
    "Callbacks",
    "CancelledError",
    "Commit",
    "ConflictError",
    "Consumer",
    "CorruptError",
    "Credentials",
    "File",
    "Follower",
    "Frame",
    "IcebergStore",
    "IcebergTable",
    "Index",
    "IngestOptions",
    "JobOptions",
    "KafkaToken",
    "Key",
    "Lake",
    "LimitError",
    "LookupOptions",
    "NeedleError",
    "NotFoundError",
    "OutputOptions",
    "Page",
    "ParquetWriter",
    "Query",
    "Range",
    "Report",
    "RowStream",
    "Rows",
    "Scope",
    "Service",
    "SqlOptions",
    "SqlParams",
    "StaleFileError",
    "Step",
    "Store",
    "StoreError",
    "Tenant",
    "UnsupportedError",
    "WriteOptions",
    "build_index",
    "compact",
    "counters",
    "erase_iceberg",
    "forget",
    "index_iceberg",
    "init_lake",
    "inspect_parquet",
    "open",
    "open_lake",
    "optimize_iceberg",
    "prepare",
    "read_parquet",
    "shares",
    "spark",
    "sql_run",
    "take_over_lake",
    "write_parquet",
    "write_rows",
]
