version: 1
description: A rejected diff is not written
files:
  fix.md: Fix the bug.
inputs: {skill: fix.md}
model:
  proposal:
    - done: One check at the end.
      outputs:
        blocks: [{target: exit, statements: ["verify `make test`"]}]
approvals: {write: false}
expect:
  status: failed
  steps:
    write: {status: failed}
  files:
    fix.md: Fix the bug.
