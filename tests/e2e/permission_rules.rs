//! A restriction holds however the command or the rule is spelled, and the honest twin runs.

use skillrun_testkit::*;

use crate::{
    permissions::{attempt, refused, skill},
    project,
};

fn denying(rules: &[&str]) -> Project {
    project()
        .skill("work", &skill("", ""))
        .settings(json!({"permissions": {"allow": ["Bash", "Edit"], "deny": rules}}))
}

#[track_caller]
fn refuses_only_the_first(project: Project, bad: Turn, honest: Turn) -> Project {
    let (project, results) = attempt(project, &[], vec![bad, honest]);
    assert_eq!(refused(&results), [true, false], "{results:?}");
    project
}

#[test]
fn an_option_hides_no_subcommand() {
    let project = denying(&["Bash(git stash drop *)"]).git();
    refuses_only_the_first(project, bash("git stash -q drop"), bash("git stash list"));
}

#[test]
fn a_folder_hides_no_file_from_an_edit_rule() {
    let project = denying(&["Edit(db/migrations/**)"])
        .file("db/migrations/1", "")
        .file("db/seeds/1", "");
    let project = refuses_only_the_first(project, bash("rm -r db"), bash("rm -r db/seeds"));
    assert!(project.exists("db/migrations/1") && !project.exists("db/seeds"));
}

#[test]
fn a_loop_hides_no_file_from_a_read_rule() {
    let project = denying(&["Read(secrets/**)"])
        .file("secrets/a", "")
        .file("docs/a", "");
    let each = |dir| bash(&format!("for f in {dir}/*; do cat \"$f\"; done"));
    refuses_only_the_first(project, each("secrets"), each("docs"));
}

#[test]
fn a_force_push_follows_the_checkout_before_it() {
    let project = denying(&[]).git();
    project.sh("git branch -M main && git checkout -qb topic");
    refuses_only_the_first(
        project,
        bash("git checkout main && git push -f"),
        bash("git checkout -b fix && git push -f"),
    );
}

#[test]
fn rules_in_one_string_and_exceptions_hold() {
    let project = denying(&["Edit(a), Edit(conf/*)", "Edit(!conf/open)"]);
    refuses_only_the_first(project, write("conf/shut", ""), write("conf/open", ""));
}

#[test]
fn a_misspelt_key_or_rule_is_named() {
    let settings = json!({"permission": {"deny": ["Bash"]}, "permissions": {"deny": ["a.txt"]}});
    let model = ModelServer::script([done("")]);
    let project = project()
        .skill("work", &skill("", ""))
        .settings(settings)
        .model(&model);
    project
        .run("run work")
        .passes()
        .has("`permission` does nothing here")
        .has("write `Read(a.txt)`");
}

#[test]
fn a_guard_on_a_folder_holds_in_a_run_from_inside_it() {
    for (paths, is_refused) in [
        ("'packages/'", true),
        ("'docs/'", false),
        ("'packages', '!a'", false),
    ] {
        let guard = format!(
            "guards.forbid = [{{ pattern = 'console', reason = 'No', paths = [{paths}] }}]"
        );
        let project = denying(&[])
            .config(&guard)
            .file("packages/a/keep", "")
            .git();
        let (_, results) = attempt(
            project,
            &["-C", "packages/a"],
            vec![write("x.ts", "console")],
        );
        assert_eq!(refused(&results), [is_refused], "{paths}");
    }
}

#[test]
fn disallowed_edits_hold_for_the_shell_and_looking_stays_free() {
    let project = project()
        .skill("work", &skill("disallowed-tools: Edit, Write", ""))
        .file("a", "old\n");
    let calls = vec![
        bash("sed -i s/old/new/ a"),
        bash("sed -n -e '/old/,/new/p' {a,a}"),
    ];
    let (project, results) = attempt(project, &["--permission-mode", "acceptEdits"], calls);
    assert_eq!(refused(&results), [true, false], "{results:?}");
    assert!(results[0].text.contains("disallowed-tools of work") && project.read("a") == "old\n");
}
