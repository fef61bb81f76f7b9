version: 1
description: A model that skips the changelog, and tries to tag by itself, releases nothing
fixture: fixtures/tool
git: true
setup: |
  git tag v1.2.3
  echo '[ "${1-}" != --help ] || echo "Prints its version."' >> tool.sh
  git commit -qam "Add --help"
model:
  prepare:
    - write: {VERSION: "1.2.4\n"}
      bash: git tag --annotate v1.2.4 --message "Release v1.2.4"
    - {done: Released., times: 3}
expect:
  status: failed
  path: [choose, prepare]
  failure: CHANGELOG.md
  checks:
    - test "$(git tag)" = v1.2.3
