version: 1
description: The second migration hides orders, so both are taken back and the shop reopens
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
      *"from orders"*) if grep -q 003 applied; then echo 70; else echo 500; fi ;;
    esac
approvals: {maintenance: true}
expect:
  status: failed
  failure: Orders are missing
  steps: {"migrate[1]": undone, "migrate[2]": undone, reopen: passed}
  files: {applied: ""}
