create schema app;
create table teams (id serial primary key, name text not null, "Plan" text, legacy int);
create table members (id serial primary key, team_id int references teams (id), user_name text, tags text[], doc jsonb);
create table app.notes (id int primary key, owner text, body text, team_id int);
create table events (id int, at date) partition by range (at);
create table events_2020 partition of events for values from ('2020-01-01') to ('2021-01-01');
create table drafts (like app.notes including all, saved bool);
create table old_name (a int);
create table gone (a int);
alter table events add column kind text;
alter table teams drop column legacy, add column seats int check (seats > 0);
alter table members rename user_name to login;
alter table old_name rename to new_name;
drop table gone;
create table if not exists teams (never int);
create view rosters (team) as select t.name, m.login, count(*), max(m.id) as newest, m.doc::text from teams t join members m on m.team_id = t.id group by 1, 2, 5;
create function label(teams) returns text language sql as 'select $1.name';
do $$ begin
  if not exists (select from information_schema.columns where column_name = 'region') then
    alter table teams add column region text;
  end if;
  execute format('alter table %I add column audited_at date', 'drafts');
end $$;
