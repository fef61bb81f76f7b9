version: 1
description: Both pending migrations are applied, and the shop reopens
fixture: ..
inputs: {database: shop}
commands:
  pg_dump: {}
  pg_restore: {stdout: TABLE DATA public orders}
  psql: |
    sql=$(cat)
    touch applied
    case $sql in
      *"insert into schema_migrations"*) echo "${5#name=}" >> applied ;;
      *"delete from schema_migrations"*) sed -i.old '$d' applied ;;
      *"from schema_migrations"*) echo 001_shop.sql; cat applied ;;
      *pg_locks*) echo 0 ;;
      *"from orders"*) echo 500 ;;
    esac
approvals: {maintenance: true}
expect:
  path: [read, maintenance, backup, migrate, reopen]
  outputs: {applied: [002_currency.sql, 003_own_orders.sql]}
