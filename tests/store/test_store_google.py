"""Google's application default credentials, and its longest tokens, against loopback mocks."""

import json
from urllib.parse import parse_qsl

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

import needle
from support.aws import as_json
from support.store_shell import fails
from support.web import Reply, WebServer

LONGEST = "ya29." + "x" * (12288 - 5)
KEY = rsa.generate_private_key(65537, 2048)
PEM = KEY.private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
)
ACCOUNT = dict(
    type="service_account", client_email="me@example.com", private_key=PEM.decode(), private_key_id="k1"
)
USER = dict(
    type="authorized_user", client_id="id", client_secret="cs", refresh_token="1//r+", quota_project_id="bill"
)


class Google(WebServer):
    """The token endpoint and the metadata service. Each new token is the only one that GCS takes."""

    def __init__(self, gcs):
        super().__init__()
        self.gcs = gcs

    def answer(self, request):
        form = dict(parse_qsl(request.body.decode()))
        if request.path == "/computeMetadata/v1/instance/service-accounts/default/token":
            assert (request.method, request.headers["Metadata-Flavor"]) == ("GET", "Google")
            kind = "instance"
        elif form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer":
            claims = jwt.decode(
                form["assertion"],
                KEY.public_key(),
                ["RS256"],
                audience="https://oauth2.googleapis.com/token",
                issuer="me@example.com",
            )
            assert (
                claims["scope"].endswith("/devstorage.read_write") and claims["exp"] - claims["iat"] <= 3600
            )
            assert jwt.get_unverified_header(form["assertion"])["kid"] == "k1"
            kind = "account"
        elif form == dict(
            grant_type="refresh_token", client_id="id", client_secret="cs", refresh_token="1//r+"
        ):
            kind = "user"
        else:
            return as_json(
                {"error": "invalid_grant", "error_description": f"Bad {form['refresh_token']}"}, 400
            )
        self.gcs.bearer_token = f"{kind}{len(self.log)}".ljust(len(LONGEST), "x")
        return as_json({"access_token": self.gcs.bearer_token, "expires_in": 3599})


@pytest.fixture
def google(gcs, tmp_path):
    gcs.add("k", b"data")
    with Google(gcs) as server:

        def write(name, fields):
            text = json.dumps({"token_uri": f"{server.endpoint}/token", **fields}, indent=1)
            (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
            return tmp_path / name

        server.write = write
        server.env = dict(
            NEEDLE_GCS_ENDPOINT=gcs.endpoint, GCE_METADATA_HOST=f"127.0.0.1:{server.port}", NO_GCE_CHECK=None
        )
        yield server


def test_the_order_of_sources_and_their_renewal(gcs, google, shell, tmp_path):
    google.write("application_default_credentials.json", USER)
    sources = {
        "account": dict(GOOGLE_APPLICATION_CREDENTIALS=google.write("key.json", ACCOUNT)),
        "user": dict(CLOUDSDK_CONFIG=tmp_path),
        "instance": {},
    }
    for kind in list(sources):
        store = shell(
            google.env, **{name: value for each in sources.values() for name, value in each.items()}
        )
        google.log.clear()
        assert store.get("gs://lake/k") == store.get("gs://lake/k") == b"data"
        assert gcs.bearer_token.startswith(f"{kind}1")
        assert gcs.log[-1].headers["x-goog-user-project"] == ("bill" if kind == "user" else None)
        gcs.bearer_token = "another"
        assert (store.get("gs://lake/k"), len(google.log)) == (b"data", 2)
        del sources[kind]
    shell(google.env, GOOGLE_CLOUD_QUOTA_PROJECT="ours").get("gs://lake/k")
    assert gcs.log[-1].headers["x-goog-user-project"] == "ours"


@pytest.mark.parametrize("fields", [ACCOUNT, USER], ids=["account", "user"])
def test_every_allocation_may_fail(google, shell, fields):
    store = shell(google.env, GOOGLE_APPLICATION_CREDENTIALS=google.write("key.json", fields))
    store.prefix = ["starve"]
    assert store.get("gs://lake/k") == b"data"


def test_without_an_instance(google, shell):
    with fails("store_access_denied", "no credentials found", "gcloud auth"):
        shell(google.env, NO_GCE_CHECK="true").get("gs://lake/k")
    assert not google.log
    google.fault(Reply(404))
    with fails("store_access_denied", "no credentials found"):
        shell(google.env).get("gs://lake/k")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (dict(type="external_account"), '"external_account" are not supported'),
        (dict(type="impersonated_service_account"), "impersonated_service_account"),
        ({**ACCOUNT, "private_key": "hunter2"}, "private_key"),
        ({**ACCOUNT, "client_email": None}, "lacks client_email"),
        ({**ACCOUNT, "universe_domain": "example.com"}, "universe_domain"),
        ({**USER, "refresh_token": "hunter2-hunter2"}, "invalid_grant); run gcloud auth"),
        (b'{"private_key": hunter2', "not a JSON object"),
        (None, "key.json"),
    ],
)
def test_a_bad_file_ends_the_search(gcs, google, shell, tmp_path, fields, words):
    if isinstance(fields, dict):
        google.write("key.json", fields)
    elif fields:
        (tmp_path / "key.json").write_bytes(fields)
    with fails("store_access_denied", "GOOGLE_APPLICATION_CREDENTIALS", words) as caught:
        shell(google.env, GOOGLE_APPLICATION_CREDENTIALS=tmp_path / "key.json").get("gs://lake/k")
    assert "hunter2" not in caught.value.message
    assert not gcs.log and all(request.method == "POST" for request in google.log)


def test_the_longest_token_fits_everywhere(gcs, shell):
    uri, gcs.bearer_token = gcs.add("k", b"data"), LONGEST
    assert shell(NEEDLE_GCS_ENDPOINT=gcs.endpoint, NEEDLE_GCS_TOKEN=LONGEST).get(uri) == b"data"
    with fails("store_access_denied", "longer than 12288"):
        shell(NEEDLE_GCS_ENDPOINT=gcs.endpoint, NEEDLE_GCS_TOKEN=LONGEST + "x").get(uri)
    store = shell()
    store("grant", "gs", gcs.endpoint, "", "", LONGEST)
    assert store.get(uri) == b"data"
    service = needle.Service(
        endpoint=gcs.endpoint, credentials=lambda: needle.Credentials(bearer_token=LONGEST)
    )
    with pytest.raises(needle.NotFoundError):
        needle.Index("gs://lake/index", store=needle.Store(gcs=service))
    assert gcs.log[-1].headers["Authorization"] == f"Bearer {LONGEST}"
