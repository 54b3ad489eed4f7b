"""The limits of docs/limits.md: what reaches one works, and what passes it is cheaply refused."""

import decimal
import gzip
import json
import resource
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support import handmade as h
from support.handmade import I64, INT32, Chunk, data_page, leaf
from support.iceberg_by_hand import HandTable, column
from support.paths import SOURCE_DIR
from support.sanitizers import SANITIZED
from support.tokens import key_pair

MIB = 1 << 20
PAGE = (SOURCE_DIR / "docs/limits.md").read_text()


class Capped:
    """Runs `needle` in a folder of its own. The kernel stops it at 512 MiB of data or 20 s of CPU time."""

    def __init__(self, cli, folder):
        self.cli, self.folder, self.memory = cli, folder, 512 * MIB

    def _cap(self):
        if not SANITIZED:
            resource.setrlimit(resource.RLIMIT_DATA, (self.memory, self.memory))
            resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    def __call__(self, *args, **options):
        return self.cli(*args, cwd=self.folder, preexec_fn=self._cap, timeout=600, **options).stdout

    def refuses(self, words, *args, **options):
        message = self.cli.fails(*args, cwd=self.folder, preexec_fn=self._cap, timeout=600, **options)
        assert words in message

    def file(self, name, data):
        (self.folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return name

    def sparse(self, name, size, ending=b""):
        with (self.folder / name).open("wb") as file:
            file.truncate(size)
            file.seek(size)
            file.write(ending)
        return name

    def table(self, columns, **spec):
        """The command that creates it."""
        self("init", "--lake", "lake")
        spec = {"name": "t", "columns": columns, "packing_key": "k", **spec}
        return (
            "table",
            "create",
            spec["name"],
            "--lake",
            "lake",
            "--file",
            self.file("spec", json.dumps(spec)),
        )

    def indexing(self, table, *options):
        """The command that indexes it."""
        pq.write_table(pa.table(table), self.folder / "data.parquet")
        self.indexes = getattr(self, "indexes", 0) + 1
        return "index", "--data", "data.parquet", "--index", f"index-{self.indexes}", "--threads", 2, *options


@pytest.fixture
def run(cli, tmp_path):
    return Capped(cli, tmp_path)


def stated(what, limit):
    """Ties a test to its row of the page."""

    def check(test):
        assert f"| {what} | {limit}" in PAGE, what
        return test

    return check


INGEST = ("ingest", "t", "--lake", "lake", "--threads", 2)
NUMBER = leaf("v", INT32)


def schema_only(elements):
    return h.with_footer(b"PAR1", h.encode({1: 1, 2: elements, 3: I64(0), 4: []}).data)


def one_page(page, column=NUMBER, rows=1, values=1, codec=h.UNCOMPRESSED):
    return h.parquet_file([column], [(rows, [Chunk([page], values, codec)])])


@stated("Footer", "256 MiB")
def test_footer(run):
    size = 256 * MIB + 1
    run.refuses("limit of 256 MiB", "cat", run.sparse("f", size + 4, struct.pack("<I", size) + b"PAR1"))


@stated("Fields in a schema", "1,048,576")
def test_fields(run):
    def file_of(count):
        items = h.encode({4: "schema", 5: count - 1}).data + h.encode(NUMBER[0]).data * (count - 1)
        return run.file("f", schema_only(h.Raw(9, b"\xfc" + h.varint(count) + items)))

    assert run("cat", file_of(20_001), "--format", "csv").count(",") == 19_999
    run.refuses("limit of 1048576", "cat", file_of((1 << 20) + 1))


@stated("Nesting of a schema", "100 levels")
def test_schema_depth(run):
    def file_of(depth):
        return run.file("f", schema_only([{3: h.REQUIRED, 4: "g", 5: 1}] * depth + NUMBER))

    run("cat", file_of(99))
    for depth in (101, 10_000):
        run.refuses("limit of 100 levels", "cat", file_of(depth))


def test_arrow_depth(tmp_path):
    kind = pa.int32()
    for _ in range(101):
        kind = pa.struct([("a", kind)])
    with pytest.raises(needle.LimitError, match="deeper than 100 levels"):
        needle.write_parquet(pa.table({"v": pa.nulls(1, kind)}), tmp_path / "f")


@stated("Page, stored or uncompressed", "512 MiB")
def test_page(run):
    page = data_page(1, bytes(4), more={2: 512 * MIB + 1})
    run.refuses("limit of 512 MiB", "cat", run.file("f", one_page(page, codec=h.ZSTD)))


@stated("List items in one column of one row", "2²⁶")
def test_list_items(run):
    count = (1 << 26) + 1
    levels = h.prefixed(h.repeated_run(0, 1, 1) + h.repeated_run(1, count - 1, 1))
    page = data_page(count, levels + h.prefixed(h.repeated_run(1, count, 2)))
    items = h.group("v", h.REPEATED, leaf("item", INT32, h.OPTIONAL))
    run.refuses("limit of 67108864 list items", "cat", run.file("f", one_page(page, items, values=count)))


@stated("Bytes in one column of one row", "1 GiB")
def test_row_bytes(run):
    levels = h.prefixed(h.repeated_run(0, 1, 1) + h.repeated_run(1, 1024, 1))
    page = data_page(1025, levels + h.prefixed(h.repeated_run(1, 1025, 2)))
    items = h.group("v", h.REPEATED, leaf("item", h.FIXED, h.OPTIONAL, more={2: MIB}))
    run.refuses("limit of 1024 MiB", "cat", run.file("f", one_page(page, items, values=1025)))


@stated("Bytes in one column of one row", "1 GiB; 384 MiB in a file that Needle writes")
@pytest.mark.long
@pytest.mark.unsanitized
def test_written_row_bytes(run):
    def command(size):
        pq.write_table(pa.table({"k": [1], "v": [bytes(size)]}), run.folder / "f.parquet", compression="zstd")
        return "prepare", "--data", "f.parquet", "--out", f"out-{size}", "--key-column", "k", "--threads", 1

    run.memory = 6144 * MIB
    run(*command(383 * MIB))
    run.refuses("too large to read back", *command(384 * MIB))


@stated("One key's row in the layouts `cogrouped` and `blob`", "about 256 MiB, or 2²⁴ events")
@pytest.mark.long
@pytest.mark.unsanitized
def test_events_of_one_key(run):
    ones = pa.repeat(pa.scalar(1, pa.int8()), (1 << 24) + (1 << 16))
    pq.write_table(pa.table({"k": ones, "v": ones}), run.folder / "f.parquet")
    run.memory = 2048 * MIB
    run("prepare", "--data", "f.parquet", "--out", "out", "--key-column", "k", "--mode", "cogrouped")
    lengths = pq.read_table(run.folder / "out")["events"].combine_chunks().value_lengths().to_pylist()
    assert len(lengths) == 2 and sum(lengths) == len(ones)


@stated("Rows in a file", "2⁴⁰")
def test_rows(run):
    run.refuses("limit of 2^40", "cat", run.file("f", one_page(data_page(1, bytes(4)), rows=(1 << 40) + 1)))


@stated("Digits of a decimal", "76")
def test_decimal_digits(run):
    def file_of(digits):
        return run.file(
            "f", schema_only(h.group("schema", None, leaf("v", h.BYTE_ARRAY, converted=5, more={8: digits})))
        )

    run("cat", file_of(76))
    run.refuses("limit of 76", "cat", file_of(77))
    run.refuses("38", *run.table("k:int32,v:decimal(39,0)"))
    run(*run.table("k:int32,v:decimal(38,0)"))


@stated("A key or a dimension's value", "1 MiB")
def test_indexed_key(run):
    run(*run.indexing({"k": ["k" * MIB]}, "--key-column", "k"))
    keys = run.file("keys", "k" * MIB)
    assert len(run("query", "--keys-file", keys, "--index", "index-1", "--format", "jsonl")) > MIB
    run.refuses("limit of 1048576", *run.indexing({"k": ["k" * (MIB + 1)]}, "--key-column", "k"))
    dimension = ("--key-column", "k", "--dimension", "d:sorted")
    run(*run.indexing({"k": [1], "d": ["d" * MIB]}, *dimension))
    run.refuses("limit of 1048576", *run.indexing({"k": [1], "d": ["d" * (MIB + 1)]}, *dimension))


@stated("Key columns", "16")
@stated("Dimensions", "64")
@stated("Covering aggregates", "64")
def test_indexed_columns(run):
    def command(keys, dimensions, aggregates):
        options = ["--key-column", ",".join(f"c{n}" for n in range(keys))]
        options += [f"--dimension=c{n}" for n in range(dimensions)]
        options += ["--covering", ",".join(f"sum(c{n})" for n in range(aggregates))]
        return run.indexing({f"c{n}": [n] for n in range(65)}, *options)

    run(*command(16, 64, 64))
    run.refuses("at most 16 key columns", *command(17, 1, 1))
    run.refuses("64 dimensions", *command(1, 65, 1))
    run.refuses("at most 64 covering", *command(1, 1, 65))


@stated("Paths that one [key expression](keys.md#expressions) reads", "32")
def test_paths_of_an_expression(run):
    def command(count):
        key = " + ".join(f"c{n}" for n in range(count)) + " AS total"
        return run.indexing({f"c{n}": [n] for n in range(33)}, "--key-column", key)

    run(*command(32))
    assert run("query", str(sum(range(32))), "--index", "index-1", "--format", "jsonl")
    run.refuses("limit of 32", *command(33))


@stated("A covering sum of integers or decimals", "128 bits")
def test_covering_sum(run):
    table = {"k": [1, 1], "v": [decimal.Decimal("9" * 38)] * 2}
    run.refuses("exceeds 128 bits", *run.indexing(table, "--key-column", "k", "--covering", "sum(v)"))


@stated("`registry.json`", "256 MiB")
@stated("`--keys-file`", "256 MiB")
def test_registry_and_keys_file(run):
    run(*run.indexing({"k": [1]}, "--key-column", "k"))
    run.memory = 1024 * MIB  # a keys file may be a pipe, so it is read up to its limit
    run.refuses(
        "limit of 256 MiB", "query", "--index", "index-1", "--keys-file", run.sparse("f", 256 * MIB + 1)
    )
    run.memory = 64 * MIB
    run.sparse("index-1/registry.json", 256 * MIB + 1)
    run.refuses("268435456 bytes allowed", "query", "1", "--index", "index-1")


@stated("Columns of a table, or fields of a struct", "10,000")
def test_table_columns(run):
    def columns(count):
        return ",".join(["k:int32", *(f"c{n}:int32" for n in range(1, count))])

    run.refuses("10000 columns", *run.table(columns(10_001)))
    run.refuses("10000 fields", *run.table(f"k:int32,s:struct<{columns(10_001)}>"))
    run(*run.table(columns(10_000)))
    run(*INGEST, input='{"k":1,"c9999":7}')
    assert run("query", "1", "--lake", "lake", "--table", "t", "--format", "csv").rstrip().endswith(",,7")


@stated("Nesting of a column's type", "32 levels")
def test_type_depth(run):
    def command(depth):
        return run.table("k:int32,v:" + "list<" * depth + "int32" + ">" * depth)

    for depth in (33, 100_000):
        run.refuses("limit of 32 levels", *command(depth))
    run(*command(32))
    row = '{"k":1,"v":' + "[" * 32 + "7" + "]" * 32 + "}\n"
    run(*INGEST, input=row)
    assert run("query", "1", "--lake", "lake", "--table", "t", "--format", "jsonl") == row


@stated("Columns of a sort key", "16")
@stated("A table's name", "128")
@stated("A spec given with `--file`", "4 MiB")
def test_table_spec(run):
    names = [f"c{n}" for n in range(17)]
    columns = ",".join(f"{name}:int32" for name in ["k", *names])
    run.refuses("up to 16 columns", *run.table(columns, sort_key=names))
    run.refuses("1 to 128", *run.table(columns, name="t" * 129))
    run.refuses("limit of 4 MiB", *run.table(columns + " " * 4 * MIB))
    run(*run.table(columns, name="t" * 128, sort_key=names[:16]))


@stated("Dimensions of a table", "63")
def test_dimensions_of_a_table(run):
    names = [f"c{n}" for n in range(64)]
    columns = ",".join(f"{name}:int32" for name in ["k", *names])
    run.refuses("at most 63 dimensions", *run.table(columns, dimensions=names))
    run(*run.table(columns, dimensions=names[:63]))
    run(*INGEST, input='{"k":1,"c62":7}\n')
    assert run("query", "7", "--lake", "lake", "--table", "t", "--dimension", "c62", "--format", "jsonl")


@stated("A cursor's name, or a commit's id", "512 bytes")
def test_cursor_name(run):
    run(*run.table("k:int32"))
    run("cursor", "set", "c" * 512, "--seq", 0, "--lake", "lake")
    run.refuses("1 to 512 bytes", "cursor", "set", "c" * 513, "--seq", 0, "--lake", "lake")
    with needle.open_lake(run.folder / "lake") as lake:
        lake.commit("t", pa.table({"k": [1]}), id="c" * 512)
        with pytest.raises(needle.BadRequestError, match="1 to 512 bytes"):
            lake.commit("t", pa.table({"k": [1]}), id="c" * 513)


@stated("A packing key or lookup key", "256 KiB")
def test_ingested_key(run):
    run(*run.table("k:utf8,u:utf8", lookup_key="u"))
    row = {"k": "k" * (256 << 10), "u": "u" * (256 << 10)}
    run(*INGEST, input=json.dumps(row))
    for name, longest in row.items():
        run.refuses("256 KiB", *INGEST, input=json.dumps(row | {name: longest + "x"}))


@stated("A JSON or CSV record", "64 MiB")
@stated("A CSV header", "1 MiB")
def test_record(run):
    run(*run.table("k:int32,v:utf8"))
    run(*INGEST, input='{"k":1,"v":"' + "v" * 8 * MIB + '"}\n')
    for start in ['{"k":1,"v":"', 'k,v\n1,"']:
        run.refuses("longer than 64 MiB", *INGEST, input=start + "v" * 64 * MIB)
    run.refuses("limit of 1 MiB", *INGEST, "--ignore-unknown", input="k" + ",x" * MIB + "\n1\n")


@stated("Lines of title above a CSV header", "20")
@stated("Names that an ingest reports as left out", "100, of 128 bytes each")
@stated("Bad rows in a report, as over HTTP", "16 MiB")
def test_what_an_ingest_leaves_out(run):
    run(*run.table("k:int32"))
    run(*INGEST, input="title\n" * 20 + "\nk\n1\n")
    run.refuses("names none", *INGEST, input="title\n" * 21 + "\nk\n1\n")
    many = "\n".join(json.dumps({"k": 1, f"{n}{'x' * 200}": 1}) for n in range(500))
    report = json.loads(run(*INGEST, "--ignore-unknown", "--json", input=many))
    assert (len(report["ignored"]), len(report["ignored"][0]), report["more_ignored"]) == (100, 128, True)
    with (
        needle.open_lake(run.folder / "lake") as lake,
        pytest.raises(needle.NeedleError, match="limit of 16 MiB"),
    ):
        lake.ingest("t", b"k\n" + b"x\n" * 300_000, bad_rows=True)


@stated("Nesting of a `json` value", "200 levels")
def test_json_depth(run):
    run(*run.table("k:int32,v:json"))
    run(*INGEST, input='{"k":1,"v":' + "[" * 200 + "]" * 200 + "}")
    for depth in (201, MIB):
        run.refuses("200 deep", *INGEST, input='{"k":1,"v":' + "[" * depth + "]" * depth + "}")


def test_a_number_costs_no_more_than_its_text(run):
    run(*run.table("k:int32,v:decimal(38,2)"))
    for number in ["1e999999999999", "9" * MIB, "1e-999999999999"]:
        run.refuses('column "v"', *INGEST, input='{"k":1,"v":' + number + "}")


def iceberg(table):
    return "iceberg-index", "--index", "index", "--key-column", "k", "--table", table.folder


@stated("Metadata, from a file or a catalog, or one Avro block, unpacked", "1 GiB")
@pytest.mark.long
@pytest.mark.unsanitized
def test_iceberg_metadata(run):
    table = HandTable(run.folder / "table")
    table.save().write_bytes(gzip.compress(b" " * MIB) * 1025)
    run.memory = 1200 * MIB
    run.refuses("more than 1 GiB", *iceberg(table))


@stated("Nesting of a table's schema", "100 levels")
def test_iceberg_depth(run):
    kind = "int"
    for n in range(101):
        kind = {"type": "list", "element-id": 10 + n, "element": kind, "element-required": False}
    table = HandTable(run.folder / "table", [column(1, "k", "string"), column(2, "v", kind)])
    table.save()
    run.refuses("more than 100 deep", *iceberg(table))


@stated("The Avro schema of a manifest", "10,000 types, 32 levels")
@pytest.mark.parametrize(("levels", "width"), [(33, 1), (20, 2)])
def test_avro_schema(run, levels, width):
    """Each level names the one below `width` times, so that a short text stands for a million types."""
    kind = {"type": "fixed", "name": "t0", "size": 1}
    for n in range(levels):
        fields = [{"name": f"f{i}", "type": f"t{n}" if i else kind} for i in range(width)]
        kind = {"type": "record", "name": f"t{n + 1}", "fields": fields}
    table = HandTable(run.folder / "table")
    table.commit(table.data("a", [1]))
    table.snapshot["manifest-list"] = str(table.write_avro(kind, []))
    table.save()
    run.refuses("limit of 10000 types or 32 levels", *iceberg(table))


def computed(run, expression):
    columns = [{"name": "k", "type": "int64"}, {"name": "v", "type": "int64", "alias": expression}]
    return run.table(columns)


@stated("An expression's text", "64 KiB")
@stated("Nesting of an expression", "200 levels")
@stated("Operations of an expression", "100,000")
def test_expression(run):
    run.refuses("limit of 65536 bytes", *computed(run, "k" + " " * 65536))
    for deep in ["(" * 30_000 + "k" + ")" * 30_000, "k" + " + k" * 201]:
        run.refuses("limit of 200 levels", *computed(run, deep))
    doubling = "k"
    for _ in range(40):
        doubling = f"CASE {doubling} WHEN 1 THEN 2 WHEN 2 THEN 1 END"
    run.refuses("limit of 100000 operations", *computed(run, doubling))


@pytest.mark.parametrize(
    "expression",
    [
        "CASE " + " ".join(f"WHEN k = {n} THEN {n}" for n in range(1000)) + " END",
        "CASE WHEN k IN (" + ", ".join(map(str, range(5000))) + ") THEN k END",
        "CASE WHEN " + " OR ".join(f"k = {n}" for n in range(1000)) + " THEN k END",
    ],
    ids=["branches", "list", "alternatives"],
)
def test_generated_expressions_fit(run, expression):
    run(*computed(run, expression))
    run(*INGEST, input='{"k":999}')
    assert run("query", "999", "--lake", "lake", "--table", "t", "--format", "jsonl") == '{"k":999,"v":999}\n'


def text_length(run, expression, values):
    """What the expression gives for each value of `s`."""
    columns = [{"name": "k", "type": "int64"}, {"name": "s", "type": "utf8"}]
    run(*run.table([*columns, {"name": "v", "type": "int64", "alias": f"TRY(length({expression}))"}]))
    run(*INGEST, input="\n".join(json.dumps({"k": 1, "s": value}) for value in values))
    found = run("query", "1", "--lake", "lake", "--table", "t", "--columns", "v", "--format", "jsonl")
    return [json.loads(line)["v"] for line in found.splitlines()]


@stated("Nesting of the JSON that an expression reads", "200 levels; deeper fails the row")
def test_expression_json_depth(run):
    values = ['["ab",' + "[" * (depth - 1) + "]" * depth for depth in (200, 201, MIB)]
    assert text_length(run, "json_extract_string(s, 0)", values) == [2, None, None]


@stated("Text that an expression makes for one row", "256 MiB; more fails the row")
def test_expression_text(run):
    values = ["a" * 1024, "a" * (256 << 10) + "a", "a" * MIB]
    assert text_length(run, f"concat({', '.join(['s'] * 1024)})", values) == [MIB, None, None]


@stated("Columns that a view groups by", "16")
def test_view_groups(run):
    def command(count):
        view = {"name": "v", "source": "t", "group_by": [f"c{n}" for n in range(1, count)]}
        return "table", "create", "--lake", "lake", "--file", run.file("view", json.dumps(view))

    run(*run.table(",".join(["k:int32", *(f"c{n}:int32" for n in range(1, 17))])))
    run.refuses("limit of 16 columns", *command(17))
    run(*command(16))


@stated("Nesting of expressions", "1,000 levels")
@pytest.mark.parametrize("start", ["abs(", "* FROM (SELECT "])
def test_statement_nesting(run, start):
    def command(n):
        return "sql", "--lake", "lake", "--sql", "SELECT " + start * n + "1" + ")" * n

    run("init", "--lake", "lake")
    run(*command(100))
    run.refuses("depth", *command(1001))


@stated("Keys in one `lookup()`", "1,000,000")
def test_lookup_keys(run):
    run(*run.table("k:int32"))
    run.refuses("at most 1000000 keys", "sql", "--lake", "lake", "--sql", "FROM lookup('t', range(1000001))")


@stated("Time, past which the error is `timeout`", "30 s, or `--timeout-ms`")
@stated("The engine's memory", "1 GiB, or `--memory-mb`")
@stated("The result, as Arrow buffers", "256 MiB, or `--result-mb`")
@pytest.mark.parametrize(
    ("option", "select", "words"),
    [
        (("--timeout-ms", 50), "count(*)", "[timeout]"),
        (("--memory-mb", 8), "count(DISTINCT range)", "limit of memory"),
        (("--result-mb", 8), "range", "8388608 bytes; ask"),
        (("--memory-mb", 16), "repeat('x', 1000000000)", "limit of memory"),
    ],
)
def test_runaway_query(run, option, select, words):
    run("init", "--lake", "lake")
    run.memory = 128 * MIB
    run.refuses(words, "sql", "--lake", "lake", *option, "--sql", f"SELECT {select} FROM range({10**15})")


@stated("Public keys that verify tokens, in one file or JWKS", "64")
def test_public_keys():
    key = key_pair("ES256")[1]
    needle.Auth(public_keys=key * 64)
    with pytest.raises(needle.BadRequestError, match="more than 64"):
        needle.Auth(public_keys=key * 65)


@stated("A statement", "4 MiB")
@stated("A bearer token", "16 KiB")
def test_requests(run, serve):
    run(*run.table("k:int32"))
    daemon = serve("--lake", run.folder / "lake", "--token", "t", "--max-body-bytes", 8 * MIB)
    if not SANITIZED:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (run.memory, run.memory))
        resource.prlimit(daemon.process.pid, resource.RLIMIT_CPU, (20, 20))
    assert daemon.sql("SELECT 1".ljust(4 * MIB), token="t").json()["row_count"] == 1
    assert "4194304" in daemon.sql("SELECT 1".ljust(4 * MIB + 1), token="t").refusal(413, "limit_exceeded")
    assert "too long" in daemon.query(key=1, table="t", token="t" * 16385).refusal(401, "unauthenticated")
    assert "keys" in daemon.post(table="t", keys=[1] * 10_001, token="t").refusal(413, "limit_exceeded")
    daemon.request("POST", "/v1/query", b"[" * MIB, token="t").refusal(400, "bad_request")
    for path in ["/v1/query", "/api/query", "/api/ingest?table=t"]:
        head = [
            f"POST {path} HTTP/1.1",
            "Host: localhost",
            "Authorization: Bearer t",
            f"Content-Length: {1 << 40}",
        ]
        daemon.raw("\r\n".join([*head, "", ""]).encode()).refusal(413, "limit_exceeded")
    assert daemon.query(key=1, table="t", token="t").json()["rows"] == []
