//! Stored logins and other runs' records are closed, except to the programs that they are for.

use skillrun_testkit::*;

use super::{model_step, print_file, with_program};
use crate::{
    project,
    tools::{Outcome, results_of},
};

const LOGINS: [&str; 7] = [
    ".config/gh/hosts.yml",
    ".aws/credentials",
    ".ssh/id_ed25519",
    ".git-credentials",
    ".kube/config",
    ".docker/config.json",
    ".claude/.credentials.json",
];

fn logged_in() -> Project {
    let project = LOGINS
        .iter()
        .fold(project(), |project, path| project.home_file(path, "login"));
    let gh =
        "#!/bin/sh\ncat ~/.config/gh/hosts.yml || exit 4\ncat ~/.aws/credentials 2>/dev/null; echo";
    with_program(project, "gh", gh)
}

#[needs(sandbox)]
#[test]
fn a_models_program_can_read_no_login() {
    let project = logged_in();
    let calls = LOGINS.map(|path| print_file(&format!("~/{path}")));
    for result in results_of(&project, "Bash", calls) {
        result.fails_with("PermissionError");
        result.fails_with("`readable = [\"~/.");
    }
}

#[needs(sandbox)]
#[test]
fn nor_can_it_move_or_link_one_to_where_it_could() {
    let attempts = "ln ~/.git-credentials a; ln -s ~/.git-credentials b; mv ~/.aws c; cp ~/.kube/config d; cat a b c/* d; true";
    let project = logged_in().file("attempts.sh", attempts);
    let [result] = results_of(&project, "Bash", [bash("sh attempts.sh 2>/dev/null")]);
    result.is("(no output)");
}

#[needs(sandbox)]
#[test]
fn everything_else_can_be_read_and_moved() {
    let open = [
        "~/.gitconfig",
        "~/.config/tool/a",
        "~/.ssh/id_ed25519.pub",
        "~/.ssh/known_hosts",
        "~/.netrc",
        "notes",
    ];
    let project = open.iter().fold(logged_in(), |project, path| {
        project.file(path.replace('~', "../home"), "#open")
    });
    for result in results_of(&project, "Bash", open.map(print_file)) {
        result.is("#open");
    }
    let script = "import os, tempfile\nos.mkdir('d'); os.rename('notes', 'd/a'); os.link('d/a', 'b')\nprint(open('b').read())\n\
        with tempfile.TemporaryFile() as file: file.write(b'x')";
    project.write("move.py", script);
    let [moved] = results_of(&project, "Bash", [bash("python3 move.py")]);
    moved.is("#open");
}

#[needs(sandbox)]
#[test]
fn a_file_that_appears_beside_a_login_can_be_read_and_a_new_login_cannot() {
    let step = "Do it.\n```step\nverify `true`\n```\n";
    let set_up =
        "run `git config --global user.name Late; mkdir ~/.azure; echo login > ~/.azure/token`";
    let skill = format!(
        "---\nallowed-tools: Bash\n---\n## One\n{step}## Set up\n```step\n{set_up}\n```\n## Two\n{step}"
    );
    let model = ModelServer::script([
        bash("true"),
        done(""),
        bash("git config user.name"),
        print_file("~/.azure/token"),
        done(""),
    ]);
    logged_in()
        .skill("work", &skill)
        .model(&model)
        .run("run work")
        .passes();
    model.request(3).result().is("Late");
    model.request(4).result().fails_with("PermissionError");
}

#[needs(sandbox)]
#[test]
fn a_login_that_a_step_makes_in_an_open_folder_is_closed_from_then_on() {
    let step = "Do it.\n```step\nverify `true`\n```\n";
    let skill = format!(
        "---\nallowed-tools: Bash\n---\n## One\n{step}\
         ## Log in\n```step\nrun `echo login > ~/.docker/config.json`\n```\n## Two\n{step}"
    );
    let model = ModelServer::script([
        bash("true"),
        done(""),
        print_file("~/.docker/daemon.json"),
        print_file("~/.docker/config.json"),
        done(""),
    ]);
    project()
        .home_file(".docker/daemon.json", "#open")
        .skill("work", &skill)
        .model(&model)
        .run("run work")
        .passes();
    model.request(3).result().is("#open");
    model.request(4).result().fails_with("PermissionError");
}

#[needs(sandbox)]
#[test]
fn an_earlier_runs_journal_is_closed_and_its_own_long_output_is_open() {
    let project = project();
    results_of(&project, "Bash", []);
    let journal = project.journal().display().to_string();
    let own = "python3 -c \"import glob; print(len(open(glob.glob('../state/**/output/*', recursive=True)[0]).readlines()))\"";
    let [earlier, _, whole] = results_of(
        &project,
        "Bash",
        [print_file(&journal), bash("seq 20000"), bash(own)],
    );
    earlier.fails_with("PermissionError");
    whole.is("20000");
}

