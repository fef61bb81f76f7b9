version: 1
description: A reviewer who leaves out a file fails the review, and can't edit the code instead
files:
  pages.py: |
    def pages(items, size):
        return (items + size - 1) // size
  README.md: "# Pages\n"
git: true
setup: |
  printf 'def pages(items, size):\n    return items // size\n' > pages.py
  echo "Counts pages." >> README.md
model:
  first:
    - done: Fine.
      outputs: {covered: [README.md, pages.py], findings: []}
  second:
    - write: {pages.py: "pass\n"}
    - done: Fine.
      outputs: {covered: [README.md, README.md], findings: []}
      times: 2
expect:
  status: failed
  failure: Review every changed file
  files:
    pages.py: {contains: items // size}
