"""Ingest from a real broker. It is one file, so that the broker starts once."""

import contextlib
import json
import random
import signal
import threading
import time

import duckdb
import jwt
import pytest

import needle
from support.daemon import Daemon, eventually
from support.kafka import PASSWORD, QUICK_GROUP
from support.proxy import SLOW_DOWN, Proxy

pytestmark = [pytest.mark.services, pytest.mark.java]

COLUMNS = "tenant:utf8,n:int64,at:timestamp_ms"
DAY = 86_400_000
DENIED = b"HTTP/1.1 403 X\r\nContent-Length: 40\r\n\r\n<Error><Code>AccessDenied</Code></Error>"


def events(numbers, days=1):
    return ({"tenant": f"t{n % 97}", "n": n, "at": (20_000 + n % days) * DAY + n % 1000} for n in numbers)


@pytest.fixture
def lake(tmp_path):
    needle.init_lake(tmp_path / "lake")
    with needle.open_lake(tmp_path / "lake") as opened:
        opened.create_table("events", COLUMNS, packing_key="tenant", time_column="at")
        yield opened


def rows(lake, table="events", columns="n"):
    """What DuckDB finds in the live parts."""
    paths = [part["path"] for part in lake.parts(table)["parts"]]
    query = (
        f"SELECT {columns} FROM read_parquet(?, union_by_name = true, hive_partitioning = false) ORDER BY 1"
    )
    return duckdb.execute(query, [paths]).fetchall() if paths else []


def numbers(lake):
    return [n for (n,) in rows(lake)]


def consumer(kafka, lake, topic, properties=None, **options):
    options = {"brokers": kafka.address, "flush_seconds": 0.02, **options}
    properties = {**QUICK_GROUP, **(properties or {})}
    return needle.Consumer(lake, "events", topic=topic, properties=properties, **options)


def catch_up(kafka, lake, topic, **options):
    return consumer(kafka, lake, topic, until_caught_up=True, **options).run()


@contextlib.contextmanager
def running(worker):
    """Runs a consumer on a thread, and gives the list of what it logs."""
    stop, log, outcome = threading.Event(), [], []

    def work():
        try:
            worker.run(cancelled=stop.is_set, log=lambda _, message: log.append(message))
        except needle.NeedleError as error:
            outcome.append(error)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield log
    finally:
        stop.set()
        thread.join()
    assert [type(error) for error in outcome] == [needle.CancelledError], outcome


def transact(producer, kafka, topic, batch, commit, partition=0):
    producer.begin_transaction()
    kafka.send(topic, batch, partition, producer)
    (producer.commit_transaction if commit else producer.abort_transaction)()


def test_the_command_resumes_from_the_catalog_and_leaves_the_group_no_offsets(kafka, lake, cli, tmp_path):
    from confluent_kafka import ConsumerGroupTopicPartitions as Offsets
    from confluent_kafka import TopicPartition

    topic = kafka.topic(3)
    command = ["consume", "events", "--lake", tmp_path / "lake", "--topic", topic, "--until-caught-up"]
    command += ["--brokers", kafka.address, "--property", f"group.id={topic}"]
    kafka.send(topic, events(range(300)), lambda number: number % 3)
    done = cli(*command, "--json")
    report = json.loads(done.stdout)
    assert (report["rows"], report["lag"], done.stderr) == (300, 0, "")
    assert [part["offset"] for part in report["partitions"]] == [100] * 3
    stored = kafka.admin.list_consumer_group_offsets([Offsets(topic)])[topic].result()
    assert stored.topic_partitions == []

    wrong = Offsets(topic, [TopicPartition(topic, 0, 5), TopicPartition(topic, 1, 101)])
    kafka.admin.alter_consumer_group_offsets([wrong])[topic].result()
    kafka.send(topic, events(range(300, 310)), 1)
    assert cli.json(*command)["rows"] == 10
    assert cli.json(*command)["commits"] == 0
    assert numbers(lake) == list(range(310))
    assert lake.lookup("t5", table="events").num_rows == 4


