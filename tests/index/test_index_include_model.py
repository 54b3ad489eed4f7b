"""Through random changes, an index with included columns answers exactly as one without them does."""

import random

import pyarrow as pa
import pytest

import needle
from support.iceberg_by_hand import HandTable, column, partition_field, with_id
from support.random_data import seeds

KEYS = [f"key-{number}" for number in range(12)]
STEPS = 25


class Twins:
    """Two indexes of the same files, of which the second includes columns."""

    def __init__(self, rng, folder, build):
        self.rng, self.build = rng, build
        self.plain, self.including = folder / "plain", folder / "including"
        self.settings = {"key_column": "k", "covering": rng.choice([None, None, "max(a)"])}

    def update(self, include=None):
        self.build(self.plain, **self.settings)
        self.build(self.including, **self.settings, include=include)

    def forget(self):
        key = self.rng.choice(KEYS)
        for root in (self.plain, self.including):
            needle.forget(root, [key])

    def compact(self):
        needle.compact(self.including)

    def options(self):
        rng = self.rng
        choices = {
            "order": rng.choice(["asc", "desc"]),
            "since": f"1970-01-01T00:00:00.{rng.randrange(20):03}Z",
            "limit": rng.randrange(1, 9),
            "offset": rng.randrange(4),
            "min_count": 2,
            "where": f"a < {rng.randrange(100)}",
        }
        return {name: value for name, value in choices.items() if rng.random() < 0.3}

    def compare(self):
        rng = self.rng
        with needle.open(self.plain) as plain, needle.open(self.including) as including:
            names = [field["name"] for field in plain.describe()["schema"]]
            listed = including.describe()["include"]
            kept = {"k", "timestamp", *listed}
            for _ in range(6):
                pool = rng.choice([names, [name for name in names if name in kept]])
                columns = rng.sample(pool, rng.randint(1, len(pool)))
                keys, options = rng.sample(KEYS, rng.choice([1, 1, 5, len(KEYS)])), self.options()
                expected = plain.lookup_many(keys, columns, **options)
                found = including.lookup_many(keys, columns, **options)
                assert pa.table(found).equals(pa.table(expected)), (keys, columns, options)
                joined = {**options, "until": [rng.randrange(30) for _ in keys * 2]}
                found, expected = (
                    index.lookup_many(keys * 2, columns, **joined) for index in (including, plain)
                )
                assert pa.table(found).equals(pa.table(expected)), (keys, columns, joined)
                ours, theirs = (
                    index.lookup(keys[0], columns, report=True, **options).report
                    for index in (including, plain)
                )
                assert ours["covering_values"] == theirs["covering_values"]
                assert (ours["truncated"], ours["next"]) == (theirs["truncated"], theirs["next"])
                assert including.covering(keys[0], **options) == plain.covering(keys[0], **options)
                if ours["next"]:
                    rest = {**options, "after": ours["next"], "offset": 0}
                    found, expected = (index.lookup(keys[0], columns, **rest) for index in (including, plain))
                    assert pa.table(found).equals(pa.table(expected)), (keys[0], columns, rest)
                if listed and kept.issuperset([*columns, "a" if "where" in options else "k"]):
                    assert ours["totals"]["files_touched"] == 0


def maybe(rng, value):
    return None if rng.random() < 0.2 else value


def random_rows(rng):
    count = rng.randrange(1, 60)
    keys = [maybe(rng, rng.choice(KEYS)) for _ in range(count)]
    if rng.random() < 0.3:
        keys.sort(key=str)
    times = [maybe(rng, rng.randrange(30)) for _ in range(count)]
    return count, pa.array(keys, pa.string()), pa.array(times, pa.timestamp("ms")).cast(pa.timestamp("us"))


def random_file(rng):
    count, keys, times = random_rows(rng)
    numbers = [maybe(rng, rng.randrange(100)) for _ in range(count)]
    optional = {
        rng.choice("bB"): pa.array([maybe(rng, f"text {n}") for n in numbers], pa.string()),
        "c": rng.choice([pa.nulls(count), pa.array([[n] * (i % 3) for i, n in enumerate(numbers)])]),
        "d": pa.array([{rng.choice("xy"): 1.5}] * count),
    }
    columns = [("k", keys), ("timestamp", times), ("a", pa.array(numbers, rng.choice(["int8", "int64"])))]
    columns += [item for item in optional.items() if rng.random() < 0.8]
    rng.shuffle(columns)
    return dict(columns)


