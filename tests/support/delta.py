"""Delta tables written by hand or by Spark, and an index that follows one through the command line."""

import json
import struct
import uuid
from collections import Counter
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
import pyroaring
import pytest

from support.iceberg import Follower
from support.iceberg_by_hand import vector_blob
from support.paths import TOOLS_DIR
from support.rows import plain
from support.spark import spark_session

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
TEXTS = pa.map_(pa.string(), pa.string())
VECTOR = pa.struct(
    {"storageType": pa.string(), "pathOrInlineDv": pa.string()}
    | {"offset": pa.int32(), "sizeInBytes": pa.int32(), "cardinality": pa.int64()}
)
FILE = pa.struct(
    {"path": pa.string(), "size": pa.int64(), "partitionValues": TEXTS, "deletionVector": VECTOR}
)
CHECKPOINT = pa.schema(
    {
        "add": FILE,
        "remove": FILE,
        "metaData": pa.struct(
            {"id": pa.string(), "schemaString": pa.string()}
            | {"partitionColumns": pa.list_(pa.string()), "configuration": TEXTS}
        ),
        "protocol": pa.struct({"minReaderVersion": pa.int32(), "readerFeatures": pa.list_(pa.string())}),
        "sidecar": pa.struct({"path": pa.string()}),
    }
)


class TableFollower(Follower):
    """Follows a table with `needle index`."""

    command = "index"

    def __init__(self, cli, root, table, **options):
        super().__init__(cli, root, ["--data", getattr(table, "folder", table)], **options)


def row_counts(table):
    return Counter(map(repr, zip(*map(plain, table.columns), strict=True)))


def z85(data):
    numbers = struct.iter_unpack(">I", data + bytes(-len(data) % 4))
    return "".join(Z85[number // 85**place % 85] for (number,) in numbers for place in range(4, -1, -1))


def field(name, kind, physical=None, number=None):
    mapping = {"delta.columnMapping.physicalName": physical, "delta.columnMapping.id": number}
    return {"name": name, "type": kind, "nullable": True, "metadata": mapping if physical else {}}


def protocol(*features):
    names = {"readerFeatures": list(features), "writerFeatures": list(features)}
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **names}}


def removal(action, **changes):
    return {"remove": action["add"] | changes}


def lines(actions):
    return "".join(json.dumps(action) + "\n" for action in actions)


class HandTable:
    """A table whose log is written action by action. It starts at version 0, with no files."""

    def __init__(self, folder, fields=None, partitions=(), mode=None):
        self.folder, self.log = Path(folder), Path(folder) / "_delta_log"
        self.log.mkdir(parents=True)
        self.id, self.version, self.partitions, self.mode = str(uuid.uuid4()), -1, list(partitions), mode
        self.fields = fields or [field("k", "string"), field("v", "long")]
        self.protocol = protocol("deletionVectors", *(["columnMapping"] if mode else []))
        self.commit(self.protocol, self.metadata())

    def metadata(self, fields=None):
        self.fields = fields or self.fields
        return {
            "metaData": {
                "id": self.id,
                "format": {"provider": "parquet", "options": {}},
                "schemaString": json.dumps({"type": "struct", "fields": self.fields}),
                "partitionColumns": self.partitions,
                "configuration": {"delta.columnMapping.mode": self.mode} if self.mode else {},
            }
        }

    def entry(self, version, suffix="json"):
        return self.log / f"{version:020}.{suffix}"

    def commit(self, *actions):
        self.version += 1
        self.entry(self.version).write_text(lines(actions))

    def describe(self, file, values=None):
        """The action that adds a file below the table's folder."""
        path = quote(str(file.relative_to(self.folder)), safe="/=+")
        fixed = {"modificationTime": 0, "dataChange": True}
        return {"add": {"path": path, "size": file.stat().st_size, "partitionValues": values or {}, **fixed}}

    def write(self, columns, name=None, values=None):
        """Writes a data file, and gives the action that adds it."""
        file = self.folder / (name or f"{uuid.uuid4()}.parquet")
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), file)
        return self.describe(file, values)

    def append(self, *values):
        """Commits a file with these values of v under the key "a"."""
        action = self.write({"k": ["a"] * len(values), "v": values})
        self.commit(action)
        return action

    def masked(self, action, rows, storage="u", prefix=""):
        """The action that adds a file again, with a vector. Its file is `self.vector_file`."""
        blob, name = vector_blob(pyroaring.BitMap64(rows).serialize()), uuid.uuid4()
        vector = {"storageType": storage, "sizeInBytes": len(blob) - 8, "cardinality": len(rows)}
        if storage == "i":
            vector["pathOrInlineDv"] = z85(blob[4:-4])
        else:
            self.vector_file = self.folder / prefix / f"deletion_vector_{name}.bin"
            self.vector_file.parent.mkdir(exist_ok=True)
            self.vector_file.write_bytes(b"\x01" + blob)
            text = prefix + z85(name.bytes) if storage == "u" else self.vector_file.as_uri()
            vector |= {"pathOrInlineDv": text, "offset": 1}
        return {"add": action["add"] | {"deletionVector": vector}}

    def checkpoint(self, kind, *files):
        """Writes a checkpoint of the newest version with these actions, and gives its files."""

        def parquet(path, actions):
            path.parent.mkdir(exist_ok=True)
            pq.write_table(pa.Table.from_pylist(actions, CHECKPOINT), path)
            return path

        def name(rest):
            return self.entry(self.version, f"checkpoint.{rest}")

        head = [self.protocol, self.metadata()]
        if kind == "classic":
            return [parquet(name("parquet"), [*files, *head])]
        if kind == "multi-part":
            parts = enumerate([head, files[:1], files[1:]], 1)
            return [parquet(name(f"{number:010}.{3:010}.parquet"), list(part)) for number, part in parts]
        sidecars = [
            parquet(self.log / "_sidecars" / f"{n} {self.version}.parquet", [f]) for n, f in enumerate(files)
        ]
        actions = [*({"sidecar": {"path": quote(file.name)}} for file in sidecars), *head]
        if kind == "v2-parquet":
            return [parquet(name(f"{uuid.uuid4()}.parquet"), actions), *sidecars]
        top = name(f"{uuid.uuid4()}.json")
        top.write_text(lines([{"checkpointMetadata": {"version": self.version}}, *actions]))
        return [top, *sidecars]

    def clean_up(self, last):
        """Removes the commits up to this version."""
        for version in range(last + 1):
            self.entry(version).unlink(missing_ok=True)


def delta_spark(folder):
    """A session with Delta Lake's connector, which tests/services/delta.sh installs."""
    jars = sorted((TOOLS_DIR / "delta" / "spark").glob("*.jar"))
    if not jars:
        pytest.fail("Delta Lake's jars are not installed: run tests/services/delta.sh")
    conf = {
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.retentionDurationCheck.enabled": "false",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",  # on tiny tables, compiling costs more than it saves
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    }
    return spark_session(folder, jars=jars, conf=conf)
