version: 1
description: A project with nothing to build or migrate deploys without asking
files:
  skillrun.toml: |
    [commands]
    test = "app test"
    deploy = "app deploy"
    smoke = "app smoke"
    rollback = "app rollback"
git: true
commands:
  app: {}
expect:
  path: [source, test, deploy, smoke]
