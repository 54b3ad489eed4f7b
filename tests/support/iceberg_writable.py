"""A table that is written by hand, and that Needle can commit to."""

import json

import fastavro
import pyarrow.parquet as pq

from support.iceberg_by_hand import ADDED, DELETED, HandTable


def records(path):
    with open(path, "rb") as file:
        return list(fastavro.reader(file))


class WritableTable(HandTable):
    """Has all that a writer needs, and reads whatever was committed last."""

    def write_avro(self, schema, items, **options):
        if schema["name"] == "manifest_file":
            more = {503: "added_snapshot_id", 516: "min_sequence_number"}
            fields = [{"name": name, "field-id": number, "type": "long"} for number, name in more.items()]
            schema = {**schema, "fields": schema["fields"] + fields}
            items = [
                {**m, "added_snapshot_id": 1, "min_sequence_number": m["sequence_number"]} for m in items
            ]
        return super().write_avro(schema, items, **options)

    def save(self):
        self.metadata |= {"last-sequence-number": len(self.metadata["snapshots"]), "last-updated-ms": 0}
        self.metadata |= {"next-row-id": 0, "default-spec-id": 0}
        return super().save()

    def newest(self):
        files = self.folder.glob("metadata/v*.metadata.json")
        return json.loads(max(files, key=lambda file: int(file.name[1:].split(".")[0])).read_text())

    def entries(self):
        manifests = records(self.newest()["snapshots"][-1]["manifest-list"])
        return [entry for manifest in manifests for entry in records(manifest["manifest_path"])]

    def live(self):
        return {e["data_file"]["file_path"]: e["data_file"] for e in self.entries() if e["status"] != DELETED}

    def added(self):
        return [entry["data_file"] for entry in self.entries() if entry["status"] == ADDED]

    def stored(self, name="v"):
        """A column of all live data files, whatever deletes there are."""
        files = [path for path, file in self.live().items() if file["content"] == 0]
        return sorted(value for path in files for value in pq.read_table(path)[name].to_pylist())

    def listing(self):
        return sorted(self.folder.rglob("*"))
