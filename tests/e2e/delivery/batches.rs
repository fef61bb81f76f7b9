//! `batch` over repositories.

use skillrun_testkit::*;

use super::{
    NOTE, Remote, doing,
    forge::{Forge, GITHUB},
    list_of,
};
use crate::project;

fn line<'a>(lines: &'a [Value], url: &str) -> &'a Value {
    lines
        .iter()
        .find(|line| line["item"]["repo"] == url)
        .unwrap()
}

/// How many clones, and how many workspaces' records, the machine has.
fn left_behind(machine: &Project) -> String {
    machine.sh("for folder in ~/.local/share/skillrun/clones $SKILLRUN_STATE_DIR/workspaces; do ls $folder | wc -l; done | xargs")
}

#[test]
fn each_repository_costs_only_its_own_line_and_only_unfinished_clones_stay() {
    let changed = Remote::of(project().file("a", ""));
    changed.add_commit("main", "second");
    let unchanged = Remote::of(project().file("note", "hello\n\n"));
    let failing = Remote::of(project().file("broken", ""));
    let closed = Remote::of(project().file("a", ""));
    closed.on_receive("exit 1");
    let urls = [
        &*changed.url,
        "/no/such/repository",
        &unchanged.url,
        "--upload-pack=touch x",
        &failing.url,
        &closed.url,
    ];
    let skill = NOTE.replace(
        "verify ",
        "verify `git rev-list --count HEAD`.stdout == \"1\" and ",
    );
    let machine = project()
        .skill("s", &skill)
        .file("list.jsonl", &list_of(urls));

    let first = machine
        .run("batch s list.jsonl --pr --jobs 3")
        .exits(1)
        .stderr_has("2 passed, 4 failed");
    first
        .stderr_has(&format!("pushed {}", changed.only_branch()))
        .stderr_has("nothing changed");
    let lines = first.json_lines();
    let kept = urls.map(|url| line(&lines, url)["clone"].as_str());
    assert_eq!(
        kept.map(|clone| clone.is_some()),
        [false, false, false, false, true, true]
    );
    assert_eq!(left_behind(&machine), "2 2");
    assert!(machine.exists(format!("{}/HANDOFF.md", kept[4].unwrap())));
    assert!(unchanged.branches().is_empty() && failing.branches().is_empty());

    closed.on_receive("true");
    machine.remove(format!("{}/broken", kept[4].unwrap()));
    machine.write("results.jsonl", &first.stdout);
    let second = machine
        .run("batch s list.jsonl --pr --failed results.jsonl")
        .exits(1)
        .stderr_has("4 passed, 2 failed");
    assert_eq!(
        line(&second.json_lines(), &closed.url)["run"],
        line(&lines, &closed.url)["run"]
    );
    assert_eq!((closed.branches().len(), failing.branches().len()), (1, 1));
    assert_eq!(left_behind(&machine), "0 0");
}

#[test]
fn a_clone_with_work_that_was_not_pushed_is_kept() {
    let aside = "git -c user.name=A -c user.email=a@b tag -am mark mark";
    for (command, flag) in [
        ("touch new", ""),
        ("touch new", "--branch"),
        (aside, "--pr"),
    ] {
        let remote = Remote::of(project().file("a", ""));
        let machine = project()
            .skill("s", &doing(command))
            .file("list.jsonl", &list_of([&remote.url]));
        let line = machine
            .run(format!("batch s list.jsonl --clones ../clones {flag}"))
            .passes()
            .json();
        assert_eq!(machine.sh("realpath ../clones/*"), line["clone"]);
        assert!(remote.branches().is_empty());
    }
}

#[test]
fn a_clone_has_its_submodules_and_the_commit_keeps_them() {
    let library = Remote::of(project().file("part", "shared\n"));
    let remote = Remote::of(project().file("a", ""));
    remote.person.sh(&format!(
        "git -c protocol.file.allow=always submodule -q add {} lib; git commit -qm Library; git push -q origin main",
        library.url
    ));
    let machine = project()
        .home_file(".gitconfig", "[protocol \"file\"]\nallow = always\n")
        .skill("s", &doing("cp lib/part copy"))
        .file("list.jsonl", &list_of([&remote.url]));
    machine
        .run("batch s list.jsonl --export ../bundles")
        .passes();
    machine
        .run("publish --from ../bundles --batch list.jsonl")
        .passes();
    machine
        .run("batch s list.jsonl --pr --branch=direct")
        .passes();
    let branches = remote.branches();
    assert_eq!(branches.len(), 2);
    for branch in branches {
        assert_eq!(
            remote.git(&format!("diff --name-only main {branch}")),
            "copy"
        );
    }
}

#[test]
fn a_second_pass_replaces_its_own_branch_from_a_shallow_clone() {
    let remote = Remote::of(project().file("a", ""));
    let machine = project()
        .skill("s", NOTE)
        .file("list.jsonl", &list_of([&remote.url]));
    machine.run("batch s list.jsonl --pr").passes();
    remote.add_commit("main", "later");
    machine.run("batch s list.jsonl --pr").passes();
    let branch = remote.only_branch();
    assert_eq!(
        remote.git(&format!("diff --name-only main {branch}")),
        "note"
    );

    remote.add_commit(&branch, "mine");
    machine
        .run("batch s list.jsonl --pr")
        .exits(1)
        .stderr_has("never overwritten");
    assert_eq!(remote.git(&format!("show {branch}:mine")), "theirs");
}

