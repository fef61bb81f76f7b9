version: 1
description: Nothing is pending
fixture: ..
inputs: {database: shop}
commands:
  psql: {stdout: "001_shop.sql\n002_currency.sql\n003_own_orders.sql"}
expect:
  ended: up-to-date
  steps: {maintenance: skipped, reopen: skipped}