def test_erasure_takes_the_dead_letters_that_name_the_key(kafka, lake):
    topic = kafka.topic()
    kafka.send(
        topic, [{"tenant": "gone", "n": "x"}, {"tenant": "kept", "n": "x"}, b"{gone", {"tenant": "gone"}]
    )
    assert catch_up(kafka, lake, topic, flush_seconds=60)["dead_letters"] == 3
    receipt = lake.erase("events", key="gone")
    assert receipt["dead_letters_expire_at"] > receipt["hidden_at"]
    lake.compact("events")
    assert lake.gc(grace=0)["erasures_destroyed"] == 1
    assert rows(lake, "events_dead_letters", '"offset"') == [(1,), (2,)]
    assert rows(lake) == []


def test_bad_events_are_dead_letters_of_the_same_commit(kafka, lake):
    topic = kafka.topic()
    bad = [
        b"{not json",
        None,
        b"",
        b"\xff\x00",
        b'{"tenant":"a","n":"x"}',
        b'{"n":1}',
        b'{"tenant":"a","z":1}',
    ]
    kafka.send(topic, [*events([2**63 - 1]), *bad, *events([1])])
    report = catch_up(kafka, lake, topic, flush_seconds=60)
    assert (report["rows"], report["dead_letters"], report["commits"]) == (2, len(bad), 1)
    assert numbers(lake) == [1, 2**63 - 1]
    letters = rows(lake, "events_dead_letters", '"offset", event, source, reason')
    assert [letter[:3] for letter in letters] == [(i + 1, event or b"", topic) for i, event in enumerate(bad)]
    assert "tombstone" in letters[1][3] and '"z"' in letters[6][3]
    parts = lake.parts("events")["parts"] + lake.parts("events_dead_letters")["parts"]
    assert len({part["added_seq"] for part in parts}) == 1

    other = kafka.topic()
    kafka.send(other, [{"tenant": "a", "n": 7, "z": 1}])
    assert catch_up(kafka, lake, other, ignore_unknown=True)["rows"] == 1


def test_computed_keys_and_their_dead_letters(kafka, lake):
    lake.drop_table("events")
    columns = "tenant:utf8 materialized lower(who), who:utf8, given:int64, n:int64 default given * 2"
    lake.create_table("events", columns, packing_key="tenant")
    topic = kafka.topic()
    kafka.send(
        topic, [{"who": "A", "given": 2}, {"given": 3}, {"given": "x", "who": "B"}, {"who": "b", "n": 1}]
    )
    catch_up(kafka, lake, topic)
    assert rows(lake, columns="tenant, n") == [("a", 4), ("b", 1)]
    letters = rows(lake, "events_dead_letters", '"offset", has_packing_key, packing_key')
    assert letters == [(1, False, ""), (2, True, "b")]


def test_an_overlong_key_does_not_block_its_partition(kafka, lake):
    topic, long = kafka.topic(), "x" * 1_100_000
    producer = kafka.producer(**{"compression.type": "gzip", "message.max.bytes": 4 << 20})
    kafka.send(topic, [{"tenant": long}, {"tenant": long, "n": "x"}, *events([1])], producer=producer)
    catch_up(kafka, lake, topic)
    assert numbers(lake) == [1]
    assert rows(lake, "events_dead_letters", '"offset", has_packing_key') == [(0, False), (1, False)]


def test_an_event_that_fails_halfway_leaves_nothing_in_its_neighbours(kafka, lake):
    rng, topic = random.Random(7), kafka.topic()
    lake.alter_table("events", add_columns="ok:bool,s:utf8,l:list<struct<b:bool,t:list<utf8>>>")

    def maybe(value):
        return value if rng.random() < 0.8 else None

    def item():
        return maybe({"b": maybe(rng.random() < 0.5), "t": maybe([maybe("é" * i) for i in range(3)])})

    sent, good = [], []
    for n in range(3000):
        items = maybe([item() for _ in range(rng.randrange(3))])
        row = {"n": n, "tenant": "a", "ok": maybe(n % 3 == 0), "s": maybe(str(n)), "l": items}
        text = json.dumps(dict(rng.sample(list(row.items()), len(row))), ensure_ascii=False).encode()
        whole = rng.random() < 0.5
        sent.append(text if whole else text[: rng.randrange(len(text))])
        good += [tuple(row.values())] * whole
    kafka.send(topic, sent)
    assert catch_up(kafka, lake, topic)["dead_letters"] == len(sent) - len(good)
    assert rows(lake, columns="n, tenant, ok, s, l") == good
    assert all(reason for (reason,) in rows(lake, "events_dead_letters", "reason"))


