version: 1
description: It migrates once approved, deploys, and waits for staging to come up
fixture: fixtures/service
git: true
setup: git tag v1.4.0
commands:
  app: {}
  app smoke: [{exit: 1}, {exit: 1}, {}]
approvals: {migrate: true}
expect:
  path: [source, test, build, migrate, deploy, smoke]
  steps:
    smoke: {verified: true}
  outputs: {version: v1.4.0}
  called: [app migrate, app deploy]
  not_called: [app rollback]
