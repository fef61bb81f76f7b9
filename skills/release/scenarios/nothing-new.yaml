version: 1
description: With no commit since the last tag there is nothing to release
fixture: fixtures/tool
git: true
setup: git tag v1.2.3
expect:
  status: failed
  failure: Nothing has been committed since v1.2.3
