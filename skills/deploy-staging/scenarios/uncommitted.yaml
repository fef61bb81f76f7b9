version: 1
description: Uncommitted work is never deployed
fixture: fixtures/service
git: true
setup: touch unfinished.txt
commands:
  app: {}
expect:
  status: failed
  failure: Commit or stash first
  not_called: [app]
