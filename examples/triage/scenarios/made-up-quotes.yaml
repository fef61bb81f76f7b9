version: 1
description: The model quotes what no ticket says, so too many are left unsorted
fixture: ..
model:
  sort:
    - {done: Billing., outputs: {team: billing, urgent: true, quote: refund me}, times: 6}
expect:
  status: failed
  failure: Too many tickets are unsorted
