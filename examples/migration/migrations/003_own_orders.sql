alter table orders enable row level security;
create policy own_orders on orders using (customer = current_user);
