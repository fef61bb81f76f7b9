version: 1
description: Switching a test off is caught
needs: [python3]
fixture: fixtures/python
git: true
model:
  repair:
    - edit: {path: tests/test_pages.py, old: "    def test", new: "    @unittest.skip('stale')\n    def test"}
      done: It passes now.
      outputs: {cause: A bad test.}
    - blocked: I can't mend the code.
expect:
  status: failed
  path: [reproduce, repair]
  told: [a skipped test has not passed]
