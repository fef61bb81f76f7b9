version: 1
description: Nothing reaches staging until a person approves the migration
fixture: fixtures/service
git: true
commands:
  app: {}
expect:
  status: paused
  steps: {migrate: paused}
  not_called: [app migrate, app deploy]
