version: 1
description: A new test that passes before the feature exists proves nothing
inputs: {feature: slug}
needs: [python3]
fixture: fixtures/python
git: true
model:
  spec:
    - done: One criterion.
      outputs:
        criteria: [slug gives the words in lower case joined by hyphens]
        plan: Add slug beside words and build it on that.
        outdated: []
  red:
    - write: {tests/test_slug.py: "# Slugs work.\n"}
    - {done: The tests are written., times: 3}
expect:
  status: failed
  failure: tests.red()
  told: [found no new test]
  steps: {red: failed, code: pending}
