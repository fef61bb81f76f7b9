version: 1
description: The model is shown why the build fails
files:
  skillrun.toml: |
    [commands]
    test = "true"
    build = "test -e VERSION || { echo 'VERSION is missing'; false; }"
git: true
model:
  repair:
    - write: {VERSION: "1.0\n"}
      done: The build passes.
      outputs: {cause: The version file was never committed.}
  prove:
    - done: A real repair.
      outputs: {covered: [VERSION], weakened: []}
expect:
  path: [build, reproduce, repair, prove]
  told: [VERSION is missing]
