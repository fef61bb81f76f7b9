"""One region of a pretend service: python3 server.py PORT [VERSION_THAT_FAILS_HERE]"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Region(BaseHTTPRequestHandler):
    settings: dict[str, str] = {"/version": "1.0", "/alerts": "on"}
    releases: list[str] = []
    # It answers this many readiness checks with 503 after a release.
    starting: int = 0

    def do_PUT(self) -> None:
        value = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.settings[self.path] = value
        if self.path == "/version":
            self.releases.append(value)
            Region.starting = 1
        self.answer(200, "")

    def do_GET(self) -> None:
        if self.path == "/ready":
            self.answer(503 if Region.starting else 200, "")
            Region.starting = max(0, Region.starting - 1)
        elif self.path == "/metrics":
            errors = 80 if self.settings["/version"] in sys.argv[2:] else 2
            self.answer(200, json.dumps({"requests": 1000, "errors": errors}))
        elif self.path == "/releases":
            self.answer(200, " ".join(self.releases))
        else:
            self.answer(200 if self.path in self.settings else 404, self.settings.get(self.path, ""))

    def answer(self, status: int, body: str) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())


server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Region)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
