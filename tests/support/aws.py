"""A loopback mock of the services that give out AWS credentials. Keys are named after how they were got."""

import hashlib
import json
import re
import time
from urllib.parse import parse_qsl

import jwt

from support.buckets import document, error, xml
from support.web import Reply, WebServer


def iso_time(seconds_from_now):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds_from_now))


def as_json(value, status=200):
    return Reply(status, json.dumps(value).encode())


def signer_of(request):
    """The access key, the region and the session token of a signed request."""
    access, region = re.search(r"Credential=([^/]+)/\d+/([^/]+)/", request.headers["Authorization"]).groups()
    return access, region, request.headers.get("x-amz-security-token")


def sign_in_file(folder, name, algorithm):
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{hashlib.new(algorithm, name.encode()).hexdigest()}.json"


class Aws(WebServer):
    """STS, SSO, sign-in, a container's agent and IMDS, below any first path segment. The rest is an S3 that
    takes any signature."""

    def __init__(self, certificate=None):
        super().__init__(certificate=certificate)
        self.token_reply = Reply(200, b"session")
        self.login_key = None

    def answer(self, request):
        path = request.path
        if path.endswith("/lake/k"):
            return Reply(200, b"data", {"ETag": '"1"'})
        if path.endswith("/latest/api/token"):
            return self.token_reply
        if path.endswith("/security-credentials/"):
            return Reply(200, b"reader")
        if path.endswith("/security-credentials/reader"):
            return self.role("instance:" + request.headers.get("x-aws-ec2-metadata-token", "v1"))
        if path.endswith("/agent"):
            return self.role("container:" + request.headers.get("Authorization", ""))
        if path.endswith("/federation/credentials"):
            return self.sso(request)
        if path.endswith("/v1/token"):
            return self.login(request, json.loads(request.body))
        if path.endswith("/token"):
            return self.refresh_sso(json.loads(request.body))
        return self.sts(request, dict(parse_qsl(request.body.decode())))

    def role(self, name):
        keys = dict(AccessKeyId=name, SecretAccessKey="s", Token="t", Expiration=iso_time(3600))
        return as_json({"Code": "Success", **keys})

    def sts(self, request, form):
        proof = form.get("WebIdentityToken") or ":".join(map(str, signer_of(request)))
        session = form["RoleSessionName"] if form["RoleSessionName"].startswith("ours") else ""
        parts = [form["RoleArn"].rpartition("/")[2], proof, request.path.strip("/"), session]
        parts += [form.get("ExternalId", ""), form.get("DurationSeconds", "")]
        if "denied" in form["RoleArn"]:
            return error(403, "AccessDenied")
        keys = dict(AccessKeyId=f"sts({';'.join(parts)})", SecretAccessKey="s", SessionToken="t")
        result = xml(f"{form['Action']}Result", xml("Credentials", **keys, Expiration=iso_time(3600)))
        return document(xml(f"{form['Action']}Response", result))

    def sso(self, request):
        token = request.headers["x-amz-sso_bearer_token"]
        if token == "revoked-hunter2":
            return as_json({"message": token}, 401).but(headers={"x-amzn-ErrorType": "UnauthorizedException"})
        name = f"sso:{token}:{request.query['account_id']}:{request.query['role_name']}"
        keys = dict(accessKeyId=name, secretAccessKey="s", sessionToken="t")
        return as_json({"roleCredentials": {**keys, "expiration": int(time.time() + 3600) * 1000}})

    def refresh_sso(self, body):
        if body != dict(grantType="refresh_token", clientId="id", clientSecret="cs", refreshToken="r1"):
            return as_json({"error": "invalid_grant"}, 400)
        return as_json({"accessToken": "refreshed", "expiresIn": 3600, "refreshToken": "r2"})

    def login(self, request, body):
        header = jwt.get_unverified_header(request.headers["DPoP"])
        key = jwt.PyJWK(header["jwk"]).key
        claims = jwt.decode(request.headers["DPoP"], key, ["ES256"], options={"require": ["iat", "jti"]})
        assert header["typ"] == "dpop+jwt" and key == self.login_key.public_key()
        assert (claims["htm"], claims["htu"]) == ("POST", self.endpoint + request.target)
        if body != dict(grantType="refresh_token", clientId="id", refreshToken="r1"):
            return as_json({"error": "TOKEN_EXPIRED"}, 401)
        keys = dict(accessKeyId="login:refreshed", secretAccessKey="s", sessionToken="t")
        return as_json({"accessToken": keys, "expiresIn": 900, "refreshToken": "r2"})
