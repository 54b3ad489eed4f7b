"""An index stores no password or signature of a URL, and lookups get them from the credentials file."""

import pyarrow as pa
import pytest

import needle
from support.buckets import b64
from support.remote_lake import day_table, parquet_bytes, rows_of
from support.web import Reply, WebServer, serve_bytes

KEY = "user7"
FILES = [parquet_bytes(day_table(day)) for day in range(2)]


class Private(WebServer):
    """Serves /d/0 and /d/1, also as /get?id=0 or /get?day=0, for a password or for a signed query."""

    secret = "hunter2"

    def answer(self, request):
        password = "Basic " + b64(f"me:{self.secret}".encode())
        if request.headers["Authorization"] != password and request.query.get("odd") != self.secret:
            return Reply(403)
        day = int(request.query.get("id") or request.query.get("day") or request.path[-1])
        return serve_bytes(request, FILES[day], {"ETag": f'"{day}"'})

    def url(self, form, day=""):
        return form.format(host=f"127.0.0.1:{self.port}", secret=self.secret, day=day)


@pytest.fixture
def server():
    with Private() as made:
        yield made


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("form", "line"),
    [
        ("http://me:{secret}@{host}/d/{day}", None),
        ("http://me:{secret}@{host}/d/{day}", "http://me:{secret}@{host}/"),
        ("http://{host}/d/{day}?odd={secret}&Expires=1", None),
        ("http://{host}/get?odd={secret}&id={day}", None),
        ("http://{host}/d/{day}?v=1&odd={secret}", "http://{host}/d/?odd={secret}"),
    ],
)
def test_a_private_lake(cli, server, tmp_path, form, line):
    index, file = tmp_path / "idx", tmp_path / "urls"
    env = {"NEEDLE_HTTP_CREDENTIALS_FILE": file}

    def write_file():
        lines = [server.url(line or form, day) for day in range(2)]
        file.write_text("\n".join(["# ours", "", *lines]), encoding="utf-8-sig", newline="\r\n")

    done = cli(
        "index", "--data", *(server.url(form, day) for day in range(2)), "--index", index, "--key-column", "k"
    )
    assert "NEEDLE_HTTP_CREDENTIALS_FILE" in done.stderr and "hunter2" not in done.stderr + done.stdout
    assert b"hunter2" not in stored_bytes(index)
    assert "NEEDLE_HTTP_CREDENTIALS_FILE" in cli.fails("query", KEY, "--index", index)
    write_file()
    assert cli.json("query", KEY, "--index", index, env=env)["rows"] == rows_of(KEY, range(2))
    cli("index", "--index", index, env=env)

    with needle.Index(index, store=needle.Store(http_credentials_file=file)) as opened:
        opened.lookup("user8")
        server.secret = "a-new-hunter2"
        write_file()
        assert pa.table(opened.lookup(KEY)).num_rows == len(rows_of(KEY, range(2)))
    assert b"hunter2" not in stored_bytes(index)


def test_files_that_only_an_unknown_parameter_tells_apart(cli, server, tmp_path):
    urls = [server.url("http://{host}/get?day={day}&odd={secret}", day) for day in range(2)]
    message = cli.fails("index", "--data", *urls, "--index", tmp_path / "idx", "--key-column", "k")
    assert "NEEDLE_HTTP_PUBLIC_PARAMETERS" in message and "hunter2" not in message
    store = needle.Store(http_public_parameters="month, day")
    needle.build_index(urls, tmp_path / "idx", key_column="k", store=store)
    with needle.Index(tmp_path / "idx", store=store) as index:
        assert pa.table(index.lookup(KEY)).num_rows == len(rows_of(KEY, range(2)))


def test_secrets_go_only_where_the_file_says(server, shell, tmp_path):
    file = tmp_path / "urls"
    forms = ["http://me:{secret}@{host}/d", "http://me:{secret}@{host}/e/", "https://me:{secret}@{host}/"]
    file.write_text("\n".join(server.url(form) for form in forms))
    store = shell(NEEDLE_HTTP_CREDENTIALS_FILE=file)
    with pytest.raises(Exception, match="denies access"):
        store.get(f"{server.endpoint}/d/0")
    assert not any(request.headers["Authorization"] for request in server.log)
    file.write_text(server.url("http://{host}/d/?odd={secret}"))
    store.prefix = ["starve"]
    assert store.get(f"{server.endpoint}/d/1") == FILES[1]
    file.write_text("\nhunter2")
    with pytest.raises(Exception, match=r"CREDENTIALS_FILE\): line 2 is not an http"):
        store.get(f"{server.endpoint}/d/0")
