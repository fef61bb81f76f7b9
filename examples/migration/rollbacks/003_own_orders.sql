drop policy own_orders on orders;
alter table orders disable row level security;
