//! The runbooks under `examples/`, against real servers.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use super::{
    killing::{at_each_event, kill_and_resume},
    *,
};

fn example(name: &str) -> Project {
    let project = project();
    project.sh(&format!(
        "cp -R '{}/examples/{name}/.' .",
        env!("CARGO_MANIFEST_DIR")
    ));
    project
}

#[test]
fn their_scenarios_pass_and_reach_everything() {
    for name in ["migration", "rollout", "triage"] {
        let project = example(name);
        project.run("check ./SKILL.md").passes().lacks("warning");
        let result = project.run("test ./SKILL.md --format json").passes().json();
        assert_eq!(result["skills"][0]["not_reached"], json!([]), "{name}");
    }
}

/// A running `server.py`.
struct Region {
    process: Child,
    url: String,
}

impl Drop for Region {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// The rollout with two regions. Version 3.0 fails in the second.
fn rollout() -> (Project, [Region; 2]) {
    let project = example("rollout");
    let regions = ["", "3.0"].map(|failing| {
        let mut server = project.program("python3");
        server
            .args(["server.py", "0", failing])
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = server.spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next();
        Region {
            process,
            url: url.unwrap().unwrap(),
        }
    });
    project.write(
        "regions.csv",
        &format!(
            "name,url\ncanary,{}\neurope,{}\n",
            regions[0].url, regions[1].url
        ),
    );
    (project, regions)
}

fn assert_released(project: &Project, regions: &[Region], releases: &str) {
    for Region { url, .. } in regions {
        assert_eq!(
            project.sh(&format!("curl -s {url}/releases {url}/alerts")),
            format!("{releases}on")
        );
    }
}

#[needs("python3", "curl")]
#[test]
fn the_rollout_reaches_every_region_or_none() {
    let (project, regions) = rollout();
    project
        .run("run ./SKILL.md 3.0 10ms 10ms")
        .exits(1)
        .has("Errors rose in europe");
    assert_released(&project, &regions, "3.0 1.0");
    project.run("run ./SKILL.md 2.0 10ms 10ms").exits(3);
    project.run("resume --approve announce").passes();
    assert_released(&project, &regions, "3.0 1.0 2.0");
}

#[test]
#[ignore = "slow: .ci/runbooks runs it"]
fn the_rollout_killed_at_each_event() {
    for (version, code, releases) in [("2.0", 0, "2.0"), ("3.0", 1, "3.0 1.0")] {
        at_each_event(|event| {
            let (project, regions) = rollout();
            kill_and_resume(&project, &["./SKILL.md", version, "1ms", "1ms"], event)?.exits(code);
            assert_released(&project, &regions, releases);
            Some(())
        });
    }
}

/// The migration with a new database, and its URL. With `is_faulty`, the last migration hides orders.
fn migration(server: &Postgres, is_faulty: bool) -> (Project, String) {
    let project = example("migration");
    server
        .sql(
            "postgres",
            "drop database if exists shop with (force); create database shop",
        )
        .unwrap();
    server
        .sql("shop", &project.read("migrations/001_shop.sql"))
        .unwrap();
    if is_faulty {
        let archive = "create table archive as select * from orders where id < 9; delete from orders where id < 9;";
        project.write("migrations/004_archive.sql", archive);
        project.write(
            "rollbacks/004_archive.sql",
            "insert into orders select * from archive; drop table archive;",
        );
    }
    (project, server.url("shop"))
}

/// A migration or a rollback that ran twice would have failed.
fn assert_migrated(server: &Postgres, is_faulty: bool) {
    let state = "select maintenance, (select count(*) from orders), (select count(*) from schema_migrations), (select count(*) from pg_policies) from settings";
    let expected = if is_faulty { "f|500|1|0" } else { "f|500|3|1" };
    assert_eq!(server.sql("shop", state).unwrap(), expected);
}

#[needs("initdb", "pg_ctl", "psql", "pg_dump")]
#[test]
fn the_migration_changes_a_real_postgres_or_leaves_it_as_it_was() {
    let server = Postgres::start();
    for is_faulty in [false, true] {
        let (project, url) = migration(&server, is_faulty);
        project
            .run(["run", "./SKILL.md", &url])
            .exits(3)
            .has("to 500 orders");
        project
            .run("resume --approve maintenance")
            .exits(is_faulty.into());
        assert_migrated(&server, is_faulty);
        assert!(
            project
                .sh("pg_restore -f - backups/*.dump")
                .contains("500\tcustomer_3\t50000\n")
        );
    }
}

#[test]
#[ignore = "slow: .ci/runbooks runs it"]
fn the_migration_killed_at_each_event() {
    let server = Postgres::start();
    for is_faulty in [false, true] {
        at_each_event(|event| {
            let (project, url) = migration(&server, is_faulty);
            kill_and_resume(&project, &["./SKILL.md", &url], event)?.exits(is_faulty.into());
            assert_migrated(&server, is_faulty);
            Some(())
        });
    }
}

#[test]
#[ignore = "slow: .ci/runbooks runs it"]
fn the_triage_killed_at_each_event() {
    at_each_event(|event| {
        let model = ModelServer::always(done_with(
            json!({"team": "product", "urgent": false, "quote": "e"}),
        ));
        let project = example("triage").model(&model);
        kill_and_resume(&project, &["./SKILL.md"], event)?.passes();
        assert_eq!(
            project
                .read("triaged.csv")
                .matches(",product,false,")
                .count(),
            3
        );
        assert_eq!(
            project.events("reported").len(),
            3,
            "killed at event {event}"
        );
        Some(())
    });
}
