version: 1
description: With nothing to review it says so, and asks no model
git: true
expect:
  status: failed
  failure: Nothing differs from HEAD
