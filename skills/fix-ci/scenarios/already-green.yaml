version: 1
description: A failure that can't be reproduced is not handed to a model
files:
  skillrun.toml: |
    [commands]
    test = "true"
git: true
expect:
  status: failed
  path: [reproduce]
  failure: how CI differs from this machine
