-- One case a line, against schema.sql. A comment gives the name that is missing.
select id, name, "Plan", seats, region, ctid, teams.label from teams;
select plan from teams; -- plan
select legacy from teams; -- legacy
select never from teams; -- never
select user_name from members; -- user_name
select a from new_name;
select a from old_name; -- old_name
select * from gone; -- gone
select * from notes; -- notes
set search_path to app, public; select body from notes, teams;
select app.notes.body from app.notes;
select kind from events_2020;
select body, saved, audited_at from drafts;
select team, login, count, newest, doc from rosters;
select name from rosters; -- name
select t.name from teams t where exists (select from members where team_id = t.id and name > login);
select teams.name from teams t; -- teams
select m.name from teams t, members m; -- name
select 1 from teams t, (select t.id) s; -- t
select s.id from teams t, lateral (select t.id) s;
select x, y from (select 1, 2) s(x, y);
select id from (select id as key from teams) s; -- id
select s.* , s.login from (select m.* from members m) s;
select name as n from teams order by n;
select name as n from teams where n = ''; -- n
select distinct on (n) name as n from teams group by n;
select name from teams union select login from members order by name;
select name from teams union select logn from members; -- logn
with a as (select id from teams) select id from a union select id from a;
with a(k) as (select id from teams) select id from a; -- id
with recursive r(n) as (select 1 union all select n + 1 from r where n < 3) select n from r;
with moved as (delete from drafts returning id, body) select body from moved;
with moved as (delete from drafts returning id) select body from moved; -- body
select team_id from members join app.notes using (team_id);
select 1 from members join teams using (team_id); -- team_id
select k from (members join app.notes using (team_id)) j(k);
select row_to_json(t), (t).name, current_user, current_date, extract(year from now()) from teams t;
select tag, e.key, n from members, unnest(tags) tag, jsonb_each(doc) e, generate_series(1, 2) n;
select nope from members, generate_series(1, 2) n; -- nope
select column2 from (values (1, 2)) v;
select s.case from (select case when true then 1 else 2::int end) s;
select sum(seats) filter (where sets > 0) over (partition by name) from teams; -- sets
select relname from pg_class, information_schema.tables;
insert into teams (name, seats) values ('a', 1) on conflict (id) do update set name = excluded.name returning id;
insert into teams (nme) values ('a'); -- nme
insert into teams (name) values ('a') on conflict (id) do update set name = excluded.nme; -- nme
insert into teams (name) select login from members;
insert into teams (name) select name from members; -- name
update teams t set seats = m.id from members m where m.team_id = t.id returning m.login;
update teams set login = '' from members; -- login
delete from members using teams where teams.id = team_id and nam = ''; -- nam
merge into teams t using members m on t.id = m.team_id when matched then update set name = login;
merge into teams t using members m on t.id = m.tem_id when matched then delete; -- tem_id
create policy p on app.notes using (owner = current_user) with check (notes.team_id in (select team_id from members));
create policy p on app.notes using (user_id = current_user); -- user_id
create policy p on app.notes for insert with check (exists (select from members m where m.team = notes.team_id)); -- team
create policy p on app.note using (true); -- app.note
do $$ begin if true then create policy p on app.notes using (user_id = ''); end if; end $$; -- user_id
create index on members (team_id, lower(login)) include (id) where doc is not null;
create index on members (team); -- team
create table t (id int primary key, up int references t (id), foreign key (up) references teams (id));
create table t (team int references teams (key)); -- key
create table t (a int, primary key (b)); -- b
alter table teams add constraint c check (fresh > 0), add column fresh int;
alter table teams alter column legacy set not null; -- legacy
alter table teams drop column legacy; -- legacy
alter table teams drop column if exists legacy; alter table if exists gone add b int; drop table if exists gone;
alter table teams_pkey rename to teams_key;
create temp table scratch as select id as n from teams; select n from scratch;
select id into copied from teams; select name from copied; -- name
create trigger g before update of name on teams for each row when (new.seats > old.seats) execute function suppress_redundant_updates_trigger();
create trigger g before update on teams for each row when (new.sets > 0) execute function suppress_redundant_updates_trigger(); -- sets
create function f(wanted int, t teams) returns text language sql as $$ select name from teams where id = wanted and id = f.wanted and seats = t.seats $$;
create function f() returns text language sql as $$ select title from teams $$; -- title
create function f() returns text language plpgsql as $$ begin return (select title from later); end $$;
set check_function_bodies = false; create function f() returns text language sql as $$ select title from later $$;
comment on column app.notes.title is ''; -- title
grant select (name, title) on teams to public; -- title
explain select title from teams; -- title
