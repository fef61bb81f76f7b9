use skillrun_testkit::*;

use crate::{
    permissions::{attempt, skill},
    project,
};

const POLICY: &str = "create policy own on notes\n  using (owner = current_user);\n";

fn with_migrations() -> Project {
    project()
        .config("[guards.sql]\nmigrations = 'db/*.sql'")
        .skill("work", &skill("allowed-tools: Bash, Read, Edit, Write", ""))
        .file("db/9_notes.sql", "create table notes (id int, owner text);")
        .file("db/10_policy.sql", POLICY)
        .file(
            "db/11_rename.sql",
            "alter table notes rename owner to author;",
        )
}

#[test]
fn an_edit_that_names_a_missing_column_never_lands() {
    let calls = vec![
        write("db/12_bad.sql", POLICY),
        read("db/10_policy.sql"),
        edit("db/10_policy.sql", "owner", "author"),
        bash("echo 'select owner from notes' > q.sql"),
    ];
    let (project, results) = attempt(with_migrations(), &[], calls);
    assert!(
        results[0]
            .text
            .contains("db/12_bad.sql:2: there is no column `owner` in `notes`")
    );
    assert!(
        results[2].text.contains("no column `author`"),
        "a migration is checked at its own point"
    );
    assert!(results[3].text.contains("Write or Edit"));
    assert!(!project.exists("db/12_bad.sql") && !project.exists("q.sql"));
    assert_eq!(project.read("db/10_policy.sql"), POLICY);
}

#[test]
fn an_edit_is_not_taken_for_a_write_by_a_stray_field() {
    let input = serde_json::json!({
        "file_path": "q.sql", "old_string": "id", "new_string": "owner", "content": "select 1;"
    });
    let project = with_migrations().file("q.sql", "select id from notes;");
    let (project, _) = attempt(project, &[], vec![call("Edit", input)]);
    assert_eq!(project.read("q.sql"), "select id from notes;");
}

#[test]
fn honest_edits_land_also_beside_an_older_fault() {
    let project = with_migrations().file("old.sql", "select gone, id from notes;\r\n");
    let calls = vec![
        write("db/12_title.sql", "alter table notes add title text;"),
        write(
            "q.sql",
            "select title, author, u.email from notes, auth.users u;",
        ),
        read("old.sql"),
        edit("old.sql", "id", "title"),
        write("notes.md", "select nothing from nowhere"),
    ];
    let (project, _) = attempt(project, &[], calls);
    assert!(project.exists("q.sql") && project.exists("notes.md"));
    assert_eq!(
        project.read("old.sql"),
        "select gone, title from notes;\r\n"
    );
}

#[test]
fn the_check_holds_each_migration_to_its_own_point_and_other_files_to_the_end() {
    let project = with_migrations().skill(
        "s",
        &super::skill_text("", &[("Check", "verify sql.check(\"**/*.sql\")")]),
    );
    project.run("run s").passes();
    project.write("queries/own.sql", POLICY);
    project
        .run("run s")
        .exits(1)
        .has("queries/own.sql:2: there is no column `owner`");
    project.write("queries/own.sql", "selec 1;");
    project
        .run("run s")
        .exits(1)
        .has("can't be read as PostgreSQL");
    project.write("skillrun.toml", "[guards.sql]\nmigrations = 'bd/*.sql'");
    project
        .run("run s")
        .exits(1)
        .has("no `.sql` file matches `bd/*.sql`");
}
