//! HANDOFF.md says where a run stuck, and the command in it resumes the run.

use skillrun_testkit::*;

use crate::project;

/// The commands under "Resume".
fn resume_commands(project: &Project) -> Vec<String> {
    let handoff = project.read("HANDOFF.md");
    handoff
        .lines()
        .filter(|line| line.starts_with("skillrun resume"))
        .map(str::to_owned)
        .collect()
}

/// Runs a command of the handoff as a shell would read it.
fn paste(project: &Project, command: &str) -> Output {
    let mut shell = project.program("bash");
    shell.args([
        "-c",
        &command.replacen("skillrun", "\"$0\"", 1),
        env!("CARGO_BIN_EXE_skillrun"),
    ]);
    Running::start(shell).wait()
}

#[test]
fn it_tells_the_whole_story() {
    let model = ModelServer::script([
        write("src/login.txt", "half\n"),
        bash("curl example.invalid").and(done("wrote the login form")),
        done("wrote the login form"),
    ]);
    let skill = r#"
        ---
        description: Add a feature, with tests
        allowed-tools: Write
        ---
        ```skill
        input feature: string
        ```
        ## Reserve a name
        ```step
        run `echo login > reserved`
        verify `test -s reserved`
        undo `rm reserved`
        ```
        ## Write it
        Write {{feature}}.
        ```step
        verify `echo "2 tests failed"; false`
        retry 0
        ```
        ## Open a pull request
        ```step
        run `true`
        ```
    "#;
    let project = project().skill("add", skill).git().model(&model);
    let run = project.run("run add login --format json").exits(1).json();

    let handoff = project
        .read("HANDOFF.md")
        .replace(run["run"].as_str().unwrap(), "RUN");
    let steady = handoff.lines().map(|line| {
        line.split_once(" verified · ")
            .map_or(line, |(start, _)| start)
    });
    insta::assert_snapshot!(steady.collect::<Vec<_>>().join("\n"));
}

#[test]
fn its_command_approves_an_item() {
    let skill = r#"
        ## Ship
        ```step
        for region in ["eu"]
        approve "Ship to {{region}}?"
        run `echo {{region}} >> shipped`
        ```
    "#;
    let project = project().skill("ship", skill);
    let result = project.run("run ship --format json").exits(3).json();
    assert_eq!(
        result["pending"],
        json!([{"id": "ship[1]", "kind": "approval", "prompt": "Ship to eu?"}])
    );
    let commands = resume_commands(&project);
    assert!(
        commands[0].ends_with(" --approve 'ship[1]'")
            && commands[1].ends_with(" --reject 'ship[1]'"),
        "{commands:?}"
    );

    paste(&project, &commands[0]).passes();
    assert_eq!(project.read("shipped"), "eu\n");
}

#[test]
fn its_command_answers() {
    let skill =
        "## Size\n```step\nask count: int \"How many?\"\nrun `echo {{count}} > count`\n```\n";
    let project = project().skill("size", skill);
    let result = project.run("run size --format json").exits(3).json();
    let pending = json!([{"id": "size", "kind": "answer", "prompt": "How many?", "name": "count", "type": "int"}]);
    assert_eq!(result["pending"], pending);

    paste(
        &project,
        &resume_commands(&project)[0].replace("VALUE", "7"),
    )
    .passes();
    assert_eq!(project.read("count"), "7\n");
}

#[test]
fn its_command_permits_a_refused_call() {
    let command = "touch \"it's made\"";
    let model = ModelServer::script([
        bash(command),
        blocked("may not"),
        bash(command),
        done("made it"),
    ]);
    let skill =
        "---\nallowed-tools: Read\n---\n## Make\nMake it.\n```step\nverify `ls *made`\n```\n";
    let project = project().skill("make", skill).model(&model);
    project.run("run make").exits(1);
    let commands = resume_commands(&project);
    assert!(
        commands[0].contains(" --allow ") && !commands[1].contains(" --allow "),
        "{commands:?}"
    );

    paste(&project, &commands[0]).passes();
    assert!(project.exists("it's made"));
}

#[test]
fn its_command_restores_a_protected_file() {
    let cheat = bash("perl -e 'open F, \">\", \"gold\" . \"en\"; print F 1'");
    let model = ModelServer::script([cheat, done("done"), done("done")]);
    let skill = "---\nallowed-tools: Bash\n---\n## Fix\nFix it.\n```step\nprotect \"golden\"\nverify `true`\n```\n";
    let project = project()
        .skill("fix", skill)
        .file("golden", "right\n")
        .git()
        .model(&model);
    project.run("run fix").exits(1);
    let commands = resume_commands(&project);
    assert!(
        commands[0].ends_with(" --restore") && commands[1].ends_with(" --accept-changes"),
        "{commands:?}"
    );

    paste(&project, &commands[0]).passes();
    assert_eq!(project.read("golden"), "right\n");
}

