"""`needle generate`, `demo` and `demo-full`."""

import json
import subprocess

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from support.written import FLAT_MODES, MODES

SMALL = ["--files", 2, "--rows", 3001, "--users", 500]


@pytest.mark.parametrize("mode", MODES)
def test_generate_writes_the_size_and_mode_asked_for(cli, tmp_path, mode):
    assert cli.json("generate", "--out", tmp_path / "lake", "--mode", mode, *SMALL)["rows"] == 6002
    files = sorted((tmp_path / "lake").glob("*/*.parquet"))
    assert [path.parent.name for path in files] == ["day=2024-01-01", "day=2024-01-02"]
    assert json.loads(pq.read_metadata(files[0]).metadata[b"needle.layout"])["mode"] == mode
    table = pq.read_table(tmp_path / "lake")
    assert (
        table.num_rows == 6002 if mode in FLAT_MODES else table.column_names == ["user_id", "events", "day"]
    )


def test_the_seed_decides_the_events(cli, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        cli("generate", "--out", tmp_path / name, "--seed", seed, *SMALL)
    assert pq.read_table(tmp_path / "a") == pq.read_table(tmp_path / "b") != pq.read_table(tmp_path / "c")


def test_interleaved_says_what_it_costs(cli, tmp_path):
    assert (
        "four times the input's space"
        in cli("generate", "--out", tmp_path / "x", "--mode", "interleaved", *SMALL).stdout
    )


def test_demo_needs_no_file_and_leaves_none(cli, tmp_path):
    text = cli("demo", "--key", "user_0042", cwd=tmp_path, env={"TMPDIR": tmp_path}).stdout
    assert text.count("user_0042") == 11 and "music:track:" in text and "The median of" in text
    assert list(tmp_path.iterdir()) == []


def test_demo_of_a_key_with_no_rows(cli):
    report = cli.json("demo", "--key", 'no"body', *SMALL)
    assert (report["key"], report["lookup"]["rows"]) == ('no"body', 0)
    assert report["median_lookup"]["rows"] > 0


def test_demo_full_measures_every_mode(cli, tmp_path):
    results = {
        r["mode"]: r for r in cli.json("demo-full", "--key", "user_0001", "--keep", tmp_path, *SMALL)["modes"]
    }
    assert list(results) == ["plain", *MODES]
    rows = pq.read_table(tmp_path / "plain/lake").filter(pc.field("user_id") == "user_0001").num_rows
    for mode, result in results.items():
        assert result["lookup"]["rows"] == (2 if mode in ("cogrouped", "blob") else rows)
        assert result["lake_bytes"] == sum(
            p.stat().st_size for p in (tmp_path / mode).glob("lake/*/*.parquet")
        )
    assert results["interleaved"]["lookup"]["requests"] == 2
    assert results["zstd-frames"]["lookup"]["bytes_ranged"] < results["plain"]["lookup"]["bytes_ranged"] / 4


def test_demo_full_prints_a_table(cli):
    lines = cli("demo-full", *SMALL).stdout.splitlines()
    [header] = [line for line in lines if line.startswith("mode ")]
    assert all(name in header for name in ("file size", "bytes read", "requests", "time"))
    assert [line.split()[0] for line in lines if line.endswith(" ms")] == ["plain", *MODES]


@pytest.mark.unsanitized
def test_ten_times_the_memory_budget(cli, tmp_path):
    """An event takes 87 bytes in memory, and all are sorted together."""
    command = cli.command("generate", "--out", tmp_path / "lake", "--rows", 4_000_000, "--files", 1, "--json")
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command, "--memory-mb", "32"], check=True, capture_output=True
    )
    assert json.loads(done.stdout)["spilled_bytes"] > 300e6
    assert int(done.stderr.split()[-1]) < 1.5 * 32 * 1024
