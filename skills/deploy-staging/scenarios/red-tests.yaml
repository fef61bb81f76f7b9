version: 1
description: Failing tests stop it before the build
fixture: fixtures/service
git: true
commands:
  app: {}
  app test: {exit: 1, stdout: 1 test failed}
expect:
  status: failed
  path: [source, test]
  not_called: [app build, app deploy]