@pytest.mark.parametrize("seed", seeds(4, 100))
def test_plain_files(lake, tmp_path, seed):
    rng = random.Random(seed)
    twins = Twins(rng, tmp_path, lambda root, **options: needle.build_index(lake.lake, root, **options))
    first = {"k": KEYS, "timestamp": pa.nulls(12, pa.timestamp("us")), "a": [1] * 12}
    lake.write("p=0/first.parquet", {**first, "b": ["b"] * 12, "c": [[1]] * 12, "d": [{"x": 0.5}] * 12})
    twins.update(["a", "b"] if seed % 4 else None)
    files = []
    for step in range(STEPS):
        action = rng.choice(["append"] * 4 + ["rewrite", "drop", "rename", "list", "forget", "compact"])
        action = "list" if step == 3 else action
        name = f"p={rng.randrange(3)}/{rng.randrange(1000)}-{step}.parquet"
        if action == "append":
            files.append(lake.write(name, random_file(rng), row_group_size=rng.choice([7, 1000])))
        elif action == "rewrite" and files:
            lake.write(rng.choice(files), random_file(rng))
        elif action == "drop" and files:
            files.pop(rng.randrange(len(files))).unlink()
        elif action == "rename" and files:
            files[0] = files[0].rename(files[0].with_name(f"renamed-{step}.parquet"))
        elif action in ("forget", "compact"):
            getattr(twins, action)()
        twins.update(rng.sample("abcdp", rng.randrange(6)) if action == "list" else None)
        twins.compare()


class EvolvingTable:
    """An Iceberg table whose columns, and the fields of whose struct, come and go."""

    def __init__(self, rng, folder):
        self.rng, self.files, self.snapshots = rng, [], []
        self.names = {5: "b", 6: "s"}  # of the columns that may be renamed or dropped
        self.fields = {7, 8}
        self.wide = False
        spec = [partition_field(1000, 4, "identity")]
        self.table = HandTable(folder, self.schema(), spec=spec)

    def schema(self):
        fields = [column(number, f"f{number}", "long") for number in sorted(self.fields)]
        kinds = {5: "string", 6: {"type": "struct", "fields": fields}}
        return [
            column(1, "k", "string"),
            column(2, "timestamp", "timestamp"),
            column(3, "a", "long" if self.wide else "int"),
            column(4, "p", "string"),
            *(column(number, name, kinds[number]) for number, name in self.names.items()),
        ]

    def commit(self, *files):
        self.snapshots.append((self.table.commit(*files), list(self.table.manifests), list(self.files)))

    def append(self):
        rng = self.rng
        count, keys, times = random_rows(rng)
        numbers = [maybe(rng, rng.randrange(100)) for _ in range(count)]
        kind = pa.struct([with_id(f"f{number}", pa.int64(), number) for number in sorted(self.fields)])
        structs = [maybe(rng, {field.name: rng.randrange(9) for field in kind}) for _ in range(count)]
        arrays = {1: keys, 2: times, 3: pa.array(numbers, "int64" if self.wide else "int32")}
        arrays |= {5: pa.array(map(str, numbers)), 6: pa.array(structs, kind)}
        present = [item for item in self.schema() if item["id"] != 4]
        schema = pa.schema([with_id(c["name"], arrays[c["id"]].type, c["id"]) for c in present])
        rows = pa.table([arrays[c["id"]] for c in present], schema=schema)
        self.files.append(self.table.parquet(rows, partition=[rng.choice("xy")]))
        self.commit(self.files[-1])

    def delete(self):
        file = self.rng.choice(self.files)
        rows = self.rng.sample(range(file["record_count"]), self.rng.randint(1, file["record_count"]))
        self.commit(self.table.positions((file, rows), partition=list(file["partition"].values())))

    def roll_back(self):
        snapshot, manifests, files = self.rng.choice(self.snapshots)
        self.table.manifests, self.files = list(manifests), list(files)
        self.table.move_to(snapshot)

    def evolve(self):
        number = self.rng.choice([3, 5, 6, 7, 8, 9])
        if number == 3:
            self.wide = True
        elif number > 6:
            self.fields = self.fields ^ {number} or {7}
        elif number in self.names and self.rng.random() < 0.5:
            del self.names[number]
        else:
            self.names[number] = f"column_{number}_{len(self.table.metadata['schemas'])}"
        self.table.set_schema(self.schema())
        self.table.save()


