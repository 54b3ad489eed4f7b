"""For the same environment and files, Needle acts as the same identity at the same endpoint as botocore.

Requests go to loopback mocks only. The hosts of AWS are compared without sending anything.
"""

import contextlib
import itertools
import json
import os
import subprocess

import botocore.credentials
import botocore.session
import botocore.tokens
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.aws import Aws, iso_time, sign_in_file, signer_of
from support.buckets import error
from support.paths import BUILD_DIR
from support.store_shell import StoreError, fails
from support.web import Reply

URI = "s3://lake/k"
LOADER = botocore.loaders.create_loader()
ENV_KEYS = dict(AWS_ACCESS_KEY_ID="ENV", AWS_SECRET_ACCESS_KEY="s")
WEB = dict(AWS_ROLE_ARN="arn:aws:iam::123456789012:role/env", AWS_WEB_IDENTITY_TOKEN_FILE="{home}/jwt")
AGENT = dict(AWS_CONTAINER_CREDENTIALS_FULL_URI="{url}/agent")
IMDS = dict(AWS_EC2_METADATA_DISABLED=None)
NO_URL = dict(AWS_ENDPOINT_URL=None)
NO_REGION = dict(AWS_DEFAULT_REGION=None)
PROCESS = """credential_process = sh -c 'true ; cat "$0"' "{home}/my keys.json"\n"""
SSO_ROLE = "sso_account_id = 111\nsso_role_name = Read+Only\n"
LEGACY_SSO = SSO_ROLE + "sso_start_url = https://start.example\nsso_region = us-west-2\n"
SERVICES = "[services x]\ns3 =\n  endpoint_url = {url}/service\nsts =\n  endpoint_url = {url}/sts\n"


