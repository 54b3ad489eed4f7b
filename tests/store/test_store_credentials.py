"""Where settings and credentials come from, and what wrong ones lead to. Roles run against loopback mocks."""

import json
import re
import time
from urllib.parse import parse_qsl

import pytest

from support.buckets import ACCESS_KEY, SECRET_KEY, document, error, signature_of, xml
from support.store_shell import fails
from support.web import Reply, WebServer

ROLE = "arn:aws:iam::123456789012:role/reader"


@pytest.fixture
def uri(s3):
    return s3.add("k", b"data")


@pytest.fixture
def keyless(s3):
    return s3.env(ACCESS_KEY=None, SECRET_KEY=None)


def signer_of(request):
    return re.search(r"Credential=(\w+)", request.headers["Authorization"])[1]


class Roles(WebServer):
    """STS, a container's agent and the instance metadata service. Each reply holds new keys."""

    def __init__(self, s3):
        super().__init__()
        self.s3, self.life, self.issued = s3, 3600, 0

    def issue(self, kind, token_name):
        self.issued += 1
        access, token = f"{kind}{self.issued}", f"token/{self.issued}+" * 200
        self.s3.keys[access] = (f"secret{self.issued}", token)
        expires = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + self.life))
        secret = self.s3.keys[access][0]
        return {"AccessKeyId": access, "SecretAccessKey": secret, token_name: token, "Expiration": expires}

    def answer(self, request):
        if request.method == "POST":
            return self.sts(request, dict(parse_qsl(request.body.decode())))
        if request.path == "/agent":
            allowed = request.headers["Authorization"] == "agent-token"
            return (
                Reply(200, json.dumps(self.issue("CONTAINER", "Token")).encode()) if allowed else Reply(401)
            )
        if request.path == "/latest/api/token":
            assert request.method == "PUT" and int(request.headers["x-aws-ec2-metadata-token-ttl-seconds"])
            return Reply(200, b"session")
        if request.headers.get("x-aws-ec2-metadata-token", "v1") not in ("session", "v1"):
            return Reply(401)
        if request.path == "/latest/meta-data/iam/security-credentials/":
            return Reply(200, b"reader\n")
        assert request.path == "/latest/meta-data/iam/security-credentials/reader"
        return Reply(200, json.dumps(self.issue("INSTANCE", "Token")).encode())

    def sts(self, request, form):
        assert form["RoleArn"] == ROLE and form["RoleSessionName"] and form["Version"] == "2011-06-15"
        if form["Action"] == "AssumeRole":
            scope, names, given = re.search(
                r"/(\S+), \w+=(\S+), \w+=(\w+)", request.headers["Authorization"]
            ).groups()
            assert "/sts/" in scope and given == signature_of(
                request, SECRET_KEY, scope, names.split(";"), "amz"
            )
        elif not form["WebIdentityToken"].startswith("jwt+"):
            return error(400, "InvalidIdentityToken", form["WebIdentityToken"])
        keys = self.issue("ASSUMED" if form["Action"] == "AssumeRole" else "WEB", "SessionToken")
        return document(xml("Response", xml("Result", xml("Credentials", **keys))))


@pytest.fixture
def roles(s3, tmp_path):
    (tmp_path / "jwt").write_text("jwt+1\n")
    with Roles(s3) as server:
        server.settings = {
            "WEB": dict(
                AWS_ROLE_ARN=ROLE,
                AWS_WEB_IDENTITY_TOKEN_FILE=tmp_path / "jwt",
                AWS_ENDPOINT_URL_STS=server.endpoint,
            ),
            "CONTAINER": dict(
                AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{server.endpoint}/agent",
                AWS_CONTAINER_AUTHORIZATION_TOKEN="agent-token",
            ),
            "INSTANCE": dict(
                AWS_EC2_METADATA_DISABLED=None, AWS_EC2_METADATA_SERVICE_ENDPOINT=server.endpoint + "/"
            ),
        }
        yield server


