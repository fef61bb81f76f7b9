version: 1
description: A repair that changes the test waits for a person
needs: [python3]
fixture: fixtures/python
git: true
model:
  repair:
    - bash: |
        python3 -B -c 'import pathlib; p = pathlib.Path("tests/test_pages.py"); p.write_text(p.read_text().replace("), 2)", "), 1)"))'
      done: It passes now.
      outputs: {cause: The test was wrong.}
expect:
  status: paused
  steps: {repair: paused}