def keys(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key = s\n"


def role(name, **settings):
    lines = "".join(f"{key} = {value}\n" for key, value in settings.items())
    return f"role_arn = arn:aws:iam::123456789012:role/{name}\n{lines}"


def sso(session):
    shared = "sso_start_url = https://start.example\nsso_region = us-west-2\n"
    return f"{SSO_ROLE}sso_session = {session}\n[sso-session {session}]\n{shared}"


def row(expected, config="", credentials="", **env):
    """`expected` starts the access key. After a "!", both must fail, and Needle's error has those words.
    Each file starts in its default profile."""
    return expected, config, credentials, env


BASE = "[profile base]\n"
ROWS = {
    "variables before a profile": row("ENV", keys("CONFIG"), keys("FILE"), **ENV_KEYS),
    "variables before AWS_PROFILE": row("ENV", BASE + keys("BASE"), AWS_PROFILE="base", **ENV_KEYS),
    "variables before a role": row("ENV", role("a", credential_source="Environment"), **ENV_KEYS),
    "the older token first": row("ENV", AWS_SECURITY_TOKEN="old", AWS_SESSION_TOKEN="new", **ENV_KEYS),
    "half of the variables": row("!secret key", keys("CONFIG"), AWS_ACCESS_KEY_ID="ENV"),
    "a missing profile": row("!is in neither", AWS_PROFILE="absent", **ENV_KEYS),
    "AWS_DEFAULT_PROFILE first": row(
        "A", "", f"[a]\n{keys('A')}[b]\n{keys('B')}", AWS_DEFAULT_PROFILE="a", AWS_PROFILE="b"
    ),
    "credentials before config": row("FILE", keys("CONFIG") + "aws_session_token = other\n", keys("FILE")),
    "keys split over the files": row("!secret key", "aws_secret_access_key = s\n", "aws_access_key_id = A\n"),
    "an old token in a file": row("FILE", "", keys("FILE") + "aws_security_token = old\n"),
    "profile default replaces default": row("B", keys("A") + "region = x\n[profile default]\n" + keys("B")),
    "a quoted name": row("Q", "[profile 'a b']\n" + keys("Q"), AWS_PROFILE="a b"),
    "the DEFAULT section": row("SHARED", "", "[DEFAULT]\n" + keys("SHARED")),
    "an indented line continues": row("CONFIG", keys("CONFIG") + "output = json\n  " + role("a")),
    "a setting twice": row("!twice", "", keys("A") + keys("B")),
    "a section twice": row("!twice", "", keys("A") + "[default]\n" + keys("B")),
    "a line without a value": row("!line 2", "hunter2\n", **ENV_KEYS),
    "a variable in a path": row(
        "BOTO", AWS_PROFILE="Credentials", AWS_SHARED_CREDENTIALS_FILE="${{HOME}}/boto"
    ),
    "a boto file before the container": row("BOTO", BOTO_CONFIG="{home}/boto", **AGENT),
    "web identity before keys": row("sts(env;jwt", keys("CONFIG"), keys("FILE"), **WEB),
    "web identity after a role": row("sts(a;B", role("a", source_profile="base") + BASE + keys("B"), **WEB),
    "web identity in a profile": row(
        "sts(a;jwt",
        role("a", web_identity_token_file="{home}/jwt", external_id="no", role_session_name="ours"),
    ),
    "web identity from both": row(
        "sts(env;jwt",
        role("a", web_identity_token_file="{home}/jwt"),
        AWS_ROLE_ARN=WEB["AWS_ROLE_ARN"],
        AWS_ROLE_SESSION_NAME="ours2",
    ),
    "web identity without a role": row("!AWS_ROLE_ARN", keys("A"), AWS_WEB_IDENTITY_TOKEN_FILE="{home}/jwt"),
    "web identity without its file": row(
        "!absent", keys("A"), **{**WEB, "AWS_WEB_IDENTITY_TOKEN_FILE": "{home}/absent"}
    ),
    "a role's settings": row(
        "sts(a;B",
        role("a", source_profile="base", external_id="e=1", duration_seconds=1800, role_session_name="ours")
        + BASE
        + keys("B"),
    ),
    "a duration in words": row(
        "sts(a;A", keys("A") + role("a", source_profile="default", duration_seconds="long")
    ),
    "a chain of roles": row(
        "sts(a;sts(b;C",
        role("a", source_profile="base") + BASE + role("b", source_profile="c"),
        "[c]\n" + keys("C"),
    ),
    "a source's keys before its role": row(
        "sts(a;B",
        role("a", source_profile="base") + BASE + keys("B") + role("b", source_profile="c"),
        "[c]\n" + keys("C"),
    ),
    "a source with a web identity": row(
        "sts(a;sts(b;jwt",
        role("a", source_profile="base") + BASE + role("b", web_identity_token_file="{home}/jwt"),
        **WEB,
    ),
    "a source with a process": row("sts(a;PROCESS", role("a", source_profile="base") + BASE + PROCESS),
    "a source with SSO": row("sts(a;sso:valid", role("a", source_profile="base") + BASE + sso("valid")),
    "an empty source": row("!no credentials", role("a", source_profile="base") + BASE, **AGENT),
    "a missing source": row("!is in neither", role("a", source_profile="base"), **AGENT),
    "a circle": row(
        "!circle", keys("A") + role("a", source_profile="base") + BASE + role("b", source_profile="default")
    ),
    "two sources": row(
        "!either", keys("A") + role("a", source_profile="default", credential_source="EcsContainer"), **AGENT
    ),
    "no source": row("!either", keys("A") + role("a")),
    "an unknown source": row("!Lambda", role("a", credential_source="Lambda"), **AGENT),
    "a container as source": row("sts(a;container", role("a", credential_source="EcsContainer"), **AGENT),
    "an instance as source": row(
        "sts(a;instance", role("a", credential_source="Ec2InstanceMetadata"), **IMDS
    ),
    "a refused role": row("!trust policy", keys("A") + role("denied", source_profile="default"), **AGENT),
    "a process before config": row("PROCESS", keys("CONFIG") + PROCESS),
    "a process after credentials": row("FILE", PROCESS, keys("FILE")),
    "a process on two lines": row("PROCESS", "credential_process = cat\n  {home}/my\\ keys.json\n"),
    "a process that fails": row("!status 1", keys("A") + "credential_process = false\n"),
    "a process without a version": row("!Version", "credential_process = echo hunter2\n", **AGENT),
    "a process with an open quote": row("!quote", "credential_process = echo 'hunter2\n", **AGENT),
    "legacy SSO before keys": row("sso:legacy:111:Read+Only", LEGACY_SSO, keys("FILE")),
    "an SSO session": row("sso:valid", sso("valid")),
    "an SSO session is refreshed": row("sso:refreshed", sso("old")),
    "an SSO session outlasts a failed refresh": row("sso:ending", sso("ending")),
    "an expired SSO session": row("!aws sso login --profile default", sso("dead"), **AGENT),
    "a revoked SSO session": row("!aws sso login", sso("revoked-hunter2")),
    "SSO without a sign-in": row("!aws sso login", sso("never"), **AGENT),
    "SSO that disagrees": row("!differs", "sso_region = eu-west-1\n" + sso("valid")),
    "SSO without a region": row("!lacks sso_", SSO_ROLE, keys("FILE")),
    "an SSO session without a role": row("FILE", sso("valid").removeprefix(SSO_ROLE), keys("FILE")),
    "a container before the instance": row(
        "container:a", AWS_CONTAINER_AUTHORIZATION_TOKEN="a", **AGENT, **IMDS
    ),
    "a container's token file": row(
        "container:jwt",
        AWS_CONTAINER_AUTHORIZATION_TOKEN="a",
        AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE="{home}/jwt",
        **AGENT,
    ),
    "IMDSv2": row("instance:session", **IMDS),
    "IMDS named by the profile": row(
        "instance",
        "ec2_metadata_service_endpoint = {url}/imds\n",
        **IMDS,
        AWS_EC2_METADATA_SERVICE_ENDPOINT=None,
    ),
    "IMDSv1 after a refusal": row("instance:v1", token_reply=Reply(403), **IMDS),
    "IMDSv1 after a silence": row("instance:v1", token_reply=Reply(cut=0, stall=True), **IMDS),
    "IMDSv1 disabled": row("!hop limit", token_reply=Reply(403), AWS_EC2_METADATA_V1_DISABLED="true", **IMDS),
    "IMDSv1 disabled by the profile": row(
        "!IMDSv1", "ec2_metadata_v1_disabled = True\n", token_reply=Reply(404), **IMDS
    ),
    "IMDS disabled": row("!no credentials found"),
    "the region of the profile": row("A", keys("A") + "region = sa-east-1\n", **NO_REGION),
    "the region of the variable": row("A", keys("A") + "region = sa-east-1\n"),
    "the region in credentials": row(
        "A", "region = sa-east-1\n", keys("A") + "region = me-south-1\n", **NO_REGION
    ),
    "no region": row("A", keys("A"), **NO_REGION),
    "not the region of a source": row(
        "sts(a;B:sa-east-1",
        "region = sa-east-1\n"
        + role("a", source_profile="base")
        + BASE
        + keys("B")
        + "region = me-south-1\n",
        **NO_REGION,
    ),
    "a variable for each service": row(
        "sts(env",
        "services = x\n" + SERVICES,
        AWS_ENDPOINT_URL_S3="{url}/s3",
        AWS_ENDPOINT_URL_STS="{url}/other",
        **WEB,
    ),
    "the general variable before services": row("sts(env", "services = x\n" + SERVICES, **WEB),
    "services before the profile": row(
        "sts(env;jwt1;sts", "endpoint_url = {url}/all\nservices = x\n" + SERVICES, **WEB, **NO_URL
    ),
    "the profile's endpoint": row(
        "sts(env;jwt1;all", "endpoint_url = {url}/all\ns3 =\n  endpoint_url = {url}/no\n", **WEB, **NO_URL
    ),
    "missing services": row("![services x]", "endpoint_url = {url}\nservices = x\n", **ENV_KEYS, **NO_URL),
    "an endpoint before FIPS": row(
        "sts(env", AWS_USE_FIPS_ENDPOINT="true", AWS_USE_DUALSTACK_ENDPOINT="true", **WEB
    ),
}


@pytest.fixture
def aws():
    with Aws() as server:
        yield server


@pytest.fixture
def arrange(aws, tmp_path, monkeypatch):
    """Writes the files of AWS's tools, and sets the environment of this process and so of its children."""
    cache = tmp_path / ".aws/sso/cache"
    for provider in (botocore.credentials.SSOProvider, botocore.tokens.SSOTokenProvider):
        monkeypatch.setattr(provider, "_SSO_TOKEN_CACHE_DIR", str(cache))

    def write(config="", credentials="", **env):
        aws.token_reply = env.pop("token_reply", aws.token_reply)
        client = dict(clientId="id", clientSecret="cs", registrationExpiresAt=iso_time(9000))
        sessions = {"valid": 3600, "old": -60, "ending": 600, "dead": -60, "revoked-hunter2": 3600}
        for name, life in {**sessions, "https://start.example": 3600}.items():
            token = dict(accessToken=name if name in sessions else "legacy", expiresAt=iso_time(life))
            refresh = "r1" if name == "old" else "spent"
            sign_in_file(cache, name, "sha1").write_text(
                json.dumps({**token, **client, "refreshToken": refresh})
            )
        made = dict(
            Version=1, AccessKeyId="PROCESS", SecretAccessKey="s", SessionToken="t", Expiration=iso_time(3600)
        )
        (tmp_path / "my keys.json").write_text(json.dumps(made))
        (tmp_path / "jwt").write_text("jwt1")
        (tmp_path / "boto").write_text("[Credentials]\n" + keys("BOTO"))
        places = dict(home=tmp_path, url=aws.endpoint)
        (tmp_path / ".aws/config").write_text("[default]\n" + config.format(**places))
        (tmp_path / ".aws/credentials").write_text("[default]\n" + credentials.format(**places))
        usual = dict(
            HOME="{home}", AWS_CONFIG_FILE=None, AWS_SHARED_CREDENTIALS_FILE=None, AWS_MAX_ATTEMPTS="1"
        )
        usual.update(
            AWS_ENDPOINT_URL="{url}",
            AWS_EC2_METADATA_SERVICE_ENDPOINT="{url}",
            AWS_DEFAULT_REGION="eu-west-1",
        )
        usual.update(https_proxy="{url}", http_proxy="{url}")  # so that no fault can lead past loopback
        for name, value in {**usual, **env}.items():
            if value is None:
                monkeypatch.delenv(name, raising=False)
            else:
                monkeypatch.setenv(name, value.format(**places))

    return write


def botocore_session():
    session = botocore.session.Session()
    session.register_component("data_loader", LOADER)  # parsing the models once saves most of the time
    return session


def botocore_reads():
    client = botocore_session().create_client("s3")
    with contextlib.closing(client):
        return client.get_object(Bucket="lake", Key="k")["Body"].read()


@pytest.mark.parametrize("name", ROWS)
def test_identity_region_and_endpoint(aws, arrange, shell, name):
    expected, config, credentials, env = ROWS[name]
    arrange(config, credentials, **env)
    if expected.startswith("!"):
        with pytest.raises(StoreError) as caught:
            shell().get(URI)
        assert expected[1:] in caught.value.message and "hunter2" not in caught.value.message
        with pytest.raises(
            (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError, OSError, ValueError)
        ):
            botocore_reads()
        assert not any(request.path.endswith("/lake/k") for request in aws.log)
        return
    assert shell().get(URI) == b"data"
    ours = aws.log[-1]
    arrange(config, credentials, **env)
    assert botocore_reads() == b"data"
    theirs = aws.log[-1]
    assert (signer_of(ours), ours.target) == (signer_of(theirs), theirs.target)
    assert signer_of(ours)[0].startswith(expected)


@pytest.mark.parametrize(
    ("config", "env", "words"),
    [
        (keys("A") + role("a", source_profile="default", mfa_serial="arn:mfa"), {}, "mfa_serial"),
        ("", dict(AWS_CREDENTIAL_FILE="{home}/boto"), "AWS_CREDENTIAL_FILE"),
        ("[ profile a ]\n" + keys("A"), dict(AWS_PROFILE="a"), "blanks"),
        ("sso_session = x\n", {}, "aws configure sso"),
    ],
)
def test_what_is_not_supported_ends_the_search(aws, arrange, shell, config, env, words):
    arrange(config, **AGENT, **env)
    with pytest.raises(StoreError, match=words):
        shell().get(URI)
    assert not aws.log


@pytest.mark.parametrize(
    "name",
    [
        "a chain of roles",
        "a source with a process",
        "an SSO session is refreshed",
        "services before the profile",
        "a container's token file",
        "IMDSv2",
    ],
)
def test_every_allocation_may_fail(aws, arrange, shell, name):
    expected, config, credentials, env = ROWS[name]
    arrange(config, credentials, **env)
    store = shell()
    store.prefix = ["starve"]
    assert store.get(URI) == b"data"
    assert signer_of(aws.log[-1])[0].startswith(expected)


def test_a_renewal_never_changes_the_source(aws, arrange, shell):
    arrange(keys("A"), **AGENT)
    store = shell()
    store.get(URI)
    arrange(**AGENT)
    aws.fault(error(400, "ExpiredToken"))
    with fails("store_access_denied", 'profile "default"', "container"):
        store.get(URI)


@pytest.mark.parametrize("code", ["Throttling", "RequestLimitExceeded", "IDPCommunicationError"])
def test_sts_is_retried(aws, arrange, shell, code):
    arrange(**WEB)
    aws.fault(error(400, code), times=2)
    assert shell().get(URI) == b"data"
    aws.fault(error(400, code), times=2)
    with fails("store_access_denied", "throttling") as caught:
        shell(NEEDLE_STORE_MAX_ATTEMPTS=2).get(URI)
    assert "trust policy" not in caught.value.message


def test_a_refreshed_sso_token_is_stored_for_botocore(aws, arrange, shell, tmp_path):
    arrange(sso("old"))
    shell().get(URI)
    file = sign_in_file(tmp_path / ".aws/sso/cache", "old", "sha1")
    assert (json.loads(file.read_text())["refreshToken"], file.stat().st_mode & 0o777) == ("r2", 0o600)
    botocore_reads()
    assert [request.path for request in aws.log].count("/token") == 1
    assert signer_of(aws.log[-1])[0].startswith("sso:refreshed")


def test_aws_login(aws, arrange, shell, tmp_path):
    """botocore cannot take part, since it needs awscrt for this."""
    arrange("login_session = arn:me\n" + keys("CONFIG") + PROCESS)
    with fails("store_access_denied", "aws login --profile default"):
        shell().get(URI)
    aws.login_key = ec.generate_private_key(ec.SECP256R1())
    pem = aws.login_key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    file = sign_in_file(tmp_path / ".aws/login/cache", "arn:me", "sha256")

    def identity(life, refresh):
        cached = dict(
            accessKeyId="cached",
            secretAccessKey="s",
            sessionToken="t",
            accountId="1",
            expiresAt=iso_time(life),
        )
        file.write_text(
            json.dumps(dict(accessToken=cached, refreshToken=refresh, dpopKey=pem.decode(), clientId="id"))
        )
        store = shell()
        store.prefix = ["starve"]
        store.get(URI)
        return signer_of(aws.log[-1])[0]

    assert identity(900, "r1") == identity(100, "spent") == "cached"
    assert identity(-10, "r1") == "login:refreshed"
    stored = json.loads(file.read_text())
    assert (stored["refreshToken"], stored["accessToken"]["accountId"]) == ("r2", "1")
    assert iso_time(600) < stored["accessToken"]["expiresAt"] <= iso_time(900)
    with fails("store_access_denied", "TOKEN_EXPIRED", "aws login"):
        identity(-10, "spent")


@pytest.mark.parametrize(
    ("profile", "variable", "of_requests", "trusted"),
    [
        (None, None, None, False),
        ("right", None, "wrong", True),
        ("wrong", None, "right", False),
        ("wrong", "right", None, True),
        ("right", "wrong", None, False),
        (None, None, "right", True),
    ],
)
def test_the_ca_bundle(arrange, shell, certificates, profile, variable, of_requests, trusted):
    with Aws(certificates["right"]) as secure:
        config = f"ca_bundle = {certificates[profile]}\n" if profile else ""
        bundles = dict(
            AWS_CA_BUNDLE=certificates.get(variable), REQUESTS_CA_BUNDLE=certificates.get(of_requests)
        )
        arrange(config, AWS_ENDPOINT_URL=secure.endpoint, **bundles, **WEB)
        if trusted:
            assert shell().get(URI) == botocore_reads() == b"data"
            return
        with pytest.raises(StoreError, match="not trusted"):
            shell().get(URI)
        with pytest.raises(botocore.exceptions.BotoCoreError, match="SSL"):
            botocore_reads()


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    files = {name: str(tmp_path_factory.mktemp("tls") / "both.pem") for name in ("right", "wrong")}
    for name, file in files.items():
        command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        command += " -addext subjectAltName=IP:127.0.0.1 -keyout /dev/stdout"
        with open(file, "wb") as out:
            out.write(subprocess.run(command.split(), capture_output=True, check=True).stdout)
    return files


class NotSentError(Exception):
    pass


def stop(request, **_):
    raise NotSentError(request.url)


TARGETS = {
    "sts": ("get_caller_identity", {}),
    "sso": ("logout", dict(accessToken="t")),
    "sso_oidc": ("create_token", dict(clientId="c", clientSecret="s", grantType="g")),
    "signin": ("create_o_auth2_token", dict(tokenInput=dict(clientId="c", grantType="g"))),
    "glue": ("get_databases", {}),
    "s3tables": ("list_table_buckets", {}),
    "s3://lake/k": ("get_object", dict(Bucket="lake", Key="k")),
    "s3://a.b/k": ("get_object", dict(Bucket="a.b", Key="k")),
    "s3://b--usw2-lax1-az1--x-s3/k": ("get_object", dict(Bucket="b--usw2-lax1-az1--x-s3", Key="k")),
}
REGIONS = "us-east-1 cn-north-1 us-gov-west-1 us-gov-east-1 us-iso-east-1"
REGIONS += " us-isob-east-1 eu-isoe-west-1 us-isof-south-1 eusc-de-east-1"


def botocore_url(session, target):
    """Where botocore would send a request. The hook stops it first."""
    operation, arguments = TARGETS[target]
    try:
        client = session.create_client("s3" if ":" in target else target.replace("_", "-"))
        client.meta.events.register_first("request-created", stop)
        getattr(client, operation)(**arguments)
    except NotSentError as stopped:
        return str(stopped) if ":" in target else "/".join(str(stopped).split("/")[:3])
    except botocore.exceptions.BotoCoreError:
        return "error"


def needle_urls(*targets, **env):
    command = [BUILD_DIR / "tests/store/aws_hosts", *targets]
    lines = subprocess.run(
        command, env={**os.environ, **env}, capture_output=True, text=True, check=True
    ).stdout
    return ["error" if line.startswith("error") else line for line in lines.splitlines()]


def test_the_hosts_of_every_partition(arrange):
    partitions = LOADER.load_data("partitions")
    arrange(**ENV_KEYS, **NO_URL, AWS_S3_US_EAST_1_REGIONAL_ENDPOINT="regional")
    rules = {}
    for target in TARGETS:
        model = LOADER.load_service_model(
            "s3" if ":" in target else target.replace("_", "-"), "endpoint-rule-set-1"
        )
        rules[target] = botocore.endpoint_provider.EndpointProvider(model, partitions)

    def url(target, **parameters):
        bucket = TARGETS[target][1].get("Bucket")
        try:
            if bucket:
                return rules[target].resolve_endpoint(Bucket=bucket, **parameters).url + "/k"
            return rules[target].resolve_endpoint(**parameters).url
        except botocore.exceptions.EndpointResolutionError:
            return "error"

    for region, fips, dual in itertools.product(REGIONS.split(), (False, True), (False, True)):
        ours = needle_urls(
            *TARGETS,
            AWS_DEFAULT_REGION=region,
            AWS_USE_FIPS_ENDPOINT=str(fips),
            AWS_USE_DUALSTACK_ENDPOINT=str(dual),
        )
        assert ours == [url(target, Region=region, UseFIPS=fips, UseDualStack=dual) for target in TARGETS]


@pytest.mark.parametrize(
    ("config", "env"),
    [
        ("", NO_REGION),
        ("", dict(AWS_DEFAULT_REGION="us-east-1")),
        ("", dict(AWS_DEFAULT_REGION="fips-us-east-2")),
        ("defaults_mode = standard\n", dict(AWS_DEFAULT_REGION="us-east-1")),
        ("s3 =\n  us_east_1_regional_endpoint = regional\n", dict(AWS_DEFAULT_REGION="us-east-1")),
        ("sts_regional_endpoints = legacy\n", {}),
        ("sts_regional_endpoints = legacy\n", dict(AWS_DEFAULT_REGION="af-south-1")),
        ("use_fips_endpoint = true\nuse_dualstack_endpoint = TRUE\n", {}),
        ("use_fips_endpoint = true\n", dict(AWS_USE_FIPS_ENDPOINT="false")),
        ("s3 =\n  use_dualstack_endpoint = true\n  addressing_style = path\n", {}),
        ("s3 =\n  use_accelerate_endpoint = true\n", {}),
        ("ignore_configured_endpoint_urls = true\n", dict(AWS_ENDPOINT_URL="{url}")),
        ("endpoint_url = {url}\n", dict(AWS_IGNORE_CONFIGURED_ENDPOINT_URLS="true")),
        (
            "services = x\n[services x]\nglue =\n  endpoint_url = {url}\n",
            dict(AWS_ENDPOINT_URL_SSO_OIDC="{url}"),
        ),
        ("", dict(AWS_ENDPOINT_URL_S3="https://s3.eu-west-2.amazonaws.com")),
    ],
)
def test_the_settings_that_choose_a_host(arrange, config, env):
    arrange(config, **{**ENV_KEYS, **NO_URL, **env})
    session = botocore_session()
    targets = ["sts", "sso_oidc", "glue", "s3://lake/k"]
    assert needle_urls(*targets) == [botocore_url(session, target) for target in targets]


def test_the_parts_of_an_upload_are_equal_on_r2():
    parts = ["part:0", "part:999", "part:1000", "part:9999"]
    assert (
        needle_urls(*parts, NEEDLE_S3_ENDPOINT="https://a.eu.r2.cloudflarestorage.com") == [str(5 << 20)] * 4
    )
    assert needle_urls(*parts, NEEDLE_S3_PART_MB="64") == [str(64 << 20)] * 4
    assert needle_urls(*parts) == [str(megabytes << 20) for megabytes in (5, 5, 10, 2560)]
