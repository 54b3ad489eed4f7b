"""Iceberg tables written piece by piece, so that a test can make what no real writer would on demand.

pyarrow writes the Parquet, fastavro the manifests and pyroaring the bitmaps. Each commit is a Hadoop
table's next metadata file, and names the manifests of the last one plus its own.
"""

import io
import json
import struct
import uuid
import zlib
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pyroaring

FILE_PATH_ID, POS_ID = 2147483546, 2147483545
EXISTING, ADDED, DELETED = range(3)
FIRST_SNAPSHOT = 2**63 - 1001  # no double holds these ids
FIRST_MS = 1_700_000_000_000


def column(field_id, name, kind, **more):
    """A field of an Iceberg schema. Underscores in the names of `more` stand for dashes."""
    extra = {key.replace("_", "-"): value for key, value in more.items()}
    return {"id": field_id, "name": name, "type": kind, "required": False, **extra}


def partition_field(field_id, source_id, transform, avro_type="string"):
    """A field of a partition spec, with the type that manifests give its values."""
    names = {"field-id": field_id, "source-id": source_id, "name": f"p{field_id}"}
    return {**names, "transform": transform, "avro": avro_type}


def with_id(name, kind, field_id):
    return pa.field(name, kind, metadata={"PARQUET:field_id": str(field_id)})


def arrow(**columns):
    """A table from `name=(field id, values)`."""
    arrays = {name: pa.array(values) for name, (_, values) in columns.items()}
    fields = [with_id(name, arrays[name].type, field_id) for name, (field_id, _) in columns.items()]
    return pa.table(list(arrays.values()), pa.schema(fields))


def vector_blob(bitmap):
    body = b"\xd1\xd3\x39\x64" + bitmap
    return struct.pack(">I", len(body)) + body + struct.pack(">I", zlib.crc32(body))


def _record(name, fields):
    described = [{"name": n, "field-id": i, "type": t} for i, n, t in fields]
    return {"type": "record", "name": name, "fields": described}


def _bounds(name):
    return ["null", {"type": "array", "items": _record(name, [(1, "key", "int"), (2, "value", "bytes")])}]


def entry_schema(spec, version):
    partition = _record("r102", [(f["field-id"], f["name"], ["null", f["avro"]]) for f in spec])
    file = [
        (100, "file_path", "string"),
        (101, "file_format", "string"),
        (102, "partition", partition),
        (103, "record_count", "long"),
        (104, "file_size_in_bytes", "long"),
        (125, "lower_bounds", _bounds("lower")),
        (128, "upper_bounds", _bounds("upper")),
        (131, "key_metadata", ["null", "bytes"]),
    ]
    entry = [(0, "status", "int"), (1, "snapshot_id", ["null", "long"])]
    if version > 1:
        entry += [(3, "sequence_number", ["null", "long"]), (4, "file_sequence_number", ["null", "long"])]
        file += [
            (134, "content", "int"),
            (135, "equality_ids", ["null", {"type": "array", "items": "int"}]),
            (143, "referenced_data_file", ["null", "string"]),
            (144, "content_offset", ["null", "long"]),
            (145, "content_size_in_bytes", ["null", "long"]),
        ]
    return _record("manifest_entry", [*entry, (2, "data_file", _record("r2", file))])


def list_schema(version):
    fields = [
        (500, "manifest_path", "string"),
        (501, "manifest_length", "long"),
        (502, "partition_spec_id", "int"),
        (504, "added_files_count", ["null", "int"]),
        (505, "existing_files_count", ["null", "int"]),
        (519, "key_metadata", ["null", "bytes"]),
    ]
    if version > 1:
        fields += [(517, "content", "int"), (515, "sequence_number", "long")]
    return _record("manifest_file", fields)


