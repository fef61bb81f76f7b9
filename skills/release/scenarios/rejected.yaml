version: 1
description: A release that is rejected leaves no commit and no tag
fixture: fixtures/tool
git: true
setup: |
  git tag v1.2.3
  echo '[ "${1-}" != --help ] || echo "Prints its version."' >> tool.sh
  git commit -qam "Add --help"
model:
  prepare:
    - bash: git log --oneline v1.2.3..HEAD
    - write: {VERSION: "1.2.4\n"}
      edit:
        path: CHANGELOG.md
        old: "## 1.2.3"
        new: "## 1.2.4\n- `--help` says what the tool does.\n\n## 1.2.3"
      done: Set the version and wrote the changelog.
approvals: {tag: false}
expect:
  status: failed
  checks:
    - test "$(git tag)" = v1.2.3
    - test "$(git log -1 --format=%s)" = "Add --help"
