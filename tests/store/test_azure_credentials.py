"""Where Azure's credentials come from, and where they may go. Each service is a mock on loopback."""

import base64
import json
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, unquote

import pytest

from support.blobs import ACCOUNT, ACCOUNT_KEY, HOST, connection_string, make_sas
from support.buckets import error
from support.remote_lake import fill
from support.store_shell import fails
from support.web import Reply, WebServer

SECRET = "s3cret~&+=value"
RESOURCE = "https://storage.azure.com"


class Entra(WebServer):
    """The token endpoint, the instance's metadata service and App Service's. A token names who got it."""

    def __init__(self, azure):
        super().__init__()
        self.azure, self.certificate = azure, None

    def env(self, **settings):
        hosts = {"AZURE_AUTHORITY_HOST": self.endpoint, "AZURE_POD_IDENTITY_AUTHORITY_HOST": self.endpoint}
        return self.azure.env(**hosts, **{"NEEDLE_AZURE_MANAGED_IDENTITY": "on", **settings})

    def answer(self, request):
        who = self.client(request) if request.method == "POST" else self.managed_identity(request)
        if not who:
            reason = {"error": "invalid_client", "error_description": f"No: {unquote(request.body.decode())}"}
            return Reply(400, json.dumps(reason).encode())
        token = f"{who}.{len(self.log)}"
        self.azure.tokens.add(token)
        life = {"expires_in": 3599} if request.body else {"expires_on": str(int(time.time()) + 3599)}
        return Reply(200, json.dumps({"access_token": token, **life}).encode())

    def client(self, request):
        form = dict(parse_qsl(request.body.decode()))
        assert request.path == "/tenant/oauth2/v2.0/token"
        assert (form["grant_type"], form["scope"]) == ("client_credentials", f"{RESOURCE}/.default")
        assert form["client_id"] == "client"
        if "client_secret" in form:
            return form["client_secret"] == SECRET and "secret"
        assert form["client_assertion_type"] == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
        if form["client_assertion"].startswith("federated"):
            return form["client_assertion"]
        return self.check_assertion(form["client_assertion"], self.endpoint + request.path)

    def check_assertion(self, assertion, url):
        import jwt
        from cryptography.hazmat.primitives.hashes import SHA1

        thumbprint = base64.urlsafe_b64encode(self.certificate.fingerprint(SHA1())).decode().rstrip("=")
        assert jwt.get_unverified_header(assertion)["x5t"] == thumbprint
        claims = jwt.decode(
            assertion, self.certificate.public_key(), ["RS256"], audience=url, issuer="client"
        )
        assert claims["sub"] == "client" and claims["jti"] and claims["exp"]
        return "certificate"

    def managed_identity(self, request):
        query = request.query
        assert query["resource"] == RESOURCE
        if request.path == "/app":
            assert (query["api-version"], request.headers["X-IDENTITY-HEADER"]) == ("2019-08-01", SECRET)
            return "app"
        assert request.path == "/metadata/identity/oauth2/token"
        assert (query["api-version"], request.headers["Metadata"]) == ("2018-02-01", "true")
        return {None: "system", "client": "assigned"}.get(query.get("client_id"))


@pytest.fixture
def entra(azure):
    azure.add("k", b"data")
    with Entra(azure) as server:
        yield server


def identity_of(azure, store):
    assert store.get(f"{azure.uri}/k") == b"data"
    kind, _, value = azure.log[-1].headers.get("Authorization", "sas").partition(" ")
    return value.partition(".")[0] if kind == "Bearer" else kind


