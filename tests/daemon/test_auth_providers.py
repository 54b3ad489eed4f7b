"""Tokens of identity providers: their keys in a JWKS or in certificates, their rotation, and their claims."""

import base64
import datetime
import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

import needle
from support.daemon import eventually, run_needled
from support.faults import starve
from support.remote_lake import day_table, parquet_bytes
from support.tokens import OPERATOR, SECRET, claims, hand_signed, key_pair, token
from support.web import Reply, WebServer


def private_key(kind, owner):
    return serialization.load_pem_private_key(key_pair(kind, owner)[0].encode(), None)


def jwk(kind, owner, **members):
    algorithm = jwt.algorithms.ECAlgorithm if kind in ("ES256", "P-384") else jwt.algorithms.RSAAlgorithm
    return {**algorithm.to_jwk(private_key(kind, owner).public_key(), as_dict=True), "kid": owner, **members}


def jwks(*keys):
    return json.dumps({"keys": keys})


def certificate(kind, owner, issuer=None, encoding=serialization.Encoding.PEM):
    def name(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    builder = x509.CertificateBuilder(
        name(issuer or owner),
        name(owner),
        private_key(kind, owner).public_key(),
        x509.random_serial_number(),
        datetime.datetime(2020, 1, 1),
        datetime.datetime(2021, 1, 1),
    )
    made = builder.sign(private_key(kind, issuer or owner), hashes.SHA256()).public_bytes(encoding)
    return made.decode() if encoding is serialization.Encoding.PEM else base64.b64encode(made).decode()


def signed(kind, owner, kid=..., **given):
    kid = owner if kid is ... else kid
    return token(kind, key_pair(kind, owner)[0], {"kid": kid} if kid else None, **(given or {"all": True}))


def verdict(auth, text):
    try:
        auth.verify(text)
    except needle.AuthError as error:
        return str(error)
    return "accepted"


@pytest.mark.parametrize("kind", ["RS256", "ES256"])
def test_each_form_of_a_key(kind):
    chain = certificate(kind, "ours", issuer="theirs") + certificate(kind, "theirs")
    der = certificate(kind, "ours", encoding=serialization.Encoding.DER)
    for text in [
        jwks(jwk(kind, "ours", use="sig", alg=kind)),
        "\ufeff \r\n" + jwks({"kty": "OKP", "x": "AA"}, jwk("RSA-1024", "weak"), 7, jwk(kind, "ours")),
        json.dumps(jwk(kind, "ours")),
        jwks({"kid": "ours", "kty": jwk(kind, "ours")["kty"], "x5c": [der]}),
        json.dumps({"ours": certificate(kind, "ours")}),
        certificate(kind, "ours").replace("\n", "\r\n"),
        chain,
    ]:
        auth = needle.Auth(public_keys=text)
        assert verdict(auth, signed(kind, "ours")) == verdict(auth, signed(kind, "ours", None)) == "accepted"
        assert "signature is wrong" in verdict(auth, signed(kind, "theirs", "ours"))


def test_the_kid_picks_the_key():
    auth = needle.Auth(public_keys=jwks(jwk("ES256", "ours"), jwk("ES256", "theirs")))
    assert verdict(auth, signed("ES256", "theirs")) == "accepted"
    assert "signature is wrong" in verdict(auth, signed("ES256", "theirs", "ours"))
    assert '"kid"' in verdict(auth, signed("ES256", "ours", "../other"))


def test_keys_for_other_uses_verify_nothing():
    secret = {"kty": "oct", "k": base64.urlsafe_b64encode(SECRET.encode()).decode().rstrip("=")}
    for members in ({"use": "enc"}, {"key_ops": ["encrypt"]}, {"alg": "PS256"}):
        auth = needle.Auth(public_keys=jwks(jwk("RS256", "ours", **members), jwk("ES256", "ours"), secret))
        assert "algorithm" in verdict(auth, signed("RS256", "ours"))
        assert "algorithm" in verdict(auth, hand_signed({"alg": "HS256"}, claims(all=True)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda: jwks(jwk("P-384", "ours")), "no key for RS256"),
        (lambda: '{"keys": [', "not valid JSON"),
        (lambda: '{"jwks_uri": "https://a/b"}', "jwks_uri"),
        (lambda: "<html>", "no JWKS"),
        (lambda: certificate("RSA-1024", "ours"), "1024 bits"),
        (lambda: certificate("ES256", "ours")[:200], "X.509"),
    ],
)
def test_unusable_keys_are_refused_by_name(tmp_path, text, cause):
    (tmp_path / "keys").write_text(text())
    with pytest.raises(needle.BadRequestError, match=f"keys.*{cause}"):
        needle.Auth(key_sources=tmp_path / "keys")


def test_keys_never_come_over_plain_http_from_another_host():
    with pytest.raises(needle.BadRequestError, match="use https"):
        needle.Auth(key_sources="http://login.invalid/keys")


class Provider(WebServer):
    def __init__(self, *owners):
        super().__init__()
        self.publish(*owners)

    def publish(self, *owners):
        self.reply = Reply(200, jwks(*(jwk("ES256", owner) for owner in owners)).encode())

    def answer(self, request):
        return self.reply


def test_a_new_key_works_at_once_and_strangers_cannot_flood_the_provider():
    with Provider("ours") as provider, ThreadPoolExecutor(4) as pool:
        auth = needle.Auth(key_sources=provider.endpoint + "/keys")
        assert verdict(auth, signed("ES256", "ours")) == "accepted" and len(provider.log) == 1
        provider.publish("ours", "theirs")
        assert set(pool.map(verdict, [auth] * 8, [signed("ES256", "theirs")] * 8)) == {"accepted"}
        assert all('"kid"' in verdict(auth, signed("ES256", "ours", str(kid))) for kid in range(100))
        assert len(provider.log) < 10