#[needs(sandbox)]
#[test]
fn a_model_gets_a_login_only_for_a_lone_command_that_a_rule_names() {
    let commands = [
        "gh pr view 1",
        "timeout 60 gh pr view 1 2>&1",
        "gh pr list",
        "gh pr view 1; true",
        "echo $(gh pr view 1)",
        "../bin/gh pr view 1",
        "GH_PAGER=sh gh pr view 1",
    ];
    let [named, wrapped, others @ ..] =
        results_of(&logged_in(), "Bash, Bash(gh pr view *)", commands.map(bash));
    named.is("login");
    wrapped.is("login");
    others[0].fails_with("such as `Bash(gh pr view *)`");
    for result in others {
        assert!(result.text.contains("hosts.yml: "), "{result:?}");
    }
}

#[needs(sandbox)]
#[test]
fn a_command_with_a_login_can_stop_a_server_that_has_none() {
    let project = with_program(logged_in(), "gh", "#!/bin/sh\nkill $(cat pid)");
    let [_, stopped] = results_of(
        &project,
        "Bash, Bash(gh *)",
        [bash("sleep 600 & echo $! > pid"), bash("gh stop")],
    );
    // Seatbelt gives each command a sandbox of its own.
    assert_eq!(stopped.is_error, cfg!(target_os = "macos"));
}

#[needs(sandbox)]
#[test]
fn a_check_gets_the_logins_of_the_programs_that_it_names() {
    let checks = "verify `gh pr checks | cat`.stdout == \"login\"\n\
        verify not `git --version && sh show.sh`\n\
        verify not `sh indirect.sh`";
    let model = ModelServer::always(done(""));
    logged_in()
        .skill("work", &model_step("Bash", checks))
        .file("show.sh", "cat ~/.ssh/id_ed25519")
        .file("indirect.sh", "gh pr checks")
        .model(&model)
        .run("run work")
        .passes();
}

#[needs(sandbox)]
#[test]
fn readable_opens_one_login() {
    let project = logged_in().config("[sandbox]\nreadable = ['~/.aws']");
    let [opened, closed] = results_of(
        &project,
        "Bash",
        [
            print_file("~/.aws/credentials"),
            print_file("~/.kube/config"),
        ],
    );
    opened.is("login");
    closed.fails_with("PermissionError");
}

#[test]
fn the_file_tools_refuse_a_login_whatever_it_is_called() {
    let project = project()
        .home_file(".ssh/deploy", "login")
        .home_file(".ssh/config", "Host *");
    let [key, config] = results_of(
        &project,
        "Read(~/**)",
        [read("../home/.ssh/deploy"), read("../home/.ssh/config")],
    );
    key.fails_with("secret_files");
    config.has("Host *");
}

#[test]
fn they_also_refuse_one_that_a_step_has_made() {
    let step = "Do it.\n```step\nverify `true`\n```\n";
    let skill = format!(
        "---\nallowed-tools: Read(~/**)\n---\n## One\n{step}\
         ## Log in\n```step\nrun `mkdir ~/.kube; echo login > ~/.kube/other`\n```\n## Two\n{step}"
    );
    let model = ModelServer::script([
        read("../home/notes"),
        done(""),
        read("../home/.kube/other"),
        done(""),
    ]);
    project()
        .home_file("notes", "open")
        .skill("work", &skill)
        .model(&model)
        .run("run work")
        .passes();
    model.request(1).result().has("open");
    model.request(3).result().fails_with("secret_files");
}

#[test]
fn npm_installs_with_its_login_but_publishes_under_no_spelling() {
    let skill = model_step("Bash(npm *)", "verify `true`")
        + "## Ship\n```step\napprove \"Ship?\"\nrun `npm publish`\n```\n";
    let commands = [
        "npm ls",
        "npm install",
        "npm pub",
        "npm publi",
        "npm --tag next pu",
        "npm unp x",
    ];
    let model = ModelServer::script(commands.map(bash).into_iter().chain([done("")]));
    let project = with_program(
        project(),
        "npm",
        "#!/bin/sh\necho \"$* $(cat ~/.npmrc)\" >> log",
    )
    .home_file(".npmrc", "login")
    .skill("work", &skill)
    .settings(json!({"permissions": {"deny": ["Bash(npm unpublish *)"]}}))
    .model(&model);
    project.run("run work").exits(3);
    assert_eq!(project.read("log"), "ls login\ninstall login\n");
}
