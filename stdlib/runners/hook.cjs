// @ts-check
// Has jest, vitest and node:test report each test to skillrun. Node loads this file before any program.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

const reports = process.env.SKILLRUN_TEST_REPORTS;
/** The only test files to run, if there are any. @type {string[]} */
const only = JSON.parse(process.env.SKILLRUN_TEST_FILES ?? "[]");

/**
 * Names this process's report. What its tests start in turn is not reported.
 * @param {string} extension
 * @returns {string}
 */
function claim(extension) {
  delete process.env.SKILLRUN_TEST_REPORTS;
  return path.join(reports ?? "", `${Date.now()}-${process.pid}.${extension}`);
}

/**
 * The arguments without those that stop early, write snapshots, watch, pick by change or place a report.
 * @param {string[]} words
 * @returns {string[]}
 */
function withoutOverridden(words) {
  const flag = /^(-b|-u|-o|--(bail|update|updateSnapshot|watch|watchAll|onlyChanged|outputFile(\.json)?)(=.*)?)$/;
  const isValue = (/** @type {string} */ word, /** @type {string} */ before) =>
    /^--outputFile(\.json)?$/.test(before) || (before === "--bail" && /^\d+$/.test(word));
  return words.filter((word, index) => !flag.test(word) && !isValue(word, words[index - 1] ?? ""));
}

/** @param {string[]} words @returns {string[]} */
function jest(words) {
  const patterns = only.map((file) => file.replace(/[^\w/-]/g, "\\$&"));
  const options = ["--passWithNoTests", "--ci", "--bail=0", "--json", `--outputFile=${claim("jest")}`];
  return [...patterns, ...options, ...withoutOverridden(words)];
}

/**
 * Puts the arguments back once `script` has read ours. Jest may run tests in this process, and they may parse them.
 * @param {string} script
 * @param {string[]} words
 */
function restoreArguments(script, words) {
  if (require.cache[script]?.loaded) {
    process.argv.splice(2, Infinity, ...words);
  } else {
    setImmediate(restoreArguments, script, words).unref();
  }
}

/** @param {string[]} words @returns {string[]} */
function vitest(words) {
  // Nothing else keeps it from writing new snapshots.
  process.env.CI = "true";
  const reporters = ["--reporter=default", "--reporter=json", `--outputFile.json=${claim("jest")}`];
  const options = ["--run", "--bail=0", "--passWithNoTests", ...reporters];
  const kept = withoutOverridden(words).filter((word) => word !== "--" && !options.includes(word));
  return [...kept, ...options, ...only];
}

/**
 * Starts node again, since it has read its options by now.
 * @param {string[]} words
 * @returns {never}
 */
function nodeTest(words) {
  const report = claim("jsonl");
  const reporter = /^--test-reporter(-destination)?(=|$)/;
  const isOwn = (/** @type {string} */ word, /** @type {number} */ index) =>
    reporter.test(word) ||
    word === "--test-update-snapshots" ||
    /^--test-reporter(-destination)?$/.test(process.execArgv[index - 1] ?? "");
  const options = process.execArgv.filter((word, index) => !isOwn(word, index));
  options.push("--test-reporter=spec", "--test-reporter-destination=stdout");
  options.push(`--test-reporter=${path.join(__dirname, "reporter.mjs")}`, `--test-reporter-destination=${report}`);
  const narrowed = words.length > 0 ? words.filter((word) => only.includes(path.resolve(word))) : only;
  const files = options.includes("--test") && narrowed.length > 0 ? narrowed : words;
  const child = require("node:child_process").spawnSync(process.execPath, [...options, ...files], { stdio: "inherit" });
  process.exit(child.status ?? 1);
}

/** @param {string} script @returns {string} */
function realPath(script) {
  return fs.existsSync(script) ? fs.realpathSync(script) : script;
}

/** @param {string} script @returns {boolean} */
function importsNodeTest(script) {
  const isOwnFile = !script.includes("/node_modules/") && fs.existsSync(script) && fs.statSync(script).isFile();
  const source = isOwnFile ? fs.readFileSync(script, "utf8") : "";
  return /["']node:test["']/.test(source) && !/\brun\(/.test(source);
}

/** At its end, the process tells skillrun what code it loaded, and what that did to the assertions. */
function leaveNotes() {
  const assert = require("node:assert");
  const functions = Object.entries({ assert, "assert.strict": assert.strict }).flatMap(([name, owner]) =>
    Object.entries(owner).map(([key, original]) => ({ name: `${name}.${key}`, owner, key, original })),
  );
  const { appendFileSync } = fs;
  process.on("exit", () => {
    const notes = {
      loaded: Object.keys(require.cache).filter((file) => file !== __filename && !file.includes("/node_modules/")),
      replaced: functions.filter((it) => Reflect.get(it.owner, it.key) !== it.original).map((it) => it.name),
    };
    for (const [name, lines] of Object.entries(notes).filter(([, lines]) => lines.length > 0)) {
      try {
        appendFileSync(path.join(__dirname, name), `${lines.join("\n")}\n`);
      } catch {
        // A test may start a process that outlives the suite, or that may not write.
      }
    }
  });
}

leaveNotes();
if (reports && require("node:worker_threads").isMainThread) {
  const script = realPath(process.argv[1] ?? "");
  if (process.execArgv.includes("--test") || importsNodeTest(script)) {
    nodeTest(process.argv.slice(1));
  } else if (/\/jest(-cli)?\/bin\/jest\.js$/.test(script)) {
    const words = process.argv.splice(2);
    process.argv.push(...jest(words));
    restoreArguments(script, words);
  } else if (script.endsWith("/vitest/vitest.mjs")) {
    process.argv.push(...vitest(process.argv.splice(2)));
  } else {
    // It may be a package manager, whose script sets NODE_OPTIONS anew.
    process.env.PATH = `${path.join(__dirname, "bin")}:${process.env.PATH}`;
  }
}
