//! The built-in tools, as a scripted model calls them.

use std::{fs, os::unix::fs::PermissionsExt};

use skillrun_testkit::*;

use crate::project;

/// Writes the skill `work`: one model step that may use `tools`, with a check that always holds.
pub fn write_work_skill(project: &Project, tools: &str) {
    let step = "## 1. Work\nDo the work.\n```step\nverify `true`\n```\n";
    project.write_skill("work", &format!("---\nallowed-tools: {tools}\n---\n{step}"));
}

/// Has a model make `calls`, one a reply, in a run that passes. Gives back what each call returned.
#[track_caller]
pub fn results_of<const N: usize>(
    project: &Project,
    tools: &str,
    calls: [Turn; N],
) -> [ToolResult; N] {
    write_work_skill(project, tools);
    let model = ModelServer::script(calls.into_iter().chain([done("worked")]));
    let mut command = project.command("run work");
    command
        .env("ANTHROPIC_API_KEY", API_KEY)
        .env("ANTHROPIC_BASE_URL", model.url());
    Running::start(command).wait().passes();
    std::array::from_fn(|n| model.request(n + 1).result().clone())
}

/// What a test expects of one call.
pub trait Outcome {
    fn is(&self, text: &str);
    fn has(&self, text: &str);
    fn fails_with(&self, text: &str);
}

impl Outcome for ToolResult {
    #[track_caller]
    fn is(&self, text: &str) {
        assert_eq!((self.text.as_str(), self.is_error), (text, false));
    }

    #[track_caller]
    fn has(&self, text: &str) {
        assert!(
            !self.is_error && self.text.contains(text),
            "expected {text:?} in {self:?}"
        );
    }

    #[track_caller]
    fn fails_with(&self, text: &str) {
        assert!(
            self.is_error && self.text.contains(text),
            "expected the error {text:?} in {self:?}"
        );
    }
}

#[test]
fn bash_gives_both_streams_in_order_and_the_status() {
    let [mixed, silent, failed, no_match, input] = results_of(
        &project(),
        "Bash",
        [
            bash("echo 1; echo 2 >&2; echo 3"),
            bash("true"),
            bash("echo oops; exit 3"),
            bash("echo a | grep b"),
            bash("cat; echo empty"),
        ],
    );
    mixed.is("1\n2\n3");
    silent.is("(no output)");
    failed.fails_with("Exit code 3\noops");
    no_match.is("Exit code 1");
    input.is("empty");
}

#[test]
fn bash_keeps_its_directory_within_the_workspace_and_not_its_variables() {
    let project = project().file("sub é/inner.txt", "");
    let [_, stayed, failed, _, left, back] = results_of(
        &project,
        "Bash",
        [
            bash("cd 'sub é' && export KEPT=1"),
            bash("ls; echo ${KEPT-unset}"),
            bash("cd missing"),
            bash("ls inner.txt"),
            bash("cd /"),
            bash("pwd"),
        ],
    );
    stayed.is("inner.txt\nunset");
    failed.fails_with("No such file");
    left.has("The next command starts in");
    back.is(project.workspace().to_str().unwrap());
}

#[test]
fn long_output_is_clipped_for_the_model_and_kept_whole() {
    let [short, long] = results_of(
        &project(),
        "Bash",
        [bash("seq 1 1900"), bash("seq 1 100000")],
    );
    assert_eq!(short.text.lines().count(), 1900);
    assert!(long.text.len() < 31_000 && long.text.starts_with("1\n2\n"));
    long.has("99999\n100000\n[The whole output is in ");
}

#[test]
fn the_model_can_read_a_long_output_from_its_file() {
    let project = project();
    write_work_skill(&project, "Bash");
    let model = ModelServer::with(|request| match request.turn() {
        0 => bash("seq 1 100000"),
        1 => {
            let path = request
                .result()
                .text
                .rsplit_once(" is in ")
                .unwrap()
                .1
                .trim_end_matches(']');
            call(
                "Read",
                json!({"file_path": path, "offset": 50_000, "limit": 1}),
            )
        }
        _ => done("read it"),
    });
    project.model(&model).run("run work").passes();
    model
        .request(2)
        .result()
        .has("50000\t50000\n(The file has 100000 lines.");
}

#[test]
fn a_background_command_is_read_and_stopped() {
    let project = project();
    let background = |command| {
        call(
            "Bash",
            json!({"command": command, "run_in_background": true}),
        )
    };
    let [started, _, running, stopped, _, ended, unknown] = results_of(
        &project,
        "Bash",
        [
            background("echo ready; touch up; sleep 600"),
            bash("until [ -e up ]; do sleep 0.01; done"),
            call("BashOutput", json!({"bash_id": "bash_1"})),
            call("KillShell", json!({"shell_id": "bash_1"})),
            background("echo bye; exit 4"),
            call(
                "BashOutput",
                json!({"bash_id": "bash_2", "timeout": 100_000}),
            ),
            call("BashOutput", json!({"bash_id": "bash_9"})),
        ],
    );
    started.has("bash_1");
    running.is("It is still running.\nready");
    stopped.is("It was stopped.");
    ended.fails_with("It exited with status 4.\nbye");
    unknown.fails_with("no background command");
}

#[test]
fn read_numbers_lines_and_pages() {
    let project = project()
        .file("a.txt", "\u{feff}one\r\ntwo\r\n三\r\n")
        .file("empty", "");
    project.write("wide.txt", &format!("{}\nnext", "é".repeat(100_000)));
    let [all, page, past, empty, wide] = results_of(
        &project,
        "Read",
        [
            read("a.txt"),
            call(
                "Read",
                json!({"file_path": project.path("a.txt"), "offset": 2, "limit": 1}),
            ),
            call("Read", json!({"file_path": "a.txt", "offset": u64::MAX})),
            read("empty"),
            read("wide.txt"),
        ],
    );
    all.is("1\tone\n2\ttwo\n3\t三");
    page.is("2\ttwo\n(The file has 3 lines. Read on with offset 3.)");
    past.is("(The file has 3 lines.)");
    empty.is("(The file has 0 lines.)");
    wide.has("é[… the line goes on]\n2\tnext");
}

#[test]
fn read_says_what_is_wrong_and_never_waits_on_a_pipe() {
    let project = project().file("dir/a", "").file("binary", "a\0b");
    project.sh("mkfifo pipe");
    let [missing, folder, pipe, binary, no_path, bad_type] = results_of(
        &project,
        "Read",
        [
            read("missing"),
            read("dir"),
            read("pipe"),
            read("binary"),
            call("Read", json!({"path": "a"})),
            call("Read", json!({"file_path": "a", "limit": "ten"})),
        ],
    );
    missing.fails_with("No such file");
    folder.fails_with("is a folder");
    pipe.fails_with("not a regular file");
    binary.fails_with("neither text nor");
    no_path.fails_with("missing field `file_path`");
    bad_type.fails_with("limit: invalid type");
}

#[test]
fn read_shows_an_image_over_every_api() {
    for api in Api::ALL {
        let model = ModelServer::script([read("shot.png"), done("seen")]);
        let project = project().model_over(&model, api);
        project.write_bytes("shot.png", &crate::real_files::png(1, 1));
        write_work_skill(&project, "Read");
        project.run("run work").passes();
        let sent = String::from_utf8_lossy(&model.request(1).body).into_owned();
        assert!(
            sent.contains("image/png") && sent.contains("iVBORw0KGgoA"),
            "{api:?}"
        );
    }
}

#[test]
fn write_makes_folders_and_replaces_through_a_link() {
    let project = project().script("real.sh", "old");
    project.sh("ln -s real.sh link.sh");
    let [created, replaced, folder] = results_of(
        &project,
        "Write",
        [
            write("a/b/new.txt", "新\r\n"),
            write("link.sh", "new"),
            write("a", ""),
        ],
    );
    created.is("Created a/b/new.txt.");
    replaced.is("Replaced link.sh.");
    folder.fails_with("is a folder");
    assert_eq!(
        (project.read("a/b/new.txt"), project.read("real.sh")),
        ("新\r\n".into(), "new".into())
    );
    project.sh("test -L link.sh && test -x real.sh && test \"$(ls -A a/b)\" = new.txt");
}

#[test]
fn edit_keeps_line_endings_the_mark_and_permissions() {
    let project = project().file("a.txt", "\u{feff}one\r\ntwo\r\nthree\r\n");
    fs::set_permissions(project.path("a.txt"), fs::Permissions::from_mode(0o640)).unwrap();
    let [edited] = results_of(&project, "Edit", [edit("a.txt", "one\ntwo", "1\n2\n2½")]);
    edited.is("Edited a.txt.");
    assert_eq!(project.read("a.txt"), "\u{feff}1\r\n2\r\n2½\r\nthree\r\n");
    assert_eq!(
        fs::metadata(project.path("a.txt"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
}

#[test]
fn edit_wants_one_exact_match_unless_told_to_replace_all() {
    let project = project().file("a.txt", "x y x\n");
    let all =
        json!({"file_path": "a.txt", "old_string": "x", "new_string": "$0", "replace_all": true});
    let [twice, absent, same, missing, empty, all] = results_of(
        &project,
        "Edit",
        [
            edit("a.txt", "x", "z"),
            edit("a.txt", "q", "z"),
            edit("a.txt", "y", "y"),
            edit("b.txt", "x", "z"),
            edit("a.txt", "", "z"),
            call("Edit", all),
        ],
    );
    twice.fails_with("occurs 2 times");
    absent.fails_with("is not in a.txt");
    same.fails_with("are the same");
    missing.fails_with("does not exist");
    empty.fails_with("is empty");
    all.is("Edited a.txt.");
    assert_eq!(project.read("a.txt"), "$0 y $0\n");
}

#[test]
fn glob_lists_the_newest_first_and_includes_ignored_files() {
    let project = project()
        .file(".gitignore", "out/")
        .file("src/a.rs", "")
        .file("src/deep/b.rs", "")
        .file("out/c.rs", "")
        .git();
    project.sh(
        "touch -t 202001010000 src/a.rs; touch -t 202101010000 out/c.rs; mkdir many; touch many/{1..150}.txt",
    );
    let glob = |pattern: &str| call("Glob", json!({"pattern": pattern}));
    let [
        anywhere,
        one_level,
        absolute,
        nothing,
        many,
        invalid,
        outside,
    ] = results_of(
        &project,
        "Glob",
        [
            glob("*.rs"),
            glob("src/*.rs"),
            glob(&format!("{}/src/**/b.*", project.workspace().display())),
            glob("missing/**"),
            glob("many/*"),
            glob("{a"),
            glob("../home/*"),
        ],
    );
    anywhere.is("src/deep/b.rs\nout/c.rs\nsrc/a.rs");
    one_level.is("src/a.rs");
    absolute.is("src/deep/b.rs");
    nothing.is("No files found");
    many.has("(The newest 100 of 150 files");
    invalid.fails_with("unclosed alternate group");
    assert!(outside.is_error, "{outside:?}");
}

#[test]
fn grep_has_ripgreps_modes_and_options() {
    let project = project()
        .file(".gitignore", "ignored.txt")
        .file("ignored.txt", "needle")
        .file("binary", "needle\0")
        .file("a.rs", "before\nNeedle 1\nneedle 2\nafter\n")
        .file("b/c.txt", "needle 3\r\n");
    let grep = |options: Value| {
        let mut input = json!({"pattern": "needle", "output_mode": "content"});
        input
            .as_object_mut()
            .unwrap()
            .extend(options.as_object().unwrap().clone());
        call("Grep", input)
    };
    let [
        files,
        count,
        context,
        typed,
        page,
        line_end,
        multiline,
        only,
        nothing,
        invalid,
    ] = results_of(
        &project,
        "Grep",
        [
            call("Grep", json!({"pattern": "needle"})),
            grep(json!({"output_mode": "count", "-i": true})),
            grep(json!({"glob": "*.rs", "-C": 1})),
            grep(json!({"type": "txt", "-n": false, "path": "b"})),
            grep(json!({"-i": true, "offset": 1, "head_limit": 1})),
            grep(json!({"pattern": "3$"})),
            grep(json!({"pattern": "2.after", "multiline": true})),
            grep(json!({"pattern": r"\d", "-o": true, "path": "a.rs"})),
            grep(json!({"pattern": "haystack"})),
            grep(json!({"pattern": "("})),
        ],
    );
    files.is("a.rs\nb/c.txt");
    count.is("a.rs:2\nb/c.txt:1");
    context.is("a.rs-2-Needle 1\na.rs:3:needle 2\na.rs-4-after");
    typed.is("b/c.txt:needle 3");
    page.is("a.rs:3:needle 2\n(There is more, from offset 2.)");
    line_end.is("b/c.txt:1:needle 3");
    multiline.is("a.rs:3:needle 2\na.rs:4:after");
    only.is("a.rs:2:1\na.rs:3:2");
    nothing.is("No matches found");
    invalid.fails_with("Invalid `pattern`");
}

#[test]
fn searches_pass_over_what_may_not_be_read() {
    let project = project()
        .file(".env", "needle")
        .file("private/a.txt", "needle")
        .file("open.txt", "needle")
        .home_file("outside.txt", "needle")
        .settings(json!({"permissions": {"deny": ["Read(private/**)"]}}));
    project.sh("ln -s ../home linked; ln -s ../home/outside.txt linked.txt");
    let [found, listed] = results_of(
        &project,
        "Grep, Glob",
        [
            call("Grep", json!({"pattern": "needle"})),
            call("Glob", json!({"pattern": "*/*.txt"})),
        ],
    );
    found.is("open.txt");
    listed.is("No files found");
}

#[test]
fn hooks_get_absolute_paths_and_claude_codes_response() {
    let hook = json!([{"matcher": "Edit", "hooks": [{"type": "command", "command": "cat > ../event.json"}]}]);
    let project = project()
        .file("a.txt", "one\ntwo\n")
        .settings(json!({"hooks": {"PostToolUse": hook}}));
    results_of(&project, "Edit", [edit("sub/../a.txt", "two", "2")]);
    let event: Value = project.read("../event.json").parse().unwrap();
    assert_eq!(
        event["tool_input"]["file_path"],
        json!(project.path("a.txt"))
    );
    assert_eq!(event["tool_response"]["originalFile"], "one\ntwo\n");
    let hunk = json!({"oldStart": 1, "oldLines": 2, "newStart": 1, "newLines": 2, "lines": [" one", "-two", "+2"]});
    assert_eq!(event["tool_response"]["structuredPatch"], json!([hunk]));
}

#[test]
fn a_rare_tool_is_only_a_name_until_it_is_looked_up() {
    let todos = json!({"todos": [{"content": "a", "status": "completed"}, {"content": "b", "status": "pending"}]});
    let model = ModelServer::script([
        call("ToolSearch", json!({"query": "select:TodoWrite"})),
        call("CallTool", json!({"name": "TodoWrite", "input": todos})),
        call(
            "TodoWrite",
            json!({"todos": [{"content": "a", "status": "finished"}]}),
        ),
        done("planned"),
    ]);
    let project = project().model(&model);
    write_work_skill(&project, "Read, TodoWrite");
    project.run("run work").passes();
    let first = model.request(0);
    assert!(!first.offers("TodoWrite") && first.json["tools"].to_string().contains("TodoWrite"));
    model.request(1).result().has("in_progress");
    model.request(2).result().is("1 of 2 done. Next: b");
    model.request(3).result().fails_with("todos[0].status");
    assert_eq!(first.json["tools"], model.last().json["tools"]);
}
