// @ts-check
// A node:test reporter that gives skillrun a JSON record a line.
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import path from "node:path";

/**
 * @param {AsyncIterable<{type: string, data: any}>} events
 * @returns {AsyncGenerator<string>}
 */
export default async function* report(events) {
  /** The titles of the tests under way, outermost first. @type {string[]} */
  const titles = [];
  /** @type {Map<string, number>} */
  const seen = new Map();
  /** What each file printed. @type {Map<string, string>} */
  const printed = new Map();
  /** The file of the outermost test, since an inner one may be declared by a helper. */
  let file = "";
  for await (const { type, data } of events) {
    const place = data?.file?.startsWith("file:") ? fileURLToPath(data.file) : path.resolve(data?.file ?? "");
    if (type === "test:stderr" || type === "test:stdout") {
      printed.set(place, ((printed.get(place) ?? "") + data.message).slice(-8000));
    } else if (type === "test:start") {
      titles.splice(data.nesting, Infinity, data.name);
      file = data.nesting === 0 ? place : file;
    } else if (type === "test:pass" || type === "test:fail") {
      const error = data.details?.error;
      const output = error ? inspect(error.cause ?? error) : "";
      // Node reports a file as a test if it failed outside its tests, or has none.
      const isFile = data.nesting === 0 && path.resolve(data.name) === place;
      if (isFile && error) {
        yield `${JSON.stringify({ unloaded: place, output: printed.get(place) ?? output })}\n`;
      } else if (data.details?.type !== "suite" || (error && error.failureType !== "subtestsFailed")) {
        const title = isFile ? "" : [...titles.slice(0, data.nesting), data.name].join(" > ");
        const count = (seen.get(file + title) ?? 0) + 1;
        seen.set(file + title, count);
        const name = count > 1 ? `${title} #${count}` : title;
        const status = data.skip || data.todo ? "skipped" : error ? "failed" : "passed";
        yield `${JSON.stringify({ name, file, status, output })}\n`;
      }
    }
  }
}