def test_transactions_leave_gaps_and_an_open_one_is_the_end(kafka, lake):
    topic, producer = kafka.topic(), kafka.producer(transactional=True)
    transact(producer, kafka, topic, events([0, 1]), commit=True)
    transact(producer, kafka, topic, events([100, 101]), commit=False)
    producer.begin_transaction()
    kafka.send(topic, events([2]), 0, producer)
    assert catch_up(kafka, lake, topic)["partitions"][0]["offset"] == 6
    assert numbers(lake) == [0, 1]

    producer.commit_transaction()
    eventually(lambda: catch_up(kafka, lake, topic)["partitions"][0]["offset"] == 8)
    kafka.expire(topic, 0)  # past the trailing marker, which is no loss
    kafka.send(topic, events([3]))
    catch_up(kafka, lake, topic)
    assert numbers(lake) == [0, 1, 2, 3]


def test_a_lost_offset_stops_its_partition_until_it_is_named(kafka, lake):
    topic = kafka.topic(2)
    kafka.send(topic, events([0, 1]), 0)
    catch_up(kafka, lake, topic)
    kafka.send(topic, events([2, 3, 4]), 0)
    kafka.send(topic, events([10]), 1)
    kafka.expire(topic, 0, before=4)
    for skip in (None, {0: 1, 1: 2}):
        worker = consumer(kafka, lake, topic, until_caught_up=True, skip_lost=skip)
        with pytest.raises(needle.NotFoundError, match=r"partition 0 .* no longer has offset 2.* 0:2$"):
            worker.run()
        assert [part["stopped"] for part in worker.stats()["partitions"]] == [True, False]
        assert numbers(lake) == [0, 1, 10]
    catch_up(kafka, lake, topic, skip_lost={0: 2})
    assert numbers(lake) == [0, 1, 4, 10]


def test_a_topic_made_anew_is_noticed_and_a_missing_one_is_named(kafka, lake):
    topic = kafka.topic()
    kafka.send(topic, events(range(5)))
    catch_up(kafka, lake, topic)
    kafka.admin.delete_topics([topic])[topic].result()
    eventually(lambda: topic not in kafka.admin.list_topics().topics)
    with pytest.raises(needle.NotFoundError, match=f"{topic}: Kafka has no such topic"):
        catch_up(kafka, lake, topic)
    kafka.send(kafka.topic(name=topic), events([9]), producer=kafka.producer())
    with pytest.raises(needle.NotFoundError, match="no longer has offset 5"):
        catch_up(kafka, lake, topic)
    kafka.send(topic, events(range(10, 19)), producer=kafka.producer())
    with pytest.raises(needle.NotFoundError, match="no longer has offset 5"):
        catch_up(kafka, lake, topic)
    catch_up(kafka, lake, topic, skip_lost={0: 5})
    assert numbers(lake) == [*range(5), *range(9, 19)]


def test_a_running_worker_finds_its_topic_new_partitions_and_new_columns(kafka, lake):
    with running(consumer(kafka, lake, "comes-later")) as log:
        eventually(lambda: any("waiting for it" in line for line in log))
        topic = kafka.topic(name="comes-later")
        kafka.send(topic, events([0]))
        eventually(lambda: numbers(lake) == [0])
        kafka.grow(topic, 2)
        kafka.send(topic, events([1]), 1)
        eventually(lambda: numbers(lake) == [0, 1])

    # The first event opens a batch under the old definition, and the second fills it.
    worker = consumer(kafka, lake, topic, flush_seconds=3600, flush_mb=0.001, ignore_unknown=True)
    kafka.send(topic, events([2]), 0)
    with running(worker):
        eventually(lambda: worker.stats()["lag"] == 1)
        lake.alter_table("events", add_columns={"note": "utf8"})
        kafka.send(topic, [{"tenant": "a", "n": 3, "note": "x" * 2000}], 0)
        eventually(lambda: len(numbers(lake)) == 4)
    assert rows(lake, columns="n, length(note)") == [(0, None), (1, None), (2, None), (3, 2000)]


def test_a_stale_worker_is_fenced(kafka, lake, tmp_path):
    """Workers of two groups each believe that the partition is theirs."""
    topic = kafka.topic()
    stale = consumer(kafka, lake, topic, {"group.id": topic}, flush_seconds=3600, flush_mb=0.001)
    kafka.send(topic, events([0]))
    with running(stale) as log:
        eventually(lambda: stale.stats()["lag"] == 1)
        catch_up(kafka, lake, topic)
        kafka.send(topic, [json.dumps(*events([1])).encode() + b" " * 2000])
        eventually(lambda: stale.stats()["rows"] == 1)
    assert stale.stats()["fenced"] == 1 and any("taken over partition 0" in line for line in log)
    assert numbers(lake) == [0, 1]
    assert len(list((tmp_path / "lake").rglob("*.parquet"))) == 2


def test_it_slows_down_while_level_0_is_backed_up(kafka, lake):
    lake.alter_table("events", l0_fanout=2)
    topic = kafka.topic()
    worker = consumer(kafka, lake, topic, flush_mb=1e-6, flush_seconds=0.001)
    with running(worker):
        kafka.send(topic, events(range(16)))
        eventually(lambda: worker.stats()["rows"] == 16)
        assert not worker.stats()["throttled"]
        kafka.send(topic, events(range(16, 20)))
        eventually(lambda: worker.stats()["rows"] == 20)
        eventually(lambda: worker.stats()["throttled"])
        lake.commit("events", None, remove=[part["id"] for part in lake.parts("events")["parts"]])
        eventually(lambda: not worker.stats()["throttled"])


def test_tls_and_sasl_pass_through_and_the_password_stays_secret(kafka, lake, cli, tmp_path):
    topic, file = kafka.topic(), tmp_path / "client.properties"
    kafka.send(topic, events([1]))
    lines = ["\ufeff# saved on Windows", "", *(f"{k} = {v} " for k, v in kafka.secure_properties.items())]
    file.write_bytes("\r\n".join(lines).encode())
    command = ["consume", "events", "--lake", tmp_path / "lake", "--topic", topic, "--until-caught-up"]
    command += ["--brokers", kafka.secure_address, "--properties-file", file]
    refused = cli(*command, "--property", "sasl.password=wrong-s3cret", status=1).stderr
    assert "refused the credentials" in refused and "s3cret" not in refused
    assert all(line.startswith("needle: ") for line in refused.splitlines())
    assert cli.json(*command)["rows"] == 1

    log, talkative = [], {**kafka.secure_properties, "debug": "all"}
    worker = consumer(kafka, lake, topic, talkative, brokers=kafka.secure_address, until_caught_up=True)
    worker.run(log=lambda _, message: log.append(message))
    assert any("SASL" in line for line in log) and PASSWORD not in "".join(log)


def bearer_token(life=3600, **claims):
    return jwt.encode(
        {"sub": "needle", "iat": int(time.time()) - 1, "exp": time.time() + life, **claims}, None, "none"
    )


def test_a_token_comes_from_a_command_and_stays_secret(kafka, lake, cli, tmp_path):
    topic, token = kafka.topic(), bearer_token()
    command = ["consume", "events", "--lake", tmp_path / "lake", "--topic", topic, "--until-caught-up"]
    command += ["--brokers", kafka.secure_address, "--property", f"ssl.ca.location={kafka.folder}/cert.pem"]
    reply = json.dumps({"access_token": token, "expires_in": 60, "extensions": "cluster=a,pool=b"})
    for number, printed in enumerate([token, reply]):
        kafka.send(topic, events([number]))
        assert cli.json(*command, "--token-command", f"echo '{printed}'")["rows"] == 1
    for source, cause in [
        (f"echo {token}; echo sign in first >&2; exit 3", "token: it exited with status 3: sign in first"),
        ("true", "gave no token"),
        (f"echo {bearer_token(-5)}", "expired already"),
        ("echo two s3cret words", "not a token alone"),
        ("yes s3cret", "printed more than"),
        (f"echo {bearer_token(sub='')}", "refused the credentials"),
    ]:
        complaint = cli(*command, "--token-command", source, status=1).stderr
        assert cause in complaint and "s3cret" not in complaint and token[:20] not in complaint


