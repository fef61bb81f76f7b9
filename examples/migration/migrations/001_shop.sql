create table schema_migrations (name text primary key);
create table settings (maintenance boolean not null);
create table orders (id serial primary key, customer text not null, cents integer not null);

insert into schema_migrations values ('001_shop.sql');
insert into settings values (false);
insert into orders (customer, cents) select 'customer_' || n % 7, n * 100 from generate_series(1, 500) n;
