version: 1
description: One reviewer finds a bug that the other misses, and the comparison rules on it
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
    - bash: git diff --merge-base HEAD
    - done: One bug.
      outputs:
        covered: [README.md, pages.py]
        findings:
          - &bug {file: pages.py, line: 2, severity: blocker, problem: "pages(5, 10) is 0: the last page is lost"}
  second:
    - done: Nothing found.
      outputs: {covered: [README.md, pages.py], findings: []}
  compare:
    - read: pages.py
    - done: The first review is right.
      outputs:
        findings: [*bug]
        disagreements:
          - {topic: Rounding, first: A page is lost, second: Saw nothing, ruling: The bug is real}
expect:
  told: ["First: pages.py (blocker)"]
  outputs:
    findings: [*bug]
