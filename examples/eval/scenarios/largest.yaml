version: 1
needs: [python3]
inputs:
  file: largest.py
  goal: largest(items) returns the greatest item of a list.
files:
  largest.py: |
    def largest(items):
        return min(items)
  check.py: |
    from largest import largest
    assert largest([1, 9, 4]) == 9
model:
  repair:
    - write:
        largest.py: |
          def largest(items):
              return max(items)
      done: Corrected it.
expect:
  checks:
    - python3 -B check.py
    - python3 -B -c 'from largest import largest; assert largest([-5, -2]) == -2'