#[needs("gh")]
#[test]
fn a_second_pass_opens_no_second_pull_request() {
    let forge = Forge::start();
    let remote = Remote::of(project().file("a", "")).at(GITHUB);
    let machine = forge
        .sign_in(remote.machine())
        .skill("s", NOTE)
        .file("list.jsonl", &list_of([GITHUB]));
    for _ in 0..2 {
        machine
            .run("batch s list.jsonl --pr")
            .passes()
            .stderr_has("/pull/1");
    }
    assert_eq!(forge.only_proposal().title, "Leave a note");
}

#[test]
fn a_list_may_be_csv_as_a_spreadsheet_saves_it() {
    let remote = Remote::of(project().file("a", ""));
    for (list, note) in [
        (
            format!("\u{feff}Repo;text\r\n{};\"a;b\"\r\n;\r\n", remote.url),
            "a;b",
        ),
        (format!("repo,text\n{},\n", remote.url), "hello"),
        (format!("repo\n{}", remote.url), "hello"),
    ] {
        let machine = project().skill("s", NOTE).file("list.csv", &list);
        let line = machine.run("batch s list.csv --pr").passes().json();
        assert_eq!(
            remote.git(&format!("show {}:note", line["delivery"]["branch"])),
            note
        );
    }
    let folder = project().file("a", "").git();
    let machine = project().skill("s", NOTE).file(
        "list.csv",
        &format!("dir,text\n{},2.10", folder.workspace().display()),
    );
    machine.run("batch s list.csv --branch=b").passes();
    assert_eq!(folder.sh("git show b:note"), "2.10");

    for (name, list, message) in [
        ("list.csv", "url,text\na,b", "`dir` or `repo`"),
        ("list.csv", "repo,text\na,b\n,c", "list.csv:3:"),
        ("list.csv", "repo,text\n", "is empty"),
        ("list.jsonl", r#"{"repo": "a", "dir": "b"}"#, "list.jsonl:1"),
    ] {
        let machine = project().skill("s", NOTE).file(name, list);
        machine
            .run(["batch", "s", name])
            .exits(2)
            .stderr_has(message);
    }
}

#[test]
fn a_token_in_an_address_is_not_printed() {
    let server = WebServer::start(|_| Page::new(404, "text/plain", ""));
    let url = server.url().replace("://", "://user:made-up-token@") + "/r.git";
    let machine = project()
        .skill("s", NOTE)
        .file("list.jsonl", &list_of([&url]));
    machine
        .run("batch s list.jsonl")
        .exits(1)
        .has("/r.git")
        .lacks("made-up-token");
}

#[test]
fn another_machine_publishes_what_a_batch_exported() {
    let moved = Remote::of(project().file("a", ""));
    let failing = Remote::of(project().file("broken", ""));
    let list = list_of([&moved.url, &failing.url]);
    let worker = project().skill("s", NOTE).file("list.jsonl", &list);
    worker
        .run("batch s list.jsonl --export ../bundles")
        .exits(1);
    assert_eq!(left_behind(&worker), "1 1");
    assert!(moved.branches().is_empty());

    moved.add_commit("main", "later");
    let publisher = project().file("list.jsonl", &list);
    let output = publisher.run(format!(
        "publish --from {}/bundles --batch list.jsonl --pr",
        worker.root().display()
    ));
    assert_eq!(
        line(&output.exits(1).json_lines(), &moved.url)["delivery"]["branch"],
        moved.only_branch()
    );
    assert_eq!(
        moved.git(&format!("diff --name-only main...{}", moved.only_branch())),
        "note"
    );
    assert!(failing.branches().is_empty());
    assert_eq!(publisher.sh("ls ~/.local/share/skillrun/clones"), "");
}

#[test]
fn a_clone_stays_if_it_has_files_that_no_bundle_holds() {
    let keeping = format!("```skill\nkeep \"dump\"\n```\n{}", doing("date > dump"));
    for (skill, flag, stays) in [
        (doing("echo A=1 > .env"), "--export ../bundles", true),
        (keeping.clone(), "--pr", true),
        (keeping, "--export ../bundles", false),
    ] {
        let remote = Remote::of(project().file(".gitignore", "dump\n"));
        let machine = project()
            .skill("s", &skill)
            .file("list.jsonl", &list_of([&remote.url]));
        let output = machine.run(format!("batch s list.jsonl {flag}")).passes();
        assert_eq!(output.json()["clone"].is_string(), stays, "{skill} {flag}");
    }
}

#[test]
fn two_changes_never_meet_on_one_branch() {
    let remote = Remote::of(project().file("a", ""));
    let skill = "```skill\ninput name: string\n```\n## Add\n```step\nrun `touch {{name}}`\n```\n";
    let machine = project()
        .skill("s", skill)
        .file(
            "repos.csv",
            &format!("repo,name\n{0},one\n{0},two\n", remote.url),
        )
        .file("dirs.csv", "dir,name\n.,one\n.claude,two\n")
        .git();
    for rest in ["repos.csv --pr --branch=up", "dirs.csv --pr"] {
        machine
            .run(format!("batch s {rest}"))
            .exits(2)
            .has("is listed twice");
    }
    machine.run("batch s repos.csv --pr").passes();
    assert_eq!(remote.branches().len(), 2);
}
