"""Steers the runs of one workspace from a chat, through a Slack or Mattermost slash command.

Start it in the workspace: CHAT_TOKEN=... CHAT_WEBHOOK=... python3 bot.py PORT
"""

import hmac
import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl
from urllib.request import Request, urlopen

# Whoever has the token can approve a step, so the runs that the bot starts don't inherit it.
TOKEN: str = os.environ.pop("CHAT_TOKEN")
WEBHOOK: str = os.environ["CHAT_WEBHOOK"]
USAGE: str = "Say: tell TEXT, ask TEXT, resume [TEXT], answer NAME=VALUE, approve STEP, or reject STEP [WHY]"


def arguments(user: str, message: str) -> list[str] | None:
    """The command for a message. No text of the user's can become a flag."""
    verb, _, text = message.strip().partition(" ")
    step, _, why = text.partition(" ")
    by = f"--by={user}"
    return {
        "tell": ["tell", by, "--", text],
        "ask": ["ask", "--", text],
        "resume": ["resume", by] + ([f"--message={text}"] if text else []),
        "answer": ["resume", by, f"--answer={text}"],
        "approve": ["resume", by, f"--approve={step}"],
        "reject": ["resume", by, f"--reject={step}"] + ([f"--reason={why}"] if why else []),
    }.get(verb)


def post(text: str) -> None:
    body = json.dumps({"text": text}).encode()
    urlopen(Request(WEBHOOK, body, {"Content-Type": "application/json"}), timeout=30).close()


class Command(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        is_from_chat = hmac.compare_digest(form.get("token", "").encode(), TOKEN.encode())
        # A chat waits only seconds for this answer, so the result goes to the webhook.
        self.send_response(200 if is_from_chat else 403)
        self.send_header("Content-Length", "0")
        self.end_headers()
        if not is_from_chat:
            return
        words = arguments(form.get("user_name", "unknown"), form.get("text", ""))
        if words is None:
            return post(USAGE)
        done = subprocess.run(["skillrun", *words], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        # The Handoff hook has told of a run that stopped again.
        if words[0] != "resume" or done.returncode in (0, 2):
            post(done.stdout or done.stderr[-2000:])


if __name__ == "__main__":
    if not TOKEN:
        sys.exit("CHAT_TOKEN is empty")
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Command)
    print(server.server_port, flush=True)
    server.serve_forever()
