version: 1
description: The checker refuses a first proposal, and the second is written once it is approved
files:
  pack.md: |
    ## Steps
    1. Pack the code with `make dist`
    2. Write the notes
       Start them with {{version}}.
inputs: {skill: pack.md}
model:
  proposal:
    - done: A check for the notes.
      outputs:
        blocks: [{target: write_the_notes, statements: ['verify exsits("NOTES.md")']}]
    - done: Corrected.
      outputs:
        blocks: [{target: write_the_notes, statements: ['verify exists("NOTES.md")']}]
approvals: {write: true}
expect:
  path: [original, proposal, change, write]
  steps:
    proposal: {attempts: 2}
  told: ["did you mean `exists`?"]
  files:
    pack.md: {contains: 'verify exists("NOTES.md")'}
