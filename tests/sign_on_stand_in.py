"""An OpenID provider that says whatever a test wants, also what no real one would."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from joserfc import jwk, jwt


def new_key():
    return jwk.ECKey.generate_key(auto_kid=True)


class StandIn(ThreadingHTTPServer):
    """Each first part of a path is an issuer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key, self.metadata, self.codes, self.userinfo, self.last_form = new_key(), {}, {}, {}, {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def authorize(self, url, claims, userinfo=None):
        """Where it would send the browser back to. A claim that is None is left out."""
        asked, now = dict(parse_qsl(urlsplit(url).query)), time.time()
        usual = {"iss": url.partition("/authorize")[0], "aud": asked["client_id"], "nonce": asked["nonce"]}
        claims = {k: v for k, v in (usual | {"iat": now, "exp": now + 300} | claims).items() if v is not None}
        code = asked["nonce"][::-1]
        self.codes[code] = jwt.encode({"alg": "ES256", "kid": self.key.kid}, claims, self.key)
        self.userinfo[code] = {"sub": claims.get("sub")} | (userinfo or {})
        return f"{asked['redirect_uri']}?code={code}&state={asked['state']}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, name, rest = self.path.split("/", 2)
        issuer = f"{self.server.url}/{name}"
        if rest == "keys":
            self._answer({"keys": [{"kty": "RSA", "n": "broken"}, self.server.key.as_dict(private=False)]})
        elif rest == "userinfo":
            self._answer(self.server.userinfo[self.headers["Authorization"].removeprefix("Bearer ")])
        else:
            paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
            endpoints = {key: f"{issuer}/{path}" for key, path in (paths | {"userinfo_endpoint": "userinfo"}).items()}
            self._answer({"issuer": issuer} | endpoints | self.server.metadata.get(name, {}))

    def do_POST(self):
        form = self.server.last_form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if token := self.server.codes.pop(form["code"], None):
            self._answer({"id_token": token, "access_token": form["code"], "token_type": "Bearer"})
        else:
            self._answer({"error": "invalid_grant"}, 400)

    def _answer(self, content, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass
