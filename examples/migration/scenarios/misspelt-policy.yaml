version: 1
description: A policy names a column that no migration makes, so the shop is never closed
fixture: ..
files:
  migrations/003_own_orders.sql: create policy own_orders on orders using (customer_id = current_user);
inputs: {database: shop}
commands:
  psql: {stdout: 001_shop.sql}
expect:
  status: failed
  failure: there is no column `customer_id` in `orders`
  steps: {reopen: skipped}