def test_the_order_of_sources(s3, shell, uri, keyless, roles, tmp_path):
    (tmp_path / "credentials").write_text("[default]\naws_access_key_id=FILE\naws_secret_access_key=s\n")
    sources = {
        "NEEDLE": dict(NEEDLE_S3_ACCESS_KEY="NEEDLE", NEEDLE_S3_SECRET_KEY="s"),
        "RAP": dict(RAP_S3_ACCESS_KEY="RAP", RAP_S3_SECRET_KEY="s", RAP_S3_SESSION_TOKEN="t1"),
        "AWS": dict(AWS_ACCESS_KEY_ID="AWS", AWS_SECRET_ACCESS_KEY="s", AWS_SESSION_TOKEN="t2"),
        "WEB": roles.settings["WEB"],
        "FILE": dict(AWS_SHARED_CREDENTIALS_FILE=tmp_path / "credentials"),
        **roles.settings,
    }
    s3.keys.update(NEEDLE=("s", None), RAP=("s", "t1"), AWS=("s", "t2"), FILE=("s", None))
    for name in list(sources):
        env = {variable: value for source in sources.values() for variable, value in source.items()}
        assert shell(keyless, **env).get(uri) == b"data"
        assert signer_of(s3.log[-1]).startswith(name)
        del sources[name]
    roles.log.clear()
    with fails("store_access_denied", "no credentials found", "ANON_READ"):
        shell(keyless, AWS_EC2_METADATA_SERVICE_ENDPOINT=roles.endpoint).get(uri)
    assert not roles.log


def test_the_aws_variables_alone(s3, shell, uri):
    store = shell(
        AWS_ENDPOINT_URL=f"{s3.endpoint}/\r",
        AWS_REGION=s3.region,
        AWS_ACCESS_KEY_ID=f" {ACCESS_KEY}",
        AWS_SECRET_ACCESS_KEY=f"{SECRET_KEY}\r\n",
        AWS_SESSION_TOKEN="",
    )
    assert (store.get(uri), len(s3.log)) == (b"data", 1)


@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_profiles(s3, shell, uri, roles, tmp_path, start, line_end):
    config = f"""[profile  base]
        region = {s3.region} # a comment
        s3 =
          region = not-this-one
        [base]
        region = nor-this-one
        [profile assumed]
        role_arn = {ROLE}
        source_profile = base
        [profile loop]
        role_arn = {ROLE}
        source_profile = pool
        [profile pool]
        role_arn = {ROLE}
        source_profile = loop
        [profile login]
        login_session = x
        [profile elsewhere]
        services = ours
        aws_access_key_id = {ACCESS_KEY}
        aws_secret_access_key = {SECRET_KEY}
        endpoint_url = {roles.endpoint}
        [services ours]
        s3 =
          endpoint_url = {s3.endpoint}
        [profile sso]
        sso_session = x"""
    keys = f"[base] ; ours\nAWS_ACCESS_KEY_ID: {ACCESS_KEY}\naws_secret_access_key\t= {SECRET_KEY}\n"
    keys += "[other]\nregion=x"
    (tmp_path / ".aws").mkdir()
    for name, text in (("config", config), ("credentials", keys)):
        (tmp_path / ".aws" / name).write_bytes((start + text.replace("\n", line_end)).encode())
    env = dict(HOME=tmp_path, AWS_CONFIG_FILE=None, AWS_SHARED_CREDENTIALS_FILE=None)
    env.update(AWS_ENDPOINT_URL_S3=s3.endpoint, AWS_ENDPOINT_URL=roles.endpoint)

    assert (shell(env, AWS_PROFILE="base").get(uri), len(s3.log)) == (b"data", 1)
    by_services = {**env, "AWS_ENDPOINT_URL_S3": None, "AWS_ENDPOINT_URL": None}
    assert shell(by_services, AWS_PROFILE="elsewhere").get(uri) == b"data"
    shell(env, AWS_PROFILE="assumed").get(uri)
    assert signer_of(s3.log[-1]) == "ASSUMED1"
    for profile, words in {
        "absent": "is in neither",
        "loop": "source_profile",
        "sso": "aws configure sso",
        "login": "aws login",
    }.items():
        with fails("store_access_denied", f'"{profile}"', words):
            shell(env, AWS_PROFILE=profile).get(uri)


