version: 1
description: Staging never comes up, so the deploy is rolled back
fixture: fixtures/service
git: true
commands:
  app: {}
  app smoke: {exit: 1, stderr: 502 Bad Gateway}
approvals: {migrate: true}
expect:
  status: failed
  failure: 502 Bad Gateway
  steps: {deploy: undone, smoke: failed}
  called: [app rollback]
