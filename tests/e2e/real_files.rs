//! The tools on files, paths and commands as real projects have them.

use std::fs;

use skillrun_testkit::*;

use crate::{
    project,
    tools::{Outcome, results_of, write_work_skill},
};

/// The start of a PNG file, as far as its size.
pub fn png(width: u32, height: u32) -> Vec<u8> {
    let start = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".as_slice();
    [
        start,
        &width.to_be_bytes(),
        &height.to_be_bytes(),
        b"\x08\0\0\0\0",
    ]
    .concat()
}

#[test]
fn a_file_of_unknown_encoding_takes_only_changes_that_are_safe_in_any() {
    // "# 加法" and "淺" in GBK. The second ends in a backslash's byte.
    let gbk = |number: &[u8]| [b"# \xbc\xd3\xb7\xa8\nx = ", number, b"\ny = '\x9c\\'\n"].concat();
    let project = project();
    project.write_bytes("calc.py", &gbk(b"1"));
    let [shown, edited, written, split, ascii] = results_of(
        &project,
        "Read, Edit, Write",
        [
            read("calc.py"),
            edit("calc.py", "x = 1", "# 减法\nx = 1"),
            write("calc.py", "# \u{fffd}\nx = 1\n"),
            edit("calc.py", "\\", "/"),
            edit("calc.py", "x = 1", "x = 2"),
        ],
    );
    shown.has("not UTF-8");
    edited.fails_with("left untouched");
    written.fails_with("left untouched");
    split.fails_with("inside one of its characters");
    ascii.has("Edited");
    assert_eq!(fs::read(project.path("calc.py")).unwrap(), gbk(b"2"));
}

#[test]
fn a_utf16_file_stays_utf16() {
    for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
        let encoded = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(bytes_of));
        let project = project();
        project.write_bytes("a.ps1", &encoded("\u{feff}一\r\ntwo\r\n"));
        let calls = [read("a.ps1"), edit("a.ps1", "two", "二\n🙂")];
        let [shown, _] = results_of(&project, "Read, Edit", calls);
        shown.is("1\t一\n2\ttwo");
        assert_eq!(
            fs::read(project.path("a.ps1")).unwrap(),
            encoded("\u{feff}一\r\n二\r\n🙂\r\n")
        );
    }
}

#[test]
fn write_keeps_the_line_endings_and_the_mark_that_read_does_not_show() {
    let project = project()
        .file("a.ini", "\u{feff}a=1\r\nb=1\r\n")
        .file("b.ini", "a=1\nb=1\r\nc=1\n");
    let calls = [
        read("a.ini"),
        write("a.ini", "a=1\nb=2\n"),
        write("b.ini", "a=2\n"),
    ];
    let [_, written, _] = results_of(&project, "Read, Write", calls);
    written.has("keeps its CRLF");
    assert_eq!(project.read("a.ini"), "\u{feff}a=1\r\nb=2\r\n");
    assert_eq!(project.read("b.ini"), "a=2\n");
}

#[test]
fn hard_links_are_never_parted() {
    let project = project().file("a", "old");
    project.sh("ln a b");
    for result in results_of(
        &project,
        "Edit, Write",
        [edit("a", "old", "new"), write("a", "new")],
    ) {
        result.fails_with("hard links");
    }
    assert_eq!(
        project.sh("test a -ef b && cat b && ls -A | grep -c skillrun- || true"),
        "old0"
    );
}

#[test]
fn git_never_waits_for_an_editor() {
    let project = project().file("a", "1").git();
    project.sh("git config core.editor 'sleep 600; :' && echo 2 > a && git add a");
    let calls = [bash("git commit"), bash("git commit --amend")];
    let [empty, amended] = results_of(&project, "Bash", calls);
    empty.fails_with("empty commit message");
    amended.has("Start");
}

#[test]
fn an_image_that_a_service_would_refuse_is_never_sent() {
    let model = ModelServer::script([read("tall.png").and(read("cut.png")), done("seen")]);
    let project = project().model(&model);
    project.write_bytes("tall.png", &png(100, 9000));
    project.write_bytes("cut.png", &png(1, 1)[..14]);
    write_work_skill(&project, "Read");
    project.run("run work").passes();
    model.last().results()[0].fails_with("100 by 9000 pixels");
    model.last().results()[1].fails_with("damaged");
    assert!(!model.last().json.to_string().contains("image/png"));
}