class HandTable:
    """By default the columns are k (1, string) and v (2, long), without partitions.

    `prefix` goes before each path that metadata gives, as "s3://bucket" does.
    """

    def __init__(self, folder, columns=None, *, spec=(), version=2, codec="deflate", prefix=""):
        self.folder = Path(folder)
        self.version = version
        self.codec = codec
        self.prefix = prefix
        self.manifests = []
        self.metadata_version = 0
        self.specs = []
        self.metadata = {
            "format-version": version,
            "table-uuid": str(uuid.uuid4()),
            "location": f"{prefix}{self.folder}",
            "schemas": [],
            "partition-specs": [],
            "properties": {},
            "snapshots": [],
            "refs": {},
        }
        (self.folder / "metadata").mkdir(parents=True)
        self.set_schema(columns or [column(1, "k", "string"), column(2, "v", "long")])
        self.set_spec(spec)

    def set_schema(self, columns):
        number = self.metadata["current-schema-id"] = len(self.metadata["schemas"])
        self.metadata["schemas"].append({"type": "struct", "schema-id": number, "fields": columns})

    def set_spec(self, fields):
        """Files made from now on have this spec."""
        public = [{key: value for key, value in field.items() if key != "avro"} for field in fields]
        self.metadata["partition-specs"].append({"spec-id": len(self.specs), "fields": public})
        self.specs.append(list(fields))

    def _new_path(self, folder, suffix):
        path = self.folder / folder / f"{uuid.uuid4()}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def describe(self, path, rows, partition=(), **more):
        return {
            "content": 0,
            "file_path": f"{self.prefix}{path}",
            "file_format": "PARQUET",
            "partition": {f["name"]: value for f, value in zip(self.specs[-1], partition, strict=False)},
            "record_count": rows,
            "file_size_in_bytes": path.stat().st_size,
            "spec": len(self.specs) - 1,
            **more,
        }

    def parquet(self, table, *, folder="data", write=None, **more):
        """Writes a file, and describes it as a manifest does; `more` overrides that description."""
        path = self._new_path(folder, ".parquet")
        pq.write_table(table, path, **(write or {}))
        return self.describe(path, len(table), **more)

    def data(self, keys, values, **more):
        return self.parquet(arrow(k=(1, list(keys)), v=(2, list(values))), **more)

    def positions(self, *pairs, **more):
        """A position delete file, from pairs of a data file and its rows."""
        paths = [file["file_path"] for file, rows in pairs for _ in rows]
        rows = [row for _, rows in pairs for row in rows]
        return self.parquet(arrow(file_path=(FILE_PATH_ID, paths), pos=(POS_ID, rows)), content=1, **more)

    def equality(self, table, ids, **more):
        return self.parquet(table, content=2, equality_ids=ids, **more)

    def vectors(self, *pairs, runs=True):
        """One Puffin file, and a description for each pair of a data file and its rows."""
        path, body, blobs = self._new_path("data", ".puffin"), b"PFA1", []
        for _, rows in pairs:
            blob = vector_blob(pyroaring.BitMap64(rows, optimize=runs).serialize())
            blobs.append({"type": "deletion-vector-v1", "offset": len(body), "length": len(blob)})
            body += blob
        footer = json.dumps({"blobs": blobs}).encode()
        path.write_bytes(body + b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1")
        return [
            self.describe(
                path,
                len(set(rows)),
                file["partition"].values(),
                content=1,
                file_format="PUFFIN",
                referenced_data_file=file["file_path"],
                content_offset=blob["offset"],
                content_size_in_bytes=blob["length"],
            )
            for (file, rows), blob in zip(pairs, blobs, strict=True)
        ]

    def write_avro(self, schema, records, **options):
        path, out = self._new_path("metadata", ".avro"), io.BytesIO()
        fastavro.writer(out, schema, records, codec=self.codec, **options)
        path.write_bytes(out.getvalue())
        return path

    def _manifest(self, files, spec, content, sequence):
        entries = [
            {
                "status": file.get("status", ADDED),
                "sequence_number": file.get("sequence"),
                "file_sequence_number": sequence,
                "data_file": file,
            }
            for file in files
        ]
        schema = entry_schema(self.specs[spec], self.version)
        path = self.write_avro(schema, entries, metadata={"partition-spec-id": str(spec)})
        return {
            "manifest_path": f"{self.prefix}{path}",
            "manifest_length": path.stat().st_size,
            "partition_spec_id": spec,
            "content": content,
            "sequence_number": sequence,
            "added_files_count": sum(entry["status"] == ADDED for entry in entries),
            "existing_files_count": sum(entry["status"] == EXISTING for entry in entries),
        }

    def commit(self, *files, replace=False):
        """Adds files, or with `replace` keeps only these. A file may set `status` and `sequence`."""
        sequence = len(self.metadata["snapshots"]) + 1
        if replace:
            self.manifests = []
        kinds = {}
        for file in files:
            kinds.setdefault((file["spec"], int(file["content"] > 0)), []).append(file)
        self.manifests += [self._manifest(group, *kind, sequence) for kind, group in kinds.items()]
        totals = {
            f"total-{name}-files": str(
                sum(
                    m["added_files_count"] + m["existing_files_count"]
                    for m in self.manifests
                    if m["content"] == content
                )
            )
            for content, name in enumerate(["data", "delete"])
        }
        self.snapshot = {
            "snapshot-id": FIRST_SNAPSHOT + sequence,
            "sequence-number": sequence,
            "timestamp-ms": FIRST_MS + sequence,
            "manifest-list": self.prefix + str(self.write_avro(list_schema(self.version), self.manifests)),
            "summary": {"operation": "overwrite", **totals},
        }
        self.metadata["snapshots"].append(self.snapshot)
        self.move_to(self.snapshot["snapshot-id"])
        return self.snapshot["snapshot-id"]

    def move_to(self, snapshot_id):
        self.metadata["current-snapshot-id"] = snapshot_id
        self.metadata["refs"]["main"] = {"type": "branch", "snapshot-id": snapshot_id}
        self.save()

    def save(self):
        """Publishes `metadata` as it is, and returns its path."""
        self.metadata_version += 1
        self.metadata_path = self.folder / f"metadata/v{self.metadata_version}.metadata.json"
        self.metadata_path.write_text(json.dumps(self.metadata))
        (self.folder / "metadata/version-hint.text").write_text(str(self.metadata_version))
        return self.metadata_path
