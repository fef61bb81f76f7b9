"""Runs a skill, prints each step as it ends, and asks on stdin for each approval.

usage: python3 drive.py SKILL [ARGUMENT...]
"""

import json
import subprocess
import sys
from typing import Literal, Optional, TypedDict


class Pending(TypedDict):
    id: str
    kind: Literal["approval", "answer", "unknown_outcome"]
    prompt: str


class Result(TypedDict):
    """The fields that this program reads. docs/schemas/result.schema.json has them all."""

    run: str
    status: Literal["passed", "failed", "paused", "interrupted"]
    is_error: bool
    result: str
    outputs: dict[str, object]
    pending: list[Pending]


def skillrun(command: str, *args: str) -> Result:
    result: Optional[Result] = None
    with subprocess.Popen(
        ["skillrun", command, "--format", "stream-json", *args],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        for line in process.stdout or ():
            message = json.loads(line)
            if "type" not in message:
                result = message
            elif message["type"] == "step_finished":
                print(f"{message['step']}: {message['end']['status']}", flush=True)
    if result is None:
        sys.exit(f"skillrun exited {process.returncode} with no result")
    return result


def main() -> int:
    result = skillrun("run", *sys.argv[1:])
    while result["status"] == "paused" and result["pending"][0]["kind"] == "approval":
        question = result["pending"][0]
        print(question["prompt"], "[y/n]", flush=True)
        answer = sys.stdin.readline()
        if not answer:
            break
        flag = "--approve" if answer.strip() == "y" else "--reject"
        result = skillrun("resume", result["run"], flag, question["id"])
    if result["is_error"]:
        print(f"{result['status']}: {result['result']}")
        return 1
    print("outputs:", json.dumps(result["outputs"]))
    return 0


if __name__ == "__main__":
    sys.exit(main())