def test_a_failed_read_keeps_the_keys_and_a_withdrawn_key_stops(caplog):
    with Provider("ours") as provider, caplog.at_level(logging.WARNING):
        auth = needle.Auth(key_sources=provider.endpoint + "/keys?s3cret", key_refresh=1)
        remembered = signed("ES256", "ours")
        provider.reply = Reply(404)
        eventually(lambda: verdict(auth, remembered) == "accepted" and "status 404" in caplog.text)
        assert verdict(auth, remembered) == "accepted" and "s3cret" not in caplog.text
        provider.publish()
        eventually(lambda: verdict(auth, remembered) != "accepted")


def test_wrong_tokens_do_not_queue_behind_a_provider_that_hangs(caplog):
    with Provider("ours") as provider, ThreadPoolExecutor(1) as pool, caplog.at_level(logging.WARNING):
        auth = needle.Auth(key_sources=provider.endpoint + "/keys", key_refresh=1)
        right, asked, released = signed("ES256", "ours"), threading.Event(), threading.Event()
        provider.reply = Reply(404)
        eventually(lambda: verdict(auth, right) == "accepted" and "status 404" in caplog.text)
        provider.answer = lambda request: asked.set() or (released.wait() and Reply(404))
        reader = pool.submit(eventually, lambda: verdict(auth, right) and asked.is_set())
        try:
            assert asked.wait(60) and '"kid"' in verdict(auth, signed("ES256", "theirs"))
            assert not reader.done()
        finally:
            released.set()


def test_any_allocation_of_a_verification_may_fail(tmp_path):
    (tmp_path / "keys.pem").write_text(certificate("ES256", "theirs"))
    (tmp_path / "keys.json").write_text(jwks(jwk("RS256", "theirs"), jwk("RS256", "ours")))
    text = signed("RS256", "ours", org={"id": "7"}, scp=["read"], tables=["t"])
    assert starve("provider-verify", tmp_path, 1, TOKEN=text) > 50


MAPPED = {
    "namespace_claim": "org_id",
    "scope_claim": "scp",
    "read_scope": "ev.read",
    "write_scope": "ev.write",
}


@pytest.mark.parametrize(
    ("names", "given", "granted"),
    [
        (MAPPED, {"org_id": 7, "scp": ["ev.read", 1], "namespace": "8"}, {"namespace": "7"}),
        (MAPPED, {"org_id": "a", "scp": "x ev.write"}, {"namespace": "a", "scope": "write"}),
        (MAPPED, {"org_id": "a", "scp": "ev.read", "key": "k"}, {"namespace": "a", "key": "k"}),
        ({"key_claim": "https://a.b/c.id"}, {"https://a.b/c": {"id": "k"}}, {"key": "k"}),
        (
            {"tables_claim": "a.b"},
            {"a.b": ["t"], "a": {"b": ["u"]}, "key": "k"},
            {"key": "k", "tables": ["t"]},
        ),
        (MAPPED, {"scp": "ev.read", "all": True, "namespace": "8", "key": "k"}, '"org_id"'),
        (MAPPED, {"org_id": ["a", "b"], "scp": "ev.read"}, '"org_id" is not'),
        (MAPPED, {"org_id": None, "scp": "ev.read", "all": True}, '"org_id" is not'),
        (MAPPED, {"org_id": "a", "scp": ["read", "ev.reader"]}, '"scp": "ev.read"'),
        (MAPPED, {"org_id": "a"}, '"scp"'),
        ({"tables_claim": "t"}, {"all": True}, '"t"'),
    ],
)
def test_a_providers_claims_stand_for_ours(names, given, granted):
    auth = needle.Auth(secret=SECRET, **names)
    if isinstance(granted, str):
        assert granted in verdict(auth, token(**given))
    else:
        assert auth.verify(token(**given)).describe() == {"operator": False, "scope": "read", **granted}


@pytest.mark.parametrize("setting", ["--jwt-jwks", "--jwt-public-key"])
def test_the_daemon_follows_a_file_with_no_restart(serve, tmp_path, setting):
    (tmp_path / "a.parquet").write_bytes(parquet_bytes(day_table(0)))
    needle.build_index(tmp_path / "a.parquet", tmp_path / "idx", key_column="k")
    file = tmp_path / "keys"

    def publish(owner):
        file.write_text(jwks(jwk("ES256", owner)) if "jwks" in setting else certificate("ES256", owner))

    def status(owner, key="user7"):
        bearer = signed("ES256", owner, sub="user7", scp=["read"])
        return daemon.get("/v1/query", token=bearer, key=key).status

    publish("ours")
    names = ["--jwt-key-claim", "sub", "--jwt-scope-claim", "scp"]
    daemon = serve("--index", tmp_path / "idx", setting, file, "--token", OPERATOR, *names)
    assert (status("ours"), status("ours", "user8"), status("theirs")) == (200, 403, 401)
    publish("theirs")
    assert (status("theirs"), status("ours")) == (200, 401)
    assert daemon.logged("jwt_keys")


def test_the_daemon_does_not_start_without_its_keys(tmp_path):
    needle.init_lake(tmp_path / "lake")
    with Provider() as provider:
        provider.reply = Reply(403)
        failed = run_needled(
            "--lake", tmp_path / "lake", "--jwt-jwks", provider.endpoint, "--check", status=1
        )
    assert "status 403" in failed.stderr
