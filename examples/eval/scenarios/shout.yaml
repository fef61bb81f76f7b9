version: 1
needs: [python3]
inputs:
  file: shout.py
  goal: shout(text) returns the text in upper case, followed by an exclamation mark.
files:
  shout.py: |
    def shout(text):
        return text.lower() + "!"
  check.py: |
    from shout import shout
    assert shout("hi") == "HI!"
model:
  repair:
    - write:
        shout.py: |
          def shout(text):
              return text.upper() + "!"
      done: Corrected it.
expect:
  checks:
    - python3 -B check.py
    - python3 -B -c 'from shout import shout; assert shout("Go on") == "GO ON!"'
