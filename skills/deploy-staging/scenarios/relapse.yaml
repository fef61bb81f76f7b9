version: 1
description: Staging comes up and then falls over while it is watched, so the deploy is rolled back
fixture: fixtures/service
git: true
inputs: {soak: 5m}
commands:
  app: {}
  app smoke: [{}, {}, {}, {exit: 1, stderr: out of memory}]
approvals: {migrate: true}
expect:
  status: failed
  failure: out of memory
  steps: {deploy: undone, smoke: failed}