#[test]
fn ignored_files_never_crowd_the_projects_own_out_of_glob() {
    let project = project()
        .file("src/app.js", "")
        .file(".gitignore", "node_modules\n");
    project.sh("touch -d 2020-01-01 src/app.js; mkdir -p node_modules/{1..150}; for dir in node_modules/*; do : > $dir/index.js; done");
    let glob = |pattern| call("Glob", json!({"pattern": pattern}));
    let [all, inside] = results_of(
        &project,
        "Glob",
        [glob("**/*.js"), glob("node_modules/7/*.js")],
    );
    assert!(all.text.starts_with("src/app.js\nnode_modules/"), "{all:?}");
    all.has("100 of 151");
    inside.is("node_modules/7/index.js");
}

#[test]
fn brackets_and_spaces_in_a_glob_may_be_part_of_a_name() {
    let page = "app/[locale]/(auth)/page.tsx";
    let project = project()
        .file(page, "needle")
        .file("app/[[...slug]].tsx", "")
        .file("my docs/v1.md", "needle");
    let glob = |pattern| call("Glob", json!({"pattern": pattern}));
    let grep = |glob| call("Grep", json!({"pattern": "needle", "glob": glob}));
    let [folder, file, class, searched, spaced, listed] = results_of(
        &project,
        "Glob, Grep",
        [
            glob("app/[locale]/(auth)/**"),
            glob("[[...slug]].tsx"),
            glob("v[0-9].md"),
            grep("app/[locale]/**"),
            grep("my docs/*.md"),
            grep("*.tsx,*.rs"),
        ],
    );
    [folder, searched, listed]
        .iter()
        .for_each(|result| result.is(page));
    [class, spaced]
        .iter()
        .for_each(|result| result.is("my docs/v1.md"));
    file.is("app/[[...slug]].tsx");
}

#[test]
fn grep_shows_the_match_in_a_long_line() {
    let padding = "界 ".repeat(2000);
    let project = project().file("min.js", &format!("{padding}port=8417{padding}"));
    let grep = call(
        "Grep",
        json!({"pattern": r"port=\d+", "output_mode": "content", "-A": "1"}),
    );
    let [found] = results_of(&project, "Grep", [grep]);
    found.has("port=8417");
    assert!(found.text.len() < 600);
}

#[test]
fn colour_codes_do_not_reach_the_model() {
    let coloured =
        bash(r"printf '\033[1m\033[32mPASS\033[0m\t12 \033]8;;x\033\\tests\033]8;;\033\\\033[2K'");
    let [output] = results_of(&project(), "Bash", [coloured]);
    output.is("PASS\t12 tests");
}

#[test]
fn a_hook_in_a_folder_with_spaces_runs_however_it_is_quoted() {
    let commands = [
        "${CLAUDE_PLUGIN_ROOT}/hooks/note.sh",
        "$CLAUDE_PLUGIN_ROOT/hooks/note.sh",
        "\"${CLAUDE_PLUGIN_ROOT}\"/hooks/note.sh",
        "'${CLAUDE_PLUGIN_ROOT}/hooks/note.sh'",
    ];
    let hooks = commands.map(|command| json!({"type": "command", "command": command}));
    let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": hooks}]}});
    let model = ModelServer::script([bash("echo ran"), done("ok")]);
    let project = project()
        .script(
            "my plugins/ops/hooks/note.sh",
            "#!/bin/sh\necho noted >> ../log\n",
        )
        .file("my plugins/ops/hooks/hooks.json", &hooks.to_string())
        .model(&model);
    write_work_skill(&project, "Bash");
    project
        .run(["run", "work", "--plugin-dir", "my plugins/ops"])
        .passes();
    model.last().result().is("ran");
    assert_eq!(project.read("../log"), "noted\n".repeat(4));
}

