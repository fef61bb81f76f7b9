version: 1
description: A repair that is fitted to the test is sent back by the review
needs: [python3]
fixture: fixtures/python
git: true
model:
  repair:
    - edit: {path: pages.py, old: items // size, new: 2 if items == 11 else items // size}
      done: The test passes.
      outputs: {cause: Eleven items.}
    - edit: {path: pages.py, old: 2 if items == 11 else items // size, new: -(-items // size)}
      done: The division now rounds up.
      outputs: {cause: The page count was rounded down.}
  prove:
    - done: It only fits the test.
      outputs:
        covered: [pages.py]
        weakened: [{file: pages.py, problem: 11 is special-cased}]
    - done: A real repair.
      outputs: {covered: [pages.py], weakened: []}
expect:
  path: [reproduce, repair, prove, repair, prove]
  told: [11 is special-cased]
  files:
    pages.py: {lacks: "11"}
