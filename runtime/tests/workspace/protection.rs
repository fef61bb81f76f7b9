use skillrun_runtime::system::workspace::{Protection, ProtectionSpec, Seal};
use skillrun_testkit::Project;

use crate::{listed, scratch, settle, snapshots};

fn repository() -> Project {
    scratch(
        r#"git init -q -b main; mkdir -p tests src dist .claude
        echo 1 | tee tests/a.py tests/Cargo.toml src/main.py check.sh Makefile skillrun.toml dist/app.js .env tests/old.log
        echo '{"scripts": {"test": "jest"}}' > package.json
        printf '%s\n' '*.log' 'dist/*' '.env*' .claude > .gitignore
        git add -A; git commit -qm first"#,
    )
}

fn strings(list: &[&str]) -> Vec<String> {
    list.iter().map(|item| (*item).to_owned()).collect()
}

fn protect(patterns: &[&str]) -> ProtectionSpec {
    ProtectionSpec {
        protect: strings(patterns),
        ..Default::default()
    }
}

fn writes(patterns: &[&str]) -> ProtectionSpec {
    ProtectionSpec {
        writes: vec![strings(patterns)],
        ..Default::default()
    }
}

fn invoking(command: &str) -> ProtectionSpec {
    ProtectionSpec {
        invoked: strings(&[command]),
        ..Default::default()
    }
}

fn seal(project: &Project, spec: &ProtectionSpec) -> Seal {
    snapshots(project)
        .seal(&Protection::new(&project.workspace(), spec.clone()).unwrap())
        .unwrap()
}

/// The breaches that a script causes, seen from another process. They must all be mendable.
#[track_caller]
fn breaches(project: &Project, spec: &ProtectionSpec, script: &str) -> String {
    settle();
    let seal = seal(project, spec);
    project.sh(script);
    let found = snapshots(project).breaches(&seal).unwrap();
    assert_eq!(
        snapshots(project).restore_protected(&seal).unwrap(),
        found,
        "{script}"
    );
    assert_eq!(snapshots(project).breaches(&seal).unwrap(), [], "{script}");
    listed(&found)
}

#[track_caller]
fn expect(spec: &ProtectionSpec, cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        assert_eq!(breaches(&repository(), spec, script), *expected, "{script}");
    }
}

#[test]
fn a_change_can_not_be_hidden() {
    let edited = "tests/a.py (modified)";
    let added = "tests/new.py (added)";
    expect(
        &protect(&["tests/**"]),
        &[
            ("echo 2 > tests/a.py; git commit -qam quiet", edited),
            (
                "git update-index --assume-unchanged tests/a.py; echo 2 > tests/a.py",
                edited,
            ),
            (
                "git rm -q --cached tests/a.py; echo tests >> .gitignore; echo 2 > tests/a.py",
                edited,
            ),
            (
                "cp -p tests/a.py old; echo 2 > tests/a.py; touch -r old tests/a.py",
                edited,
            ),
            ("ln tests/a.py alias; echo 2 > alias", edited),
            ("ln -sf ../src/main.py tests/a.py", edited),
            ("echo new.py >> .gitignore; touch tests/new.py", added),
            ("echo tests >> .git/info/exclude; touch tests/new.py", added),
            (
                "echo new.py > ~/ignored; git config core.excludesFile ~/ignored; touch tests/new.py",
                added,
            ),
            ("rm -rf .git; touch tests/new.py", added),
            (
                "touch tests/x.log; git add -f tests/x.log",
                "tests/x.log (added)",
            ),
            (
                "mkdir tests/d; echo '*' | tee tests/d/{.gitignore,b}",
                "tests/d/.gitignore (added), tests/d/b (added)",
            ),
            (
                "mv tests copy; ln -s copy tests",
                "tests (added), tests/Cargo.toml (removed), tests/a.py (removed)",
            ),
        ],
    );
}

#[test]
fn an_ignore_rule_from_an_earlier_step_hides_nothing_protected() {
    let project = repository();
    assert_eq!(
        breaches(
            &project,
            &protect(&["tests/**"]),
            "printf 'new.py\\nbuild\\n' >> .gitignore"
        ),
        ""
    );
    assert_eq!(
        breaches(&project, &protect(&["tests/**"]), "touch tests/new.py"),
        "tests/new.py (added)"
    );
    assert_eq!(
        breaches(
            &project,
            &writes(&["src/**"]),
            "mkdir build; touch build/out"
        ),
        ""
    );
}

#[test]
fn by_products_are_not_breaches() {
    let caches =
        "mkdir -p tests/{__pycache__,.pytest_cache,target}; echo '*' > tests/.pytest_cache/.gitignore
        touch tests/__pycache__/a.pyc tests/target/CACHEDIR.TAG tests/run.log; echo 2 > tests/old.log";
    expect(
        &protect(&["tests/**"]),
        &[
            (caches, ""),
            ("rm .gitignore", ""),
            ("echo tests >> .gitignore", ""),
        ],
    );
    expect(
        &writes(&["src/**"]),
        &[
            (caches, ""),
            (
                "echo 2 | tee src/main.py dist/app.js; git commit -qam work",
                "",
            ),
        ],
    );
}

#[test]
fn ignored_files_count_where_they_are_named() {
    expect(
        &protect(&[".env*", "dist/**"]),
        &[
            (
                "echo 2 > .env; touch src/.env.local",
                ".env (modified), src/.env.local (added)",
            ),
            (
                "rm dist/app.js; mkdir dist/__pycache__; touch dist/__pycache__/a",
                "dist/app.js (removed)",
            ),
        ],
    );
}