@pytest.mark.parametrize("kind", ["WEB", "CONTAINER", "INSTANCE"])
def test_a_role_is_fetched_once_and_again_when_refused(s3, shell, uri, keyless, roles, kind):
    store = shell(keyless, **roles.settings[kind])
    store.set(threads=6)
    assert store.read(uri, (0, 2), (2, 2)) == b"data" * 6
    assert roles.issued == 1
    s3.expired.add(f"{kind}1")
    assert store.read(uri, (0, 2), (2, 2)) == b"data" * 6
    assert roles.issued == 2


def test_a_role_is_renewed_before_it_expires(s3, shell, uri, keyless, roles, tmp_path):
    roles.life = 2
    store = shell(keyless, **roles.settings["WEB"])
    store.get(uri)
    (tmp_path / "jwt").write_text("jwt+2")
    time.sleep(1.05)
    store.get(uri)
    assert [signer_of(request) for request in s3.log] == ["WEB1", "WEB2"]
    assert b"jwt%2B2" in roles.log[-1].body


def test_roles_that_fail(shell, uri, keyless, roles, tmp_path):
    (tmp_path / "jwt").write_text("hunter2")
    with fails("store_access_denied", "web identity", "InvalidIdentityToken") as caught:
        shell(keyless, **roles.settings["WEB"], **roles.settings["INSTANCE"]).get(uri)
    assert "hunter2" not in caught.value.message
    with fails("store_access_denied", "container", "401"):
        shell({**keyless, **roles.settings["CONTAINER"]}, AWS_CONTAINER_AUTHORIZATION_TOKEN="other").get(uri)
    roles.fault(Reply(200, b"[1]"))
    with fails("store_access_denied", "container", "key is missing"):
        shell(keyless, **roles.settings["CONTAINER"]).get(uri)


def test_instance_metadata_without_tokens_or_without_an_answer(shell, uri, keyless, roles):
    roles.fault(Reply(405))
    assert shell(keyless, **roles.settings["INSTANCE"]).get(uri) == b"data"
    roles.log.clear()
    roles.fault(Reply(cut=0, stall=True), times=2)
    with fails("store_access_denied", "no credentials found"):
        shell(keyless, **roles.settings["INSTANCE"]).get(uri)
    assert [request.method for request in roles.log] == ["PUT", "GET"]


def test_options_and_the_callback_outrank_the_environment(s3, shell, uri, tmp_path):
    store = shell(s3.env(ACCESS_KEY="WRONG", REGION="wrong", ANON_READ="1"))
    store.open(s3.endpoint, s3.region, (ACCESS_KEY, SECRET_KEY))
    assert (store.get(uri), len(s3.log)) == (b"data", 1)

    keys = tmp_path / "keys"
    s3.keys["NEXT"] = ("s", None)
    store.open(s3.endpoint, s3.region, keys_file=keys)
    keys.write_text(f"{ACCESS_KEY} {SECRET_KEY} 3600000")
    store.get(uri)
    keys.write_text("NEXT s 3600000")
    store.get(uri)
    assert signer_of(s3.log[-1]) == ACCESS_KEY
    s3.expired.add(ACCESS_KEY)
    store.get(uri)
    assert signer_of(s3.log[-1]) == "NEXT"
    s3.expired.add("NEXT")
    keys.write_text("")
    with fails("store_access_denied", "callback", "returned 7"):
        store.get(uri)


def test_anonymous_reads(s3_protocol, shell):
    uri = s3_protocol.add("k", b"data")
    store = shell(s3_protocol.env(ANON_READ="true"))
    with fails("store_access_denied", "without credentials"):
        store.get(uri)
    s3_protocol.public = True
    store.put(uri, b"new")
    assert store.get(uri) == b"new"
    assert ["Authorization" in request.headers for request in s3_protocol.log] == [False, True, False]
    assert list(
        shell(s3_protocol.env(ANON_READ="1", ACCESS_KEY=None, SECRET_KEY=None)).list(s3_protocol.uri)
    ) == ["k"]


def test_gcs_by_the_s3_variables_or_a_token(gcs, shell):
    gcs.add("k", b"data")
    env = {name.replace("NEEDLE_GCS", "RAP_S3"): value for name, value in gcs.env().items()}
    store = shell(env, NEEDLE_OBJECT_STORE="gcs")
    assert store.get("s3://lake/k") == store.get("gs://lake/k") == b"data"
    assert (
        shell(NEEDLE_GCS_ENDPOINT=gcs.endpoint, NEEDLE_GCS_TOKEN=gcs.bearer_token).get("gs://lake/k")
        == b"data"
    )


