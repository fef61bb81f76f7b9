version: 1
description: From a sentence with npm test, where the first attempt falls short
needs: [node, npm]
inputs:
  feature: slug(title), exported from text.js, gives the title's words in lower case, joined by hyphens
env: {npm_config_update_notifier: "false"}
files:
  package.json: |
    {"name": "text", "private": true, "scripts": {"test": "node --test"}}
  text.js: |
    exports.words = (text) => text.trim().split(/\s+/);
  test/words.test.js: |
    const assert = require("node:assert");
    const { words } = require("../text");

    require("node:test")("splits at spaces", () => assert.deepEqual(words("a  b"), ["a", "b"]));
git: true
model:
  spec:
    - done: One criterion.
      outputs:
        criteria: [slug gives the words in lower case joined by hyphens]
        plan: Add slug beside words and build it on that.
        outdated: []
  red:
    - write:
        test/slug.test.js: |
          const assert = require("node:assert");
          const { slug } = require("../text");

          require("node:test")("joins the words", () => assert.equal(slug("Hello  World"), "hello-world"));
      bash: echo 'exports.slug = (title) => title;' >> text.js
      done: The test fails on its assertion.
  code:
    - edit: {path: text.js, old: "=> title;", new: '=> exports.words(title).join("-");'}
      done: Implemented.
    - edit: {path: text.js, old: words(title), new: words(title.toLowerCase())}
      done: It is in lower case now.
  review:
    - done: It meets the criterion.
      outputs: {met: [the slug test], blockers: []}
expect:
  steps:
    code: {attempts: 2}
  told: [Hello-World]
  checks:
    - node -e 'require("node:assert").equal(require("./text").slug("One Two three"), "one-two-three")'