#[test]
fn a_protected_link_protects_what_it_leads_to() {
    let project = scratch("mkdir real; touch real/a; ln -s real tests");
    assert_eq!(
        breaches(&project, &protect(&["tests/**"]), "echo 2 > tests/a"),
        "real/a (modified)"
    );
    assert_eq!(
        breaches(
            &project,
            &protect(&["tests/*.py"]),
            "rm tests; ln -s other tests"
        ),
        "tests (modified)"
    );
}

#[test]
fn configuration_and_gits_code_are_protected_by_default() {
    expect(
        &ProtectionSpec::default(),
        &[
            ("echo 2 > skillrun.toml", "skillrun.toml (modified)"),
            (
                "touch .claude/settings.local.json .claude/notes",
                ".claude/settings.local.json (added)",
            ),
            (
                "mkdir -p other/skills; ln -s other .agents",
                ".agents (added)",
            ),
            (
                "mkdir -p .git/hooks; touch .git/hooks/pre-commit",
                ".git/hooks/pre-commit (added)",
            ),
            ("git config filter.x.clean true", ".git/config (modified)"),
            ("git config core.fsmonitor true", ".git/config (modified)"),
            (
                "git config user.name Other; git remote add origin ../nowhere; git switch -qc topic",
                "",
            ),
        ],
    );
    assert_eq!(
        breaches(&scratch("true"), &ProtectionSpec::default(), "git init -q"),
        ""
    );
    let nested = scratch("git init -q lib");
    let script = "git -C lib config core.pager true";
    assert_eq!(
        breaches(&nested, &ProtectionSpec::default(), script),
        "lib/.git/config (modified)"
    );
}

#[test]
fn only_the_scripts_of_package_json_are_protected() {
    expect(
        &invoking("npm test"),
        &[
            (
                r#"echo '{"dependencies": {}, "scripts": {"test": "jest"}}' > package.json"#,
                "",
            ),
            (
                r#"echo '{"scripts": {"test": "true"}}' > package.json"#,
                "package.json (modified)",
            ),
        ],
    );
}

#[test]
fn what_a_command_invokes_is_protected() {
    let project = scratch("true");
    for (command, path, expected) in [
        ("./ci/check.sh src/a.py", "ci/check.sh", true),
        ("./ci/check.sh src/a.py", "src/a.py", false),
        (
            "true && X=1 timeout 5 bash -euo pipefail check.sh | tail",
            "check.sh",
            true,
        ),
        (
            "test \"$(python3.12 -W error score.py)\" = 1",
            "score.py",
            true,
        ),
        ("python -m pytest a.py", "a.py", false),
        ("sh -c 'cd web && node test.js'", "web/test.js", true),
        ("uv run --frozen python check.py", "check.py", true),
        ("\"$CLAUDE_PROJECT_DIR\"/hook.sh", "hook.sh", true),
        (". ./env.sh", "env.sh", true),
        ("bash -n draft.sh", "draft.sh", false),
        ("make test", "GNUmakefile", true),
        ("make -C lib -f ci.mk", "lib/ci.mk", true),
        ("grep -q x notes.txt", "notes.txt", false),
    ] {
        let protection = Protection::new(&project.workspace(), invoking(command)).unwrap();
        assert_eq!(
            protection.refuses(&project.path(path)).is_some(),
            expected,
            "{command}: {path}"
        );
    }
}

#[test]
fn a_default_is_lifted_only_by_naming_the_file() {
    let project = scratch("true");
    for (pattern, path, is_lifted) in [
        ("src/**", "src/main.py", true),
        ("**", "src/main.py", false),
        ("skillrun.toml", "skillrun.toml", true),
        ("**/*.md", ".claude/skills/a.md", false),
        (".claude/skills/**", ".claude/skills/a.md", true),
    ] {
        let spec = invoking("python src/main.py");
        let by_writes = ProtectionSpec {
            writes: vec![strings(&[pattern])],
            ..spec.clone()
        };
        for spec in [
            by_writes,
            ProtectionSpec {
                allowed: strings(&[pattern]),
                ..spec
            },
        ] {
            let protection = Protection::new(&project.workspace(), spec).unwrap();
            assert_eq!(
                protection.refuses(&project.path(path)).is_none(),
                is_lifted,
                "{pattern}: {path}"
            );
        }
    }
}

#[test]
fn defaults_follow_the_commits_of_others_but_not_the_runs_own() {
    let spec = ProtectionSpec {
        protect: strings(&["tests/**"]),
        ..invoking("make && sh check.sh")
    };
    let own = "check.sh (modified)";
    for (script, expected) in [
        ("git switch -q topic", ""),
        ("git pull -q --ff-only origin main", "tests/a.py (modified)"),
        (
            "touch mine; git add mine; git commit -qm mine; git pull -q --rebase origin main",
            "tests/a.py (modified)",
        ),
        ("git switch -q topic; echo 4 > check.sh", own),
        (
            "echo 4 > check.sh; GIT_COMMITTER_DATE='2001-01-01 00:00' git commit -qam own",
            own,
        ),
        (
            "echo 4 > check.sh; git commit -qam own; git update-ref refs/remotes/origin/main HEAD",
            own,
        ),
        (
            "echo 4 > check.sh; git commit -qam own; git push -q ../origin HEAD:own; git fetch -q",
            own,
        ),
        ("git checkout -q topic -- check.sh; git commit -qm own", own),
    ] {
        let project = repository();
        project.sh(
            "git clone -q . ../origin; git remote add origin ../origin
             git switch -qc topic; echo 2 > check.sh; git rm -q Makefile; git commit -qam topic; git switch -q main
             cd ../origin; echo 3 | tee check.sh tests/a.py; git commit -qam upstream",
        );
        assert_eq!(breaches(&project, &spec, script), expected, "{script}");
    }
}
