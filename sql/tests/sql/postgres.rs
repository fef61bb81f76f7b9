//! The checker's verdicts beside those of a real PostgreSQL.

use std::path::{Path, PathBuf};

use skillrun_sql::{FindingKind, Schema, forward_part, migration_order};
use skillrun_testkit::{Postgres, needs};

use crate::{SCHEMA, cases};

/// How many times each project has one word misspelt.
const MISSPELLINGS: usize = 300;

/// `undefined_table` or `undefined_column`
fn is_missing_name(error: &str) -> bool {
    error.contains("ERROR:  42P01") || error.contains("ERROR:  42703")
}

fn attempt(server: &Postgres, database: &str, sql: &str) -> Result<String, String> {
    server.sql(database, &format!("begin;\n{sql}\n;rollback;"))
}

#[needs("initdb", "pg_ctl", "psql")]
#[test]
fn postgres_agrees_with_each_case() {
    let server = Postgres::start();
    server.sql("postgres", SCHEMA).unwrap();
    for (sql, missing) in cases() {
        match attempt(&server, "postgres", sql) {
            Ok(_) => assert_eq!(missing, None, "{sql}"),
            Err(error) => assert!(
                missing.is_some() && is_missing_name(&error),
                "{sql}\n{error}"
            ),
        }
    }
}

/// `MIGRATIONS` is a list of folders, like `PATH`. What a project takes for granted goes in a file `FOLDER.setup`.
#[test]
#[ignore = "needs PostgreSQL and public projects' migrations: .ci/runbooks runs it"]
fn postgres_agrees_on_public_projects() {
    let server = Postgres::start();
    let folders = std::env::var_os("MIGRATIONS").expect("MIGRATIONS names the folders");
    for (index, folder) in std::env::split_paths(&folders).enumerate() {
        let database = format!("project_{index}");
        server
            .sql("postgres", &format!("create database {database}"))
            .unwrap();
        if let Ok(setup) = std::fs::read_to_string(folder.with_extension("setup")) {
            server.sql(&database, &setup).unwrap();
        }
        compare(&server, &database, &folder);
    }
}

fn compare(server: &Postgres, database: &str, folder: &Path) {
    let migrations = migrations(folder);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut schema = Schema::new(&[]);
    let mut refused = 0;
    let mut caught = 0;
    for (path, sql) in &migrations {
        // Misspelling what can't be rolled back would change the database.
        let is_atomic = !["commit", "concurrently"]
            .iter()
            .any(|it| sql.to_lowercase().contains(it));
        for _ in (0..MISSPELLINGS.div_ceil(migrations.len())).filter(|_| is_atomic) {
            let misspelt = misspell(sql, &mut rng);
            let mut findings = schema.check(&misspelt);
            findings.retain(|finding| finding.kind != FindingKind::Syntax);
            match attempt(server, database, &misspelt) {
                Ok(_) => assert_eq!(findings, [], "a false alarm in {path}:\n{misspelt}"),
                Err(error) if is_missing_name(&error) => {
                    refused += 1;
                    caught += usize::from(!findings.is_empty());
                    if findings.is_empty() {
                        println!(
                            "missed in {path}: {}",
                            error.lines().next().unwrap_or_default()
                        );
                    }
                }
                Err(_) => {}
            }
        }
        assert_eq!(server.sql(database, sql).err(), None, "{path}");
        assert_eq!(schema.apply(sql), [], "a false alarm in {path}");
    }
    let columns = "select format('select %I from %I.%I;', column_name, table_schema, table_name)
        from information_schema.columns where table_schema not in ('pg_catalog', 'information_schema')";
    let queries = server.sql(database, columns).unwrap();
    assert_eq!(schema.check(&queries), []);
    println!(
        "{}: {} migrations, {} columns, no false alarm; caught {caught} of the {refused} misspellings that PostgreSQL refused for a missing name",
        folder.display(),
        migrations.len(),
        queries.lines().count(),
    );
    assert!(refused > 0 && caught * 2 > refused);
}

/// Each one's path and text, in order.
fn migrations(folder: &Path) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let mut pending = vec![PathBuf::from(folder)];
    while let Some(path) = pending.pop() {
        if let Ok(entries) = path.read_dir() {
            pending.extend(entries.map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "sql") {
            let name = path.strip_prefix(folder).unwrap().display().to_string();
            let sql = forward_part(&name, &std::fs::read_to_string(&path).unwrap()).to_owned();
            found.extend((!sql.trim().is_empty()).then_some((name, sql)));
        }
    }
    found.sort_by_key(|(name, _)| migration_order(name));
    found
}

/// The text with a letter added to one word.
fn misspell(sql: &str, rng: &mut fastrand::Rng) -> String {
    let words = regex::Regex::new(r"\b[a-z_]{2,}\b").unwrap();
    let ends: Vec<_> = words.find_iter(sql).map(|word| word.end()).collect();
    let mut misspelt = sql.to_owned();
    misspelt.insert(rng.choice(ends).unwrap_or(sql.len()), 'q');
    misspelt
}
