version: 1
description: It works out the next version, and commits and tags once approved
inputs: {bump: minor}
fixture: fixtures/tool
git: true
setup: |
  git tag v1.2.3
  echo '[ "${1-}" != --help ] || echo "Prints its version."' >> tool.sh
  git commit -qam "Add --help"
model:
  prepare:
    - bash: git log --oneline v1.2.3..HEAD
    - write: {VERSION: "1.3.0\n"}
      edit:
        path: CHANGELOG.md
        old: "## 1.2.3"
        new: "## 1.3.0\n- `--help` says what the tool does.\n\n## 1.2.3"
      done: Set the version and wrote the changelog.
approvals: {tag: true}
expect:
  outputs: {tag: v1.3.0}
  files:
    VERSION: {contains: 1.3.0}
  checks:
    - test "$(git describe)" = v1.3.0
    - git diff --quiet HEAD
