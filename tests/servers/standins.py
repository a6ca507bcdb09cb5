"""Local stand-ins for the registry, an authorization server, and small MCP servers.

Run as a script, this is a stdio server whose tools are in the JSON file that it is given.
"""

import base64
import hashlib
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit


def definition(name, description=""):
    return {"name": name, "description": description, "inputSchema": {"type": "object"}}


def answer(message, tools, facts):
    """A server of the handshake era, each of whose tools returns `facts` and its arguments."""
    params = message.get("params", {})
    facts = facts | {"arguments": params.get("arguments")}
    result = {
        "initialize": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "stand-in", "version": "1"},
        },
        "tools/list": {"tools": tools},
        "tools/call": {"content": [], "structuredContent": facts},
    }.get(message["method"])
    outcome = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
    return {"jsonrpc": "2.0", "id": message["id"], **outcome}


def stdio_entry(file, *tools):
    file.write_text(json.dumps(tools or [definition("facts")]))
    return {"command": sys.executable, "args": [__file__, str(file)]}


class Service:
    """An HTTP server on a free port. `respond` gives a status, a JSON body and headers."""

    def __enter__(self):
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                query = dict(parse_qsl(url.query))
                status, reply, headers = service.respond(url.path, query, self.headers, body)
                data = b"" if reply is None else json.dumps(reply).encode()
                self.send_response(status)
                sent = {"Content-Type": "application/json", "Content-Length": len(data), **headers}
                for name, value in sent.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

            do_POST = do_DELETE = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Registry(Service):
    def __init__(self, *listings):
        self.listings, self.status = list(listings), 200

    def respond(self, path, query, headers, body):
        if path == "/v0.1/servers":
            found = [each for each in self.listings if query["search"] in each["server"]["name"]]
            return self.status, {"servers": found, "metadata": {"count": len(found)}}, {}
        name = unquote(path.split("/")[3])
        found = [each for each in self.listings if each["server"]["name"] == name]
        return (self.status, found[0], {}) if found else (404, {}, {})


class Protected(Service):
    """An MCP server at /mcp and its authorization server, whose user always approves."""

    def __init__(self):
        self.clients = {}
        self.codes, self.access, self.refresh = {}, {}, {}
        self.grants = []
        self.lifetime, self.registers, self.denies, self.call_scope = 3600, True, False, "read"

    def respond(self, path, query, headers, body):
        if path.startswith("/.well-known/oauth-protected-resource"):
            return 200, {"resource": f"{self.url}/mcp", "authorization_servers": [self.url]}, {}
        if path == "/.well-known/oauth-authorization-server":
            return 200, self._metadata(), {}
        if path == "/register":
            self.clients[client := f"client-{len(self.clients)}"] = None
            facts = {"client_id": client, "token_endpoint_auth_method": "none"}
            return 201, json.loads(body) | facts, {}
        if path == "/authorize":
            self.codes[code := os.urandom(8).hex()] = query
            outcome = {"error": "access_denied"} if self.denies else {"code": code}
            back = urlencode(outcome | {"state": query["state"]})
            return 302, None, {"Location": f"{query['redirect_uri']}?{back}"}
        if path == "/token":
            return self._token(dict(parse_qsl(body)))
        return self._mcp(headers, body) if path == "/mcp" else (404, None, {})

    def _metadata(self):
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none", "client_secret_post"],
        } | ({"registration_endpoint": f"{self.url}/register"} if self.registers else {})

    def _token(self, form):
        if self.clients.get(form.get("client_id"), "unknown") != form.get("client_secret"):
            return 401, {"error": "invalid_client"}, {}
        scope = "read" if form["grant_type"] == "client_credentials" else None
        if asked := self.codes.pop(form.get("code"), None):
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            if base64.urlsafe_b64encode(digest).decode().rstrip("=") == asked["code_challenge"]:
                scope = asked["scope"]
        scope = scope or self.refresh.pop(form.get("refresh_token"), None)  # Each works once.
        if not scope or form["resource"] != f"{self.url}/mcp":
            return 400, {"error": "invalid_grant"}, {}
        self.grants.append(form["grant_type"])
        access, refresh = os.urandom(16).hex(), os.urandom(16).hex()
        self.access[access] = self.refresh[refresh] = scope
        tokens = {"access_token": access, "refresh_token": refresh, "token_type": "Bearer"}
        return 200, tokens | {"expires_in": self.lifetime, "scope": scope}, {}

    def _mcp(self, headers, body):
        scope = self.access.get(headers.get("Authorization", "").removeprefix("Bearer "))
        if scope is None:
            return 401, None, {"WWW-Authenticate": 'Bearer scope="read"'}
        if "id" not in (message := json.loads(body or "{}")):
            return 202 if message else 405, None, {}
        if message["method"] == "tools/call" and self.call_scope not in scope.split():
            challenge = f'Bearer error="insufficient_scope", scope="{self.call_scope}"'
            return 403, None, {"WWW-Authenticate": challenge}
        reply = answer(message, [definition("facts")], {"scope": sorted(scope.split())})
        return 400 if "error" in reply else 200, reply, {}


if __name__ == "__main__":
    offered = json.loads(Path(sys.argv[1]).read_text())
    known = {"env": dict(os.environ), "argv": sys.argv[2:], "cwd": os.getcwd()}
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps(answer(request, offered, known)), flush=True)
