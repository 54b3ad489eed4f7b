"""A real Kafka broker in KRaft mode on loopback. tests/services/kafka.sh installs it."""

import contextlib
import json
import os
import socket
import subprocess
import time
import uuid

import pytest

from support.minio import free_port
from support.paths import TOOLS_DIR

USER, PASSWORD = "needle", "kafka-s3cret"
PATIENCE = 120
# Short waits for a member that was killed.
QUICK_GROUP = {
    "session.timeout.ms": 1500,
    "heartbeat.interval.ms": 150,
    "topic.metadata.refresh.interval.ms": 300,
}


class Kafka:
    """`address` is open to all; `secure_address` wants TLS and a password, as in `secure_properties`."""

    def __init__(self, folder):
        self.folder, self.ports = folder, [free_port() for _ in range(3)]
        self.address, self.secure_address, self._controller = (f"127.0.0.1:{port}" for port in self.ports)
        self.secure_properties = {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(folder / "cert.pem"),
            "sasl.mechanism": "PLAIN",
            "sasl.username": USER,
            "sasl.password": PASSWORD,
        }

    def write_settings(self):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
        )
        subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)
        pair = "".join((self.folder / name).read_text() for name in ("key.pem", "cert.pem"))
        (self.folder / "pair.pem").write_text(pair)
        clients = f"OPEN://{self.address},SECURE://{self.secure_address}"
        login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self._controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{clients},CONTROLLER://{self._controller}",
            "advertised.listeners": clients,
            "listener.security.protocol.map": "OPEN:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "OPEN",
            "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
            # The broker's default validator takes any unsigned JWT with a subject that has not expired.
            "listener.name.secure.oauthbearer.sasl.jaas.config": (
                "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
                'unsecuredLoginStringClaim_sub="broker";'
            ),
            "listener.name.secure.plain.sasl.jaas.config": login,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "pair.pem",
            "log.dirs": "data",
            "log.index.size.max.bytes": 1 << 20,
            "log.cleaner.enable": "false",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 100,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
        }
        (self.folder / "server.properties").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))

    def _client(self, kind, **properties):
        return kind({"bootstrap.servers": self.address, "enable.metrics.push": False, **properties})

    def connect(self):
        from confluent_kafka.admin import AdminClient

        self.admin = self._client(AdminClient)
        self._producer = self.producer()

    def topic(self, partitions=1, name=None):
        """Makes a new topic and returns its name."""
        from confluent_kafka.admin import NewTopic

        name = name or f"t-{uuid.uuid4().hex[:12]}"
        self.admin.create_topics([NewTopic(name, partitions, 1)])[name].result(PATIENCE)
        self._await_partitions(name, partitions)
        return name

    def _await_partitions(self, topic, count):
        deadline = time.monotonic() + PATIENCE
        while len(self._producer.list_topics(topic, PATIENCE).topics[topic].partitions) != count:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def grow(self, topic, partitions):
        from confluent_kafka.admin import NewPartitions

        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result(PATIENCE)
        self._await_partitions(topic, partitions)

    def expire(self, topic, partition, before=-1):
        """Deletes events as retention would; by default, all."""
        from confluent_kafka import TopicPartition

        for future in self.admin.delete_records([TopicPartition(topic, partition, before)]).values():
            future.result(PATIENCE)

    def producer(self, transactional=False, **extra):
        from confluent_kafka import Producer

        extra |= {"transactional.id": uuid.uuid4().hex} if transactional else {}
        producer = self._client(Producer, **{"enable.idempotence": True, "retry.backoff.ms": 20, **extra})
        if transactional:
            producer.init_transactions(PATIENCE)
        return producer

    def send(self, topic, events, partition=-1, producer=None):
        """Produces events, each a dict, bytes or None, and waits until the broker has them."""
        producer = self._producer if producer is None else producer
        for number, event in enumerate(events, 1):
            where = partition(number) if callable(partition) else partition
            producer.produce(topic, json.dumps(event) if isinstance(event, dict) else event, partition=where)
            if number % 50_000 == 0:
                producer.flush(PATIENCE)
        assert producer.flush(PATIENCE) == 0


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def kafka_server(folder, quick_start=True):
    """Runs a broker that keeps its log in `folder`."""
    libs = TOOLS_DIR / "kafka/libs"
    if not libs.exists():
        raise RuntimeError("Kafka is not installed: run tests/services/kafka.sh")
    server, log = Kafka(folder), folder / "kafka.log"
    server.write_settings()
    java = ["java", "-Xmx384m", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    java += ["-XX:TieredStopAtLevel=1"] * quick_start + ["-cp", f"{libs}/*"]
    with log.open("w") as output:
        how = {"cwd": folder, "env": {"PATH": os.environ["PATH"]}, "stdout": output, "stderr": output}
        prepare = ["kafka.tools.StorageTool", "format", "-t", "bmVlZGxlLXRlc3Qta2Fmaw", "-c"]
        assert subprocess.run([*java, *prepare, "server.properties"], **how).returncode == 0, log.read_text()
        process = subprocess.Popen([*java, "kafka.Kafka", "server.properties"], **how)
    try:
        deadline = time.monotonic() + PATIENCE
        while not all(map(_listens, server.ports)):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()}")
            time.sleep(0.1)
        server.connect()
        yield server
    finally:
        server.admin = server._producer = None
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A broker for tests marked `services` and `java`."""
    with kafka_server(tmp_path_factory.mktemp("kafka")) as server:
        yield server
