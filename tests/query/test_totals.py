"""A lookup's totals are what the store sees, also for a managed table and for many keys."""

import random

import pyarrow as pa
import pytest

import needle

KEYS = [f"user{number}" for number in range(300)]


@pytest.fixture
def root(tmp_path, s3, monkeypatch):
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    rng = random.Random(1)
    needle.init_lake(tmp_path, f"{s3.uri}/lake")
    with needle.open_lake(tmp_path) as lake:
        lake.create_table("t", "k:utf8, at:int64, text:utf8", packing_key="k", time_column="at")
        for _ in range(3):
            texts = [rng.randbytes(100).hex() for _ in range(3000)]
            lake.ingest("t", pa.table({"k": KEYS * 10, "at": range(10**12, 10**12 + 3000), "text": texts}))
    return tmp_path


def sent_bytes(request):
    first, last = request.headers["Range"].removeprefix("bytes=").split("-")
    return int(last) + 1 - int(first)


@pytest.mark.parametrize("keys", [KEYS[:1], KEYS[::-7]])
def test_totals_of_a_managed_table_on_a_store(root, s3, keys):
    narrow = {"where": "text LIKE 'a%'", "order": "desc", "limit": 1, "goal": "fewest_bytes"}
    with needle.open_lake(root) as lake, needle.open_lake(root, cache_mb=0) as plain:
        for opened in (lake, plain):
            for number, options in enumerate([narrow, {}, {}, {"since": 10**12 + 1500, "limit": 2}]):
                if number == 2:
                    lake.ingest("t", pa.table({"k": keys, "at": [10**12] * len(keys)}))
                    lake.compact("t", final=True)
                s3.log.clear()
                report = opened.lookup_many(keys, table="t", report=True, **options).report
                seen = (len(s3.log), sum(sent_bytes(request) for request in s3.log))
                assert (report["totals"]["requests"], report["totals"]["bytes_ranged"]) == seen, options
                own = [result["totals"]["requests"] for result in report.get("results", [report])]
                assert sum(own) == len(s3.log)
