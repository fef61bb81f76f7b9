version: 1
description: It reproduces the failure, repairs the cause and has the repair reviewed
needs: [python3]
fixture: fixtures/python
git: true
model:
  repair:
    - bash: python3 -B -m unittest discover -s tests
    - edit: {path: pages.py, old: items // size, new: (items + size - 1) // size}
      done: The division now rounds up.
      outputs: {cause: The page count was rounded down.}
  prove:
    - done: A real repair.
      outputs: {covered: [pages.py], weakened: []}
expect:
  path: [reproduce, repair, prove]
  outputs: {cause: The page count was rounded down.}
  checks:
    - python3 -B -c 'from pages import pages; assert [pages(n, 5) for n in (0, 5, 6)] == [0, 1, 2]'
