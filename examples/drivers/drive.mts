// Runs a skill, prints each step as it ends, and asks on stdin for each approval.
// usage: node drive.mts SKILL [ARGUMENT...]    (Node 22.18 or later)

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

interface Pending {
  id: string;
  kind: "approval" | "answer" | "unknown_outcome";
  prompt: string;
}

/** The fields that this program reads. docs/schemas/result.schema.json has them all. */
interface Result {
  run: string;
  status: "passed" | "failed" | "paused" | "interrupted";
  is_error: boolean;
  result: string;
  outputs: Record<string, unknown>;
  pending: Pending[];
}

interface StepFinished {
  type: "step_finished";
  step: string;
  end: { status: string };
}

async function skillrun(command: string, ...args: string[]): Promise<Result> {
  const child = spawn("skillrun", [command, "--format", "stream-json", ...args], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = once(child, "close");
  let result: Result | undefined;
  for await (const line of createInterface(child.stdout)) {
    const message: Result | { type: string } = JSON.parse(line);
    if (!("type" in message)) {
      result = message;
    } else if (message.type === "step_finished") {
      const { step, end } = message as StepFinished;
      console.log(`${step}: ${end.status}`);
    }
  }
  await closed;
  if (!result) throw new Error(`skillrun exited ${child.exitCode} with no result`);
  return result;
}

const input = createInterface(process.stdin);
const answers = input[Symbol.asyncIterator]();
let result = await skillrun("run", ...process.argv.slice(2));
while (result.status === "paused" && result.pending[0].kind === "approval") {
  const question = result.pending[0];
  console.log(question.prompt, "[y/n]");
  const answer = await answers.next();
  if (answer.done) break;
  const flag = answer.value.trim() === "y" ? "--approve" : "--reject";
  result = await skillrun("resume", result.run, flag, question.id);
}
input.close();
if (result.is_error) {
  console.log(`${result.status}: ${result.result}`);
  process.exitCode = 1;
} else {
  console.log("outputs:", JSON.stringify(result.outputs));
}
