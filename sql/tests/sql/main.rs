mod postgres;

use skillrun_sql::{FindingKind, Schema, forward_part, migration_order};

const SCHEMA: &str = include_str!("schema.sql");

/// Each statement, and the name in it that is missing.
fn cases() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    let lines = include_str!("cases.sql").lines().skip(1);
    lines.map(|line| (line, line.split_once(" -- ").map(|(_, name)| name)))
}

fn schema() -> Schema {
    let mut schema = Schema::new(&["from_an_extension".to_owned()]);
    assert_eq!(schema.apply(SCHEMA), []);
    schema
}

#[test]
fn exactly_the_missing_names_are_found() {
    let schema = schema();
    let mut wrong = Vec::new();
    for (sql, missing) in cases() {
        let findings = schema.check(sql);
        let names = findings
            .iter()
            .map(|it| it.message.split('`').nth(1).unwrap_or("?"));
        if !names.eq(missing) {
            wrong.push(format!("{sql}\n  {findings:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn what_the_migrations_cannot_know_is_trusted() {
    let sql = "select u.email, x from auth.users u, from_an_extension;
        select name from teams where id = @id or id = sqlc.arg(key) or id = :key or id = $1;";
    assert_eq!(schema().check(sql), []);
}

#[test]
fn a_finding_has_its_line_in_a_file_as_psql_takes_it() {
    let sql = "\u{feff}\\echo don't\r\ncopy teams (name) from stdin;\r\nit's\r\n\\.\r\n\
        create function f() returns int language sql as $$\r\nselect\r\n  sets from teams $$;";
    let shown: Vec<_> = schema()
        .check(sql)
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(
        shown,
        ["7: there is no column `sets` in `teams` or `f`; did you mean `seats`?"]
    );
}

#[test]
fn a_statement_that_cannot_be_read_is_reported_once_and_hides_no_other() {
    let findings = schema().check("selec name from teams;\nselect title from teams;");
    let found: Vec<_> = findings.iter().map(|it| (it.line, it.kind)).collect();
    assert_eq!(found, [(1, FindingKind::Syntax), (2, FindingKind::Column)]);
}

#[test]
fn depth_is_refused_and_length_is_not() {
    let schema = schema();
    for deep in ["(", "not ", "- ", "case when "] {
        let findings = schema.check(&format!("select {}", deep.repeat(50_000)));
        assert!(findings[0].message.contains("levels deep"), "{findings:?}");
    }
    for long in [" or id = 1", " union select id from teams"] {
        let sql = format!("select id from teams where true{};", long.repeat(10_000));
        assert_eq!(schema.check(&sql), []);
    }
    let nested = format!("select {}1{};", "(select ".repeat(60), ")".repeat(60));
    assert_eq!(schema.check(&nested), []);
}

#[test]
fn no_mangled_statement_panics() {
    let schema = schema();
    let mut rng = fastrand::Rng::with_seed(1);
    let lines: Vec<_> = cases().map(|(sql, _)| sql).chain(SCHEMA.lines()).collect();
    let words: Vec<_> = lines.iter().flat_map(|line| line.split(' ')).collect();
    for _ in 0..5_000 {
        let mut mangled: Vec<_> = rng.choice(&lines).unwrap().split(' ').collect();
        let at = rng.usize(..mangled.len());
        match rng.u8(..3) {
            0 => mangled.truncate(at),
            1 => mangled[at] = rng.choice(&words).unwrap(),
            _ => _ = mangled.remove(at),
        }
        let findings = schema.check(&mangled.join(" "));
        assert!(findings.iter().all(|finding| finding.line == 1));
    }
}

#[test]
fn migrations_are_taken_in_their_tools_order_and_only_forward() {
    for ordered in [
        ["V1__a.sql", "V1.1__b.sql", "V10__c.sql"],
        ["9_a.sql", "10_b.sql", "100_c.sql"],
        [
            "20170830120000_a/up.sql",
            "2017-08-31-230457_b/up.sql",
            "20180101000000_c/up.sql",
        ],
    ] {
        assert!(ordered.map(migration_order).is_sorted(), "{ordered:?}");
    }
    assert_eq!(forward_part("1/down.sql", "drop"), "");
    assert_eq!(forward_part("1_a.down.sql", "drop"), "");
    assert_eq!(
        forward_part("1_countdown.sql", "up\n-- +goose Down\ndrop"),
        "up\n"
    );
}