def test_an_s3_server_standing_in_for_gcs(s3, shell):
    store = shell(s3.env(), NEEDLE_OBJECT_STORE="gcs")
    store.put("gs://lake/k", b"1", "if_absent")
    with fails("conflict"):
        store.put("gs://lake/k", b"2", "if_absent")


def test_grants_of_a_catalog(s3, gcs, shell):
    s3.keys.update(WIDE=("s", None), NARROW=("s", None), NEW=("s", None))
    store = shell(s3.env())
    store("grant", *("s3a://lake/t/deep/", "", "NARROW", "s", ""), *("s3://lake/t/", "", "WIDE", "s", ""))
    for key, signer in {"t/k": "WIDE", "t/deep/k": "NARROW", "k": ACCESS_KEY}.items():
        store.get(s3.add(key, b""))
        assert signer_of(s3.log[-1]) == signer
    store("grant", *("s3", "", "NEW", "s", ""), *("gs", gcs.endpoint, "", "", gcs.bearer_token))
    store.get(f"{s3.uri}/t/k")
    assert signer_of(s3.log[-1]) == "NEW"
    assert store.get(gcs.add("k", b"data")) == b"data"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (dict(SECRET_KEY="hunter2"), "rejects the secret key"),
        (dict(ACCESS_KEY="UNKNOWN"), "rejects the access key"),
        (dict(SECRET_KEY=None), "secret key is missing"),
        (dict(SESSION_TOKEN="hunter2"), "expired or are not valid"),
    ],
)
def test_wrong_credentials_are_named_but_not_shown(s3, shell, uri, change, words):
    store = shell(s3.env(**change))
    for call in (store.stat, store.get):
        with fails("store_access_denied", words, "NEEDLE_S3_ACCESS_KEY") as caught:
            call(uri)
        assert "hunter2" not in caught.value.message and SECRET_KEY not in caught.value.message


@pytest.mark.parametrize("first", ["stat", "read"])
@pytest.mark.parametrize(
    ("region", "offset", "words"), [("us-east-1", 0, "eu-west-1"), ("eu-west-1", -7200, "set the clock")]
)
def test_a_wrong_region_or_clock_is_corrected_once(s3, shell, uri, first, region, offset, words):
    s3.clock_offset = offset
    store = shell(s3.env(REGION=region), NEEDLE_STORE_MAX_ATTEMPTS=1)
    if first == "stat":
        store.stat(uri)
    else:
        assert store.read(uri, (0, 1), (1, 1), (2, 2)) == b"data"
    assert store.last["warnings"].count(words) == 1
    assert (store.read(uri, (0, 4)), store.last["requests"]) == (b"data", 1)


def test_a_wrong_region_or_clock_that_cannot_be_corrected(s3, shell, uri):
    store = shell(s3.env())
    for reply, words in [
        (error(403, "RequestTimeTooSkewed"), "set the clock"),
        (error(400, "AuthorizationHeaderMalformed", Region="evil.example/"), "set AWS_REGION"),
    ]:
        s3.fault(reply)
        with fails("store_access_denied", words):
            store.get(uri)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("NEEDLE_S3_TLS", "maybe", "NEEDLE_S3_TLS"),
        ("NEEDLE_S3_REGION", "eu west", "not the name of a region"),
        ("NEEDLE_S3_ENDPOINT", "ftp://127.0.0.1", "not of the form"),
        ("NEEDLE_S3_SESSION_TOKEN", "a\nx-other: b", "control character"),
        ("NEEDLE_OBJECT_STORE", "azure", "use s3 or gcs"),
        ("NEEDLE_STORE_MAX_ATTEMPTS", "0", "whole number"),
        ("NEEDLE_STORE_STALL_TIMEOUT_MS", "5s", "whole number"),
    ],
)
def test_bad_settings(s3, shell, uri, name, value, words):
    with fails("bad_request", words):
        shell({**s3.env(), name: value}).get(uri)
    assert not s3.log