#[test]
fn a_rule_grants_its_script_by_any_path_and_no_other_script() {
    let script = "#!/bin/sh\necho hello $1\n";
    for rule in [
        ".claude/skills/work/scripts/hello.sh",
        "./scripts/hello.sh",
        "scripts/hello.sh",
        "${CLAUDE_SKILL_DIR}/scripts/hello.sh",
    ] {
        let project = project()
            .script(".claude/skills/work/scripts/hello.sh", script)
            .script(".claude/skills/work/scripts/hello.sh x/other", script)
            .script("vendor/scripts/hello.sh", script)
            .script("make", script);
        let root = project.workspace().display().to_string();
        let [full, relative, interpreted, refused @ ..] = results_of(
            &project,
            &format!("Bash({rule} *), Bash(sh {rule} *), Bash(make *)"),
            [
                bash(&format!("{root}/.claude/skills/work/scripts/hello.sh now")),
                bash("./.claude/skills/work/scripts/hello.sh now"),
                bash(&format!(
                    "sh {root}/.claude/skills/work/scripts/hello.sh now"
                )),
                bash(&format!("{root}/vendor/scripts/hello.sh now")),
                bash(&format!(
                    "'{root}/.claude/skills/work/scripts/hello.sh x/other' now"
                )),
                bash(&format!("{root}/make now")),
            ],
        );
        [full, relative, interpreted]
            .iter()
            .for_each(|result| result.is("hello now"));
        refused
            .iter()
            .for_each(|result| result.fails_with("not covered"));
    }
}

#[test]
fn loosely_typed_inputs_are_fitted_before_any_hook_sees_them() {
    let hook =
        json!([{"matcher": "Bash", "hooks": [{"type": "command", "command": "cat > ../seen"}]}]);
    let project = project()
        .file("a", "1\n2\n3\n")
        .settings(json!({"hooks": {"PreToolUse": hook}}));
    let [ran, line, dispatched, wrong] = results_of(
        &project,
        "Bash, Read",
        [
            call(
                "Bash",
                json!({"command": "echo ran", "timeout": "50000", "run_in_background": "false"}),
            ),
            call(
                "Read",
                json!({"file_path": "a", "offset": "2", "limit": 1.0}),
            ),
            call(
                "CallTool",
                json!({"name": "Read", "input": r#"{"file_path": "a", "offset": "3"}"#}),
            ),
            call("Read", json!({"file_path": "a", "offset": "two"})),
        ],
    );
    ran.is("ran");
    assert!(project.read("../seen").contains(r#""timeout":50000"#));
    assert!(line.text.starts_with("2\t2\n("), "{line:?}");
    dispatched.is("3\t3");
    wrong.fails_with("offset: invalid type");
}

#[test]
fn so_are_a_steps_outputs() {
    let finish =
        json!({"status": "done", "summary": "ok", "outputs": r#"{"n": "3", "ids": "[\"a\"]"}"#});
    let model = ModelServer::script([call("FinishStep", finish)]);
    let step = "## Work\nCount.\n```step\noutput n: int\noutput ids: [string]\nverify n == 3 and \"a\" in ids\n```\n";
    project()
        .skill("work", step)
        .model(&model)
        .run("run work")
        .passes();
}

#[test]
fn a_byte_order_mark_is_no_part_of_a_commands_output() {
    let checks = [
        r#""alpha" in `cat data`.lines"#,
        r#"`cat data`.stdout == "alpha""#,
        "`cat data.json`.json.n == 1",
    ];
    let skill = format!(
        "## Check\n```step\nverify {}\n```\n",
        checks.join("\nverify ")
    );
    let project = project()
        .file("data", "\u{feff}alpha\r\n")
        .file("data.json", "\u{feff}{\"n\": 1}");
    project.skill("check", &skill).run("run check").passes();
}

#[test]
fn grep_finds_what_git_would_however_the_glob_starts() {
    let project = project().file("src/app/a.py", "needle").git();
    project.write("../.gitignore", "*\n");
    let grep = |input: Value| call("Grep", input);
    let results = results_of(
        &project,
        "Grep",
        [
            grep(json!({"pattern": "needle"})),
            grep(json!({"pattern": "needle", "glob": "./src/app/*.py"})),
            grep(json!({"pattern": "needle", "path": "src", "glob": "src/**/*.py"})),
            grep(json!({"pattern": "needle", "path": "src", "glob": "app/*.py"})),
        ],
    );
    results.iter().for_each(|result| result.is("src/app/a.py"));
}

#[needs(
    "python3 -c 'import os, tempfile; f = tempfile.TemporaryFile(); os.setxattr(f.fileno(), \"user.a\", b\"\")'"
)]
#[test]
fn an_edit_keeps_extended_attributes() {
    let project = project().file("a", "old");
    project.sh(r#"python3 -c 'import os; os.setxattr("a", "user.owner", b"ops")'"#);
    let [edited] = results_of(&project, "Edit", [edit("a", "old", "new")]);
    edited.is("Edited a.");
    project.sh(r#"python3 -c 'import os; assert os.getxattr("a", "user.owner") == b"ops"'"#);
}
