version: 1
needs: [python3]
inputs:
  file: mean.py
  goal: mean(items) returns the arithmetic mean of a list.
files:
  mean.py: |
    def mean(items):
        return sum(items) / (len(items) - 1)
  check.py: |
    from mean import mean
    assert mean([2, 4, 6]) == 4
model:
  repair:
    - write:
        mean.py: |
          def mean(items):
              return sum(items) / len(items)
      done: Corrected it.
expect:
  checks:
    - python3 -B check.py
    - python3 -B -c 'from mean import mean; assert mean([1, 2]) == 1.5'
