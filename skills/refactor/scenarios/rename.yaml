version: 1
description: A function is renamed, with the test that the plan declared and one round of review
inputs: {change: rename words to split_words, approve_plan: true}
needs: [python3]
files:
  text.py: |
    def words(text):
        """The words of a text."""
        return text.split()
  README.md: "Call `words`.\n"
  test_text.py: |
    import unittest

    import text


    class Words(unittest.TestCase):
        def test_splits_at_spaces(self):
            self.assertEqual(text.words("a  b"), ["a", "b"])
git: true
approvals: {code: [{reject: Keep no alias}, true]}
model:
  spec:
    - done: An alias will do.
      outputs: {criteria: [Both names work], plan: Add the new name as an alias., outdated: []}
    - done: One rename.
      outputs:
        criteria: [Nothing uses the old name]
        plan: Rename the function and its uses.
        outdated: [test_splits_at_spaces]
  code:
    - edit: {path: text.py, old: def words, new: def split_words}
    - edit: {path: test_text.py, old: text.words, new: text.split_words}
      done: Renamed.
    - edit: {path: README.md, old: words, new: split_words}
      done: The README has the new name too.
  review:
    - done: One use is left.
      outputs:
        met: []
        blockers: [{file: README.md, problem: It has the old name}]
    - done: It meets the criterion.
      outputs: {met: [The diff renames every use], blockers: []}
expect:
  path: [baseline, spec, code, spec, code, review, code, review]
  told: [Keep no alias, "Amended, and needed to pass: test_text.py"]
  files:
    README.md: {contains: split_words}
