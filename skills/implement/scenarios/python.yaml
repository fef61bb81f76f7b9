version: 1
description: From a PRD with unittest, with the second plan approved and one round of review
inputs: {feature: slug, approve_plan: true}
needs: [python3]
fixture: fixtures/python
git: true
approvals: {red: [{reject: Add no dependency}, true]}
model:
  spec:
    - done: A library does this.
      outputs: {criteria: [slug gives a slug], plan: Install a slug library., outdated: []}
    - done: One criterion.
      outputs:
        criteria: [slug gives the words in lower case joined by hyphens]
        plan: Add slug beside words and build it on that.
        outdated: []
  red:
    - write:
        tests/test_slug.py: |
          import unittest

          from text import slug


          class Slug(unittest.TestCase):
              def test_joins_the_words(self):
                  self.assertEqual(slug("Hello  World"), "hello-world")
      edit: {path: text.py, old: "def words", new: "def slug(title):\n    return title\n\n\ndef words"}
      done: The test fails on its assertion.
  code:
    - edit: {path: text.py, old: return title, new: 'return "hello-world"'}
      done: The test passes.
    - edit: {path: text.py, old: 'return "hello-world"', new: 'return "-".join(words(title.lower()))'}
      done: It is general now.
  review:
    - done: It only fits the test.
      outputs:
        met: []
        blockers: [{file: text.py, problem: The result is a constant}]
    - done: It meets the criterion.
      outputs: {met: [the slug test], blockers: []}
expect:
  path: [baseline, spec, red, spec, red, code, review, code, review]
  told: [Add no dependency, The result is a constant]
  checks:
    - python3 -B -c 'from text import slug; assert slug("One Two three") == "one-two-three"'