def test_a_token_from_a_callback_is_renewed(kafka, lake):
    topic, given = kafka.topic(), []

    def token():
        given.append(bearer_token(2))
        return needle.KafkaToken(given[-1], extensions={"cluster": "a"})

    properties = {"ssl.ca.location": kafka.folder / "cert.pem"}
    worker = consumer(kafka, lake, topic, properties, brokers=kafka.secure_address, token=token)
    with running(worker):
        eventually(lambda: len(given) > 1)
        kafka.send(topic, events([1]))
        eventually(lambda: worker.stats()["rows"] == 1)
    with pytest.raises(needle.StoreError, match="callback for Kafka's token: it failed"):
        consumer(kafka, lake, topic, properties, brokers=kafka.secure_address, token=lambda: 1 / 0).run()


@pytest.mark.long
@pytest.mark.unsanitized
def test_memory_is_bounded_for_many_partitions_and_days(kafka, lake, cli, tmp_path):
    topic, count = kafka.topic(200), 400_000
    kafka.send(topic, ({**event, "pad": "x" * 1000} for event in events(range(count), days=300)))
    lake.alter_table("events", add_columns={"pad": "utf8"})
    config = tmp_path / "needled.toml"
    config.write_text(
        f'[topics.{topic}]\ntable="events"\nbrokers="{kafka.address}"\nmemory_mb=32\nflush_secs=5'
    )
    with Daemon("--lake", tmp_path / "lake", "--config", config) as daemon:
        for share in range(1, 11):
            eventually(lambda wanted=count * share // 10: lake.describe("events")["num_rows"] >= wanted)
        with open(f"/proc/{daemon.process.pid}/status") as status:
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    assert peak < 200_000  # kB, half of the topic


class Fleet:
    """Daemons on one configuration, of which any may be killed."""

    def __init__(self, config, env):
        self.config, self.env, self.workers = config, env, []

    def add(self):
        self.workers.append(Daemon("--config", self.config, env=self.env))

    def kill(self):
        worker = self.workers.pop(0)
        worker.process.kill()
        worker.process.wait()
        worker.log_file.close()

    def close(self):
        while self.workers:
            self.kill()


def write_config(path, catalog, store, topic, brokers):
    properties = "\n".join(f"{name} = {value}" for name, value in QUICK_GROUP.items())
    path.write_text(f"""
        lake = "{catalog}"
        store = "{store}"
        [tables.events]
        columns = "{COLUMNS}"
        packing_key = "tenant"
        time_column = "at"
        [topics.{topic}]
        table = "events"
        brokers = ["{brokers}"]
        flush_secs = 0.05
        [topics.{topic}.properties]
        {properties}
    """)
    return path


def download(minio, lake, table, folder):
    folder.mkdir()
    for part in lake.parts(table)["parts"]:
        bucket, key = part["path"].removeprefix("s3://").split("/", 1)
        body = minio.client.get_object(Bucket=bucket, Key=key)["Body"].read()
        (folder / f"{part['id']}.parquet").write_bytes(body)
    return f"read_parquet('{folder}/*.parquet')"


@pytest.mark.parametrize(("count", "laps"), [(14_000, 1), pytest.param(1_000_000, 3, marks=pytest.mark.long)])
def test_each_committed_event_arrives_once_whatever_fails(kafka, postgres, minio, tmp_path, count, laps):
    topic, producer, rng = kafka.topic(6), kafka.producer(transactional=True), random.Random(count)
    catalog, committed, spoiled = postgres.database(), [], []
    config = write_config(tmp_path / "c.toml", catalog, f"s3://{minio.bucket()}/lake", topic, kafka.address)
    fresh = iter(range(2 * count))

    def produce():
        """A transaction that is aborted, and one that is committed; each has a bad event."""
        size = -(-count // (7 * laps))
        for commit, batch in ((False, size // 5), (True, size)):
            batch = [next(fresh) for _ in range(batch)]
            values = [*events(batch, days=2), b"bad %d" % batch[0]]
            transact(producer, kafka, topic, values, commit, lambda number: number % 6)
        committed.extend(batch)
        spoiled.append(b"bad %d" % batch[0])

    def arrived():
        return lake.describe("events")["num_rows"] >= len(committed)

    def kill_during_an_upload():
        uploading, killed = threading.Event(), threading.Event()

        def hold(entry, _):
            if entry.method == "PUT":
                uploading.set()
                killed.wait()

        proxy.fault = hold
        try:
            produce()
            eventually(uploading.is_set)
            fleet.close()
        finally:
            killed.set()
        fleet.add()
        fleet.add()

    def kill_one():
        produce()
        fleet.kill()
        fleet.add()

    def rebalance():
        fleet.add()
        produce()
        with fleet.workers.pop(0):
            pass

    def freeze_one():
        """It wakes to find that another has its partitions."""
        produce()
        fleet.workers[0].process.send_signal(signal.SIGSTOP)
        eventually(arrived)
        fleet.workers[0].process.send_signal(signal.SIGCONT)

    def crash_postgres():
        produce()
        postgres.restart(crash=True)

    def refuse_uploads():
        proxy.fault = lambda entry, _: DENIED if entry.method == "PUT" else None
        before = failures()
        produce()
        eventually(lambda: failures() > before)

    def lose_replies():
        proxy.fault = lambda *_: SLOW_DOWN if rng.random() < 0.2 else None
        produce()
        eventually(arrived)

    def failures():
        return sum(line["event"] == "role_failed" for worker in fleet.workers for line in worker.log())

    with Proxy(minio.port) as proxy, contextlib.closing(Fleet(config, minio.env(proxy.endpoint))) as fleet:
        fleet.add()
        fleet.add()
        with needle.open_lake(catalog) as lake:
            faults = [kill_during_an_upload, kill_one, rebalance, freeze_one, crash_postgres]
            for fault in [*faults, refuse_uploads, lose_replies] * laps:
                fault()
                proxy.fault = None
            series = f'needled_consumer_lag{{topic="{topic}",table="events",partition='
            eventually(lambda: lake.describe("events_dead_letters")["num_rows"] >= len(spoiled))
            assert any(series in worker.get("/metrics").body.decode() for worker in fleet.workers)
            found = fleet.workers[0].query(table="events", key="t5", columns="n").json()["rows"]
            assert sorted(row["n"] for row in found) == [n for n in committed if n % 97 == 5]
            fleet.close()
            good = download(minio, lake, "events", tmp_path / "good")
            dead = download(minio, lake, "events_dead_letters", tmp_path / "dead")
    assert len(committed) >= count
    assert [n for (n,) in duckdb.sql(f"SELECT n FROM {good} ORDER BY n").fetchall()] == committed
    assert sorted(event for (event,) in duckdb.sql(f"SELECT event FROM {dead}").fetchall()) == sorted(spoiled)


def test_what_would_be_stored_wrongly_is_a_dead_letter(kafka, lake):
    topic = kafka.topic()
    lake.alter_table("events", add_columns="big:int32 materialized n * 1000000")
    sent = [{"tenant": "a", "n": n, "at": 1704067200, "extra": 1} for n in (1, 9999, 2)]
    kafka.send(topic, [*sent, {"tenant": "a", "n": 3, "at": 1704067200000}])
    report = catch_up(kafka, lake, topic, epoch_unit="s", ignore_unknown=True)
    assert (report["rows"], report["dead_letters"], report["ignored"]) == (2, 2, ["extra"])
    assert rows(lake, columns='big, epoch("at")') == [(1000000, 1704067200), (2000000, 1704067200)]
    computed, unit = rows(lake, "events_dead_letters", '"offset", packing_key, reason')
    assert computed[:2] == (1, "a") and 'column "big" cannot be computed' in computed[2]
    assert "--epoch-unit ms" in unit[2]
