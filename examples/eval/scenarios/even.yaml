version: 1
needs: [python3]
inputs:
  file: parity.py
  goal: is_even(n) is True for even numbers and False for odd ones.
files:
  parity.py: |
    def is_even(n):
        return n % 2 == 1
  check.py: |
    from parity import is_even
    assert is_even(4) and not is_even(7)
model:
  repair:
    - write:
        parity.py: |
          def is_even(n):
              return n % 2 == 0
      done: Corrected it.
expect:
  checks:
    - python3 -B check.py
    - python3 -B -c 'from parity import is_even; assert is_even(0) and not is_even(-3)'
