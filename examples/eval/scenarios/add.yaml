version: 1
needs: [python3]
inputs:
  file: calc.py
  goal: add(a, b) returns the sum of a and b.
files:
  calc.py: |
    def add(a, b):
        return a - b
  check.py: |
    from calc import add
    assert add(2, 3) == 5
model:
  repair:
    - write:
        calc.py: |
          def add(a, b):
              return a + b
      done: Corrected it.
expect:
  checks:
    - python3 -B check.py
    - python3 -B -c 'from calc import add; assert add(10, -4) == 6'
