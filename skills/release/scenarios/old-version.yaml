version: 1
description: A changelog alone releases nothing while the project states the previous version
fixture: fixtures/tool
git: true
setup: |
  git tag v1.2.3
  git commit -q --allow-empty -m "Mend a fault"
model:
  prepare:
    - edit: {path: CHANGELOG.md, old: "## 1.2.3", new: "## 1.2.4\n- A fault is mended.\n\n## 1.2.3"}
    - {done: Released., times: 3}
expect:
  status: failed
  failure: No manifest states the new version