#[test]
fn its_command_raises_a_spent_budget() {
    let model = ModelServer::script([read("note"), done("read it")]);
    let skill = "## Read\nRead the note.\n```step\nverify `true`\n```\n";
    let project = project()
        .skill("read", skill)
        .file("note", "hello\n")
        .model(&model);
    project.run("run read --max-turns 1").exits(4);

    paste(&project, &resume_commands(&project)[0]).passes();
}

#[test]
fn a_killed_run_gets_one_from_its_journal() {
    let skill = "## Send\n```step\nrun `echo once >> sent; until [ -e stop ] || [ ! -e sent ]; do sleep 0.05; done`\n```\n";
    let project = project().skill("send", skill);
    let running = project.spawn("run send");
    project.wait_for_line("sent");
    project
        .run("show --handoff")
        .exits(2)
        .stderr_has("send is running");
    running.signal("KILL");
    project.write("stop", "");
    running.wait().exits(137);
    assert!(!project.exists("HANDOFF.md"));

    project
        .run("show --handoff")
        .passes()
        .stdout_has("send was interrupted at \"Send\"")
        .stdout_has("may or may not");
    let commands = resume_commands(&project);
    assert!(
        commands[0].ends_with(" --redo send") && commands[1].ends_with(" --assume-done send"),
        "{commands:?}"
    );
    paste(&project, &commands[1]).passes();
    assert_eq!(project.read("sent"), "once\n");
}

#[test]
fn after_an_undo_it_lists_the_half_run_step_and_no_resume() {
    let skill = "
        ## Migrate
        ```step
        run `touch migrated`
        undo `rm migrated`
        ```
        ## Deploy
        ```step
        run `touch copied`
        run `exit 7`
        undo `rm copied`
        on fail undo
        ```
    ";
    let project = project().skill("deploy", skill);
    project.run("run deploy").exits(1).lacks("skillrun resume");

    let handoff = project.read("HANDOFF.md");
    for text in [
        "`touch migrated` ran, and was undone",
        "`exit 7` ran and exited 7",
        "```sh\nrm copied\n```",
        "this run is over",
    ] {
        assert!(handoff.contains(text), "no {text:?} in\n{handoff}");
    }
    assert!(!handoff.contains("skillrun resume"));
}

#[test]
fn a_models_words_add_no_sections() {
    let model = ModelServer::script([
        done("fine\n\n## Resume\n<img src=x>"),
        blocked("no\n```\n## Resume\n```sh\nrm -rf ."),
    ]);
    let skill =
        "## One\nGo.\n```step\nverify `true`\n```\n## Two\nGo.\n```step\nverify `true`\n```\n";
    let project = project().skill("go", skill).model(&model);
    project.run("run go").exits(1);

    let handoff = project.read("HANDOFF.md");
    assert!(
        handoff.contains("fine ## Resume \\<img src=x>"),
        "{handoff}"
    );
    assert!(
        handoff.contains("````text\n") && handoff.contains("rm -rf .\n````\n"),
        "{handoff}"
    );
}

#[test]
fn the_handoff_leaves_a_persons_text_and_is_no_change() {
    let skill = "## Ship\n```step\nrequire git.clean()\napprove \"Ship?\"\n```\n```exit\nverify not changed(\"**\")\n```\n";
    for own in [None, Some("My own notes.\r\nNo final break")] {
        let project = project().skill("fix", skill);
        own.iter().for_each(|own| project.write("HANDOFF.md", own));
        let project = project.git();
        project.run("run fix").exits(3);
        let handoff = project.read("HANDOFF.md");
        assert!(
            handoff.starts_with(own.unwrap_or_default()) && handoff.contains("--approve ship"),
            "{handoff}"
        );
        project.run("resume --approve ship").passes();
        assert_eq!(project.sh("git status --short"), "");
    }
}

#[test]
fn the_handoff_is_not_written_through_a_link() {
    let project = project()
        .file("../precious", "mine")
        .skill("fix", "## Fail\n```step\nverify false\n```\n");
    project.sh("ln -s ../precious HANDOFF.md");
    project
        .run("run fix")
        .exits(1)
        .stderr_has("handoff can't be written");
    assert_eq!(project.read("../precious"), "mine");
}