def write_certificate(path):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key, name, now = (
        rsa.generate_private_key(65537, 2048),
        x509.Name.from_rfc4514_string("CN=app"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    certificate, pem = builder.sign(key, hashes.SHA256()), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes((certificate.public_bytes(pem) + private).replace(b"\n", b"\r\n"))
    return certificate


def fake_cli(azure, folder):
    azure.tokens.add("cli.1")
    (folder / "azureProfile.json").write_text("{}")
    (folder / "az").write_text(
        f'#!/bin/sh\n[ "$*" = "account get-access-token --output json --resource {RESOURCE}" ] &&\n'
        'echo \'{"accessToken": "cli.1", "expires_on": 4102444800}\'\n'
    )
    (folder / "az").chmod(0o755)
    return {"AZURE_CONFIG_DIR": folder, "PATH": folder}


def test_the_order_of_identities(azure, entra, shell, tmp_path):
    entra.certificate = write_certificate(tmp_path / "app.pem")
    (tmp_path / "token").write_text("federated\n")
    azure.signatures = [make_sas()]
    chain = [
        ("SharedKey", {"AZURE_STORAGE_KEY": ACCOUNT_KEY}),
        ("sas", {"AZURE_STORAGE_SAS_TOKEN": azure.signatures[0]}),
        ("secret", {"AZURE_CLIENT_SECRET": SECRET + "\n"}),
        ("certificate", {"AZURE_CLIENT_CERTIFICATE_PATH": tmp_path / "app.pem"}),
        ("federated", {"AZURE_FEDERATED_TOKEN_FILE": tmp_path / "token", "AZURE_TENANT_ID": "tenant"}),
        ("app", {"IDENTITY_ENDPOINT": f"{entra.endpoint}/app", "IDENTITY_HEADER": SECRET}),
        ("assigned", {"AZURE_CLIENT_ID": "client"}),
        ("system", {"NEEDLE_AZURE_MANAGED_IDENTITY": "on"}),
        ("cli", fake_cli(azure, tmp_path)),
    ]
    settings = {"NEEDLE_AZURE_MANAGED_IDENTITY": "off"}
    for expected, more in reversed(chain):
        settings |= more
        assert identity_of(azure, shell(entra.env(**settings))) == expected
    del settings["AZURE_STORAGE_KEY"], settings["AZURE_STORAGE_SAS_TOKEN"]
    for only, expected in [("prod", "secret"), ("dev", "cli"), ("managedidentitycredential", "app")]:
        assert identity_of(azure, shell(entra.env(**settings, AZURE_TOKEN_CREDENTIALS=only))) == expected


def test_a_token_is_kept_until_the_store_refuses_it(azure, entra, shell, tmp_path):
    file = tmp_path / "token"
    file.write_text("federated-1")
    store = shell(
        entra.env(AZURE_TENANT_ID="tenant", AZURE_CLIENT_ID="client", AZURE_FEDERATED_TOKEN_FILE=file)
    )
    assert identity_of(azure, store) == "federated-1"
    file.write_text("federated-2")
    assert identity_of(azure, store) == "federated-1"
    azure.tokens.clear()
    assert identity_of(azure, store) == "federated-2"
    azure.fault(error(403, "AuthorizationPermissionMismatch"))
    with fails("store_access_denied", "AZURE_FEDERATED_TOKEN_FILE", "Storage Blob Data Reader"):
        store.get(f"{azure.uri}/k")


PRINCIPAL = {"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "client"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({**PRINCIPAL, "AZURE_CLIENT_SECRET": "hunter2hunter2"}, ["AZURE_CLIENT_SECRET", "is current"]),
        ({"AZURE_CLIENT_SECRET": "hunter2"}, ["also needs AZURE_TENANT_ID"]),
        ({**PRINCIPAL, "AZURE_FEDERATED_TOKEN_FILE": "/absent"}, ["/absent"]),
        ({**PRINCIPAL, "AZURE_CLIENT_CERTIFICATE_PATH": __file__}, ["PEM"]),
        ({"AZURE_USERNAME": "me", "AZURE_PASSWORD": "hunter2"}, ["not supported"]),
        ({"AZURE_CLIENT_ID": "unknown"}, ["managed identity", "assign an identity"]),
        ({"MSI_ENDPOINT": "set"}, ["Cloud Shell"]),
        ({"AZURE_TOKEN_CREDENTIALS": "Other"}, ["names Other"]),
        ({"NEEDLE_AZURE_MANAGED_IDENTITY": "off"}, ["no credentials found", "az login"]),
        ({"AZURE_STORAGE_KEY": "hunter2="}, ["AZURE_STORAGE_KEY"]),
        ({"AZURE_STORAGE_ACCOUNT_KEY": "hunter22"}, ["AZURE_STORAGE_ACCOUNT_KEY", "is rejected"]),
        ({"AZURE_STORAGE_SAS_TOKEN": "sv=hunter2"}, ["no sig="]),
        ({"AZURE_STORAGE_SAS_TOKEN": "se=2020-01-01T00%3A00%3A00Z&sig=hunter2"}, ["expired at 2020-01-01"]),
        ({"AZURE_STORAGE_KEY": "hunter22", "AZURE_STORAGE_ACCOUNT": None}, ["AZURE_STORAGE_ACCOUNT"]),
        ({"AZURE_STORAGE_ANON": "true"}, ["not public"]),
    ],
)
def test_a_failure_names_its_source_and_never_goes_on_as_another(azure, entra, shell, settings, words):
    with fails("store_access_denied", *words) as caught:
        shell(entra.env(**settings)).stat(f"{azure.uri}/k")
    assert "hunter2" not in caught.value.message and not azure.tokens


def test_every_allocation_of_a_sign_in_may_fail(azure, entra, shell):
    store = shell(entra.env(**PRINCIPAL, AZURE_CLIENT_SECRET=SECRET))
    store.prefix = ["starve"]
    assert identity_of(azure, store) == "secret"


def test_another_clouds_metadata_service_is_no_identity(azure, entra, shell):
    entra.fault(Reply(404, b"<html>"))
    with fails("store_access_denied", "no credentials found"):
        shell(entra.env()).get(f"{azure.uri}/k")


@pytest.mark.parametrize("status", [410, 429, 500])
def test_a_busy_metadata_service_does_not_lead_to_another_identity(azure, entra, shell, tmp_path, status):
    entra.answer = lambda request: Reply(status, b"{}")
    with fails("store_access_denied", "managed identity", f"HTTP {status}"):
        shell(entra.env(**fake_cli(azure, tmp_path))).get(f"{azure.uri}/k")
    assert not azure.log


def test_connection_strings_and_signatures_as_people_paste_them(azure, entra, shell):
    azure.signatures = [sas := make_sas()]
    text = connection_string(azure.endpoint)
    for pasted in (
        f'"{text}"\r\n',
        text.replace(";", "; ").replace("AccountKey", "accountkey"),
        text + "Other=1",
    ):
        assert identity_of(azure, shell(azure.env(), AZURE_STORAGE_CONNECTION_STRING=pasted)) == "SharedKey"
    for pasted in (f"?{sas}\n", unquote(sas), f"https://{HOST}/lake?{sas}"):
        assert identity_of(azure, shell(azure.env(AZURE_STORAGE_SAS_TOKEN=pasted))) == "sas"
    nameless = f"BlobEndpoint={azure.endpoint};SharedAccessSignature={sas}"
    assert shell(AZURE_STORAGE_CONNECTION_STRING=nameless).get("az://lake/k") == b"data"
    for bad in ("hunter2", "DefaultEndpointsProtocol=https", "AccountName=a/b;AccountKey=hunter2"):
        with fails("bad_request", "AZURE_STORAGE_CONNECTION_STRING") as caught:
            shell(azure.env(), AZURE_STORAGE_CONNECTION_STRING=bad).get("az://lake/k")
        assert "hunter2" not in caught.value.message
    with fails("bad_request", "no storage account"):
        shell().get("az://lake/k")


@pytest.mark.parametrize("host", ["other.dfs.core.windows.net", f"{ACCOUNT}.dfs.core.chinacloudapi.cn"])
def test_a_key_or_sas_stays_with_its_account(azure, shell, host):
    for env in (azure.env(), azure.env(AZURE_STORAGE_SAS_TOKEN=make_sas())):
        with fails("store_access_denied", "serves only its own"):
            shell(env).get(f"abfss://lake@{host}/k")
    assert not azure.log


def test_a_token_goes_to_no_host_outside_azure(entra, shell):
    with fails("bad_request", "none of Azure's clouds"):
        shell(entra.env()).get("abfss://lake@a.dfs.example.invalid/k")


def test_options_in_python_outrank_the_environment(azure, entra, tmp_path, monkeypatch):
    import needle

    for name, value in entra.env(AZURE_STORAGE_KEY="d3Jvbmc=").items():
        monkeypatch.setenv(name, value)
    azure.signatures, lake = [sas := make_sas()], fill(azure, [0])
    azure.tokens.add("given")
    for number, options in enumerate(
        [
            {"connection_string": connection_string(azure.endpoint)},
            {"account": ACCOUNT, "account_key": ACCOUNT_KEY, "endpoint": azure.endpoint},
            {"sas_token": sas},
            {"tenant_id": "tenant", "client_id": "client", "client_secret": SECRET},
            {"client_id": "client"},
            {"credentials": lambda: needle.Credentials(bearer_token="given")},
            {"credentials": lambda: needle.Credentials(bearer_token=sas)},
            {"anonymous": True},
        ]
    ):
        azure.public, given = "anonymous" in options, needle.Azure(**options)
        report = needle.build_index(
            lake, tmp_path / str(number), key_column="k", store=needle.Store(azure=given)
        )
        assert report["files_scanned"] == 1
        stored = repr(given).encode() + b"".join(
            path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()
        )
        assert not any(secret.encode() in stored for secret in (ACCOUNT_KEY, sas, SECRET))

    store = needle.Store(azure=needle.Azure(credentials=lambda: needle.Credentials(bearer_token=sas)))
    with pytest.raises(needle.StoreError, match="only to its own account"):
        needle.build_index("abfss://lake@other/d", tmp_path / "other", key_column="k", store=store)
    with pytest.raises(needle.BadRequestError, match="only one of"):
        needle.Store(azure=needle.Azure(account_key=ACCOUNT_KEY, sas_token=sas))