@pytest.mark.parametrize("seed", seeds(4, 100))
def test_an_iceberg_table(tmp_path, seed):
    rng = random.Random(seed)
    lake = EvolvingTable(rng, tmp_path / "table")
    twins = Twins(
        rng, tmp_path, lambda root, **options: needle.index_iceberg(lake.table.folder, root, **options)
    )
    lake.append()
    twins.update(["a", "b", "s", "p"])
    changes = [lake.append, lake.delete, lake.evolve] * 2 + [lake.roll_back, twins.compact, twins.forget]
    for _ in range(STEPS):
        rng.choice(changes)()
        names = [item["name"] for item in lake.schema()]
        twins.update(rng.sample(names, rng.randrange(len(names))) if rng.random() < 0.1 else None)
        twins.compare()


def test_a_field_that_returns_as_the_only_one_of_its_struct(tmp_path):
    rng = random.Random(1)
    lake = EvolvingTable(rng, tmp_path / "table")
    twins = Twins(
        rng, tmp_path, lambda root, **options: needle.index_iceberg(lake.table.folder, root, **options)
    )
    lake.append()
    for fields in ({7}, {8}, {9}, {7, 9}):
        lake.fields = fields
        lake.table.set_schema(lake.schema())
        lake.table.save()
        twins.update(["s"])
        twins.compact()
        found, expected = (
            needle.open(root).lookup_many(KEYS, ["s"]) for root in (twins.including, twins.plain)
        )
        assert found.to_pylist() == expected.to_pylist()


def test_compaction_removes_what_a_table_has_deleted_or_dropped(tmp_path):
    rng = random.Random(1)
    secrets = {name: rng.randbytes(32) for name in ["kept", "row", "column", "field"]}
    inner = [column(5, "x", "binary"), column(6, "y", "binary")]
    columns = [column(1, "k", "string"), column(2, "v", "binary"), column(3, "w", "binary")]
    table = HandTable(tmp_path / "table", [*columns, column(4, "s", {"type": "struct", "fields": inner})])
    kind = pa.struct([with_id("x", pa.binary(), 5), with_id("y", pa.binary(), 6)])
    fields = [with_id("k", pa.string(), 1), with_id("v", pa.binary(), 2), with_id("w", pa.binary(), 3)]
    values = [["a", "a"], [secrets["kept"], secrets["row"]], [secrets["column"], None]]
    schema = pa.schema([*fields, with_id("s", kind, 4)])
    file = table.parquet(pa.table([*values, [{"x": b"", "y": secrets["field"]}, None]], schema=schema))
    table.commit(file)
    root = tmp_path / "index"

    def set_fields(count):
        table.set_schema([*columns[:2], column(4, "s", {"type": "struct", "fields": inner[:count]})])
        table.save()

    def held():
        content = b"".join(path.read_bytes() for path in root.rglob("*") if path.is_file())
        return [name for name, secret in secrets.items() if secret in content]

    needle.index_iceberg(table.folder, root, key_column="k", include="v,w,s")
    changes = [
        lambda: table.commit(table.positions((file, [1]))),
        lambda: set_fields(2),
        lambda: set_fields(1),
    ]
    for name, change in zip(["row", "column", "field"], changes, strict=True):
        assert name in held()
        change()
        assert needle.index_iceberg(table.folder, root, include="v,w,s")["files_scanned"] == 0
        needle.compact(root)
        assert name not in held()
    assert held() == ["kept"]
    assert needle.open(root).lookup("a").to_pydict() == {
        "k": ["a"],
        "v": [secrets["kept"]],
        "s": [{"x": b""}],
    }
