version: 1
description: A new test that passes before the feature exists proves nothing
inputs: {feature: slug}
needs: [python3]
fixture: fixtures/python
git: true
model:
  spec:
    - done: One criterion.
      outputs: {criteria: [slug gives the words in lower case joined by hyphens]}
  design:
    - done: One new function.
      outputs: {plan: Add slug beside words and build it on that., files: [text.py, tests/test_slug.py]}
  red:
    - write: {tests/test_slug.py: "# Slugs work.\n"}
    - {done: The tests are written., times: 3}
expect:
  status: failed
  failure: The new tests pass already
  steps: {red: failed, code: pending}
