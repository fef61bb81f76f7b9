//! The live view, through a terminal emulator.

use super::*;

const CUE: &str = "Type to advise the model";

fn at_width(project: &Project, args: &str, columns: u16) -> Terminal {
    Terminal::sized(project.command(args), columns, 24)
}

#[test]
fn prose_is_shown_before_its_reply_has_ended_and_is_harmless() {
    for api in Api::ALL {
        let prose = format!("I \x1b]0;x\x07 have {API_KEY} here.\nAnd then");
        let model = ModelServer::script([reasoning("A_THOUGHT").and(text(&prose)).stall()]);
        let project = with_skill(FIX)
            .model_over(&model, api)
            .var("MY_TOKEN", API_KEY);
        let terminal = Terminal::start(&project, "run fix")
            .sees("have [secret:")
            .sees("And then");
        let terminal = terminal.types("\x03").exits(130).sees("And then");
        for hidden in [&API_KEY[..8], "\x1b]", "A_THOUGHT"] {
            assert!(!terminal.written().contains(hidden), "{hidden}");
        }
    }
}

#[test]
fn edits_and_a_running_command_are_shown_and_the_board_leaves_no_trace() {
    for columns in [30, 60, 120] {
        let wide = "漢字 and more words ".repeat(12);
        let model = ModelServer::script([
            text(&wide).and(edit("note", "broken", "fixed")),
            write("new", &format!("{wide}\n{}", "\tline\n".repeat(100))),
            bash(&format!(
                "seq 100; echo {wide}; printf 'half\\rSTILL''GOING'; {HOLD}"
            )),
            done("Fixed it."),
        ]);
        let project = fixing(FIX, &model).file("note", "one\nbroken\n");
        let terminal = at_width(&project, "run fix", columns)
            .sees("│ STILLGOING")
            .sees("│ 100")
            .sees(CUE);
        let screen = terminal.screen();
        assert!(
            (0..24).all(|row| !screen.row_wrapped(row)),
            "{}",
            terminal.text()
        );
        release(&project);
        let text = terminal.exits(0).text();
        for once in [
            "▸ Fix",
            "✎ note  +1 -1",
            " -broken",
            "2 +fixed",
            "✎ new  +101",
            "41 lines more",
            "Fixed it.",
        ] {
            assert_eq!(text.matches(once).count(), 1, "{once}\n{text}");
        }
        for gone in [CUE, "0/1", "waiting for the model", "half\n"] {
            assert!(!text.contains(gone), "{gone}\n{text}");
        }
    }
}

#[test]
fn an_edit_shows_no_secret() {
    let model = ModelServer::script([edit("note", "broken", "fixed"), done("Fixed it.")]);
    let project = fixing(FIX, &model).file("note", &format!("{API_KEY}\nbroken\n"));
    let terminal = Terminal::start(&project, "run fix")
        .exits(0)
        .sees("1  [secret:");
    assert!(!terminal.written().contains(API_KEY));
}

#[test]
fn the_edits_of_a_shell_command_are_shown_after_it_within_bounds_and_without_secrets() {
    let turns = || {
        [
            bash("sed -i s/broken/fixed/ note; sh ../login"),
            bash("for n in $(seq 8); do echo made$n > file$n; done"),
            bash("true > /dev/null; rm -f missing"),
            done("Fixed it."),
        ]
    };
    let start = |model: &ModelServer| {
        fixing(FIX, model)
            .file("note", &format!("{API_KEY}\nbroken\n"))
            .file("../login", "echo PIN=swordfish > .env")
    };
    let model = ModelServer::script(turns());
    let project = start(&model);
    let text = Terminal::start(&project, "run fix").exits(0).text();
    let shown = [
        "$ sed",
        "2 +fixed",
        "1 changed file not",
        "$ for",
        "+made5",
        "3 changed files not",
        "$ true",
    ];
    let places = shown.map(|part| text.find(part).unwrap_or_else(|| panic!("{part}\n{text}")));
    assert!(
        places.is_sorted() && text.matches('✎').count() == 8,
        "{text}"
    );
    assert!(
        !text.contains(API_KEY) && !text.contains("swordfish"),
        "{text}"
    );

    // A scan between these two commands would leave a snapshot more.
    let snapshots = |args, at_terminal| {
        let model = ModelServer::script([bash("echo draft > new"), bash("rm new"), mend()]);
        let project = start(&model);
        match at_terminal {
            true => drop(Terminal::start(&project, args).exits(0)),
            false => drop(project.run(args).passes()),
        }
        project.sh("cat ../state/workspaces/*/runs/*/snapshots/kept | grep -c .")
    };
    let headless = snapshots("run fix", false);
    assert_eq!(snapshots("run fix -q", true), headless);
    assert_ne!(snapshots("run fix", true), headless);
}

#[test]
fn a_resize_leaves_one_board() {
    let model = ModelServer::script([bash(&format!("seq 3; {HOLD}")), mend()]);
    let project = fixing(FIX, &model);
    let mut terminal = at_width(&project, "run fix", 120).sees("│ 3");
    for (columns, mark) in [(40, "a"), (100, "b")] {
        terminal = terminal
            .resize(columns, 24)
            .types(&format!("\x15{mark}"))
            .sees(&format!("› {mark}"));
    }
    release(&project);
    let text = terminal.exits(0).sees("Not sent: b").text();
    assert!(!text.contains("0/1") && !text.contains('›'), "{text}");
}

#[test]
fn a_typed_line_can_be_edited_and_is_advice() {
    let model = ModelServer::script([bash(HOLD), mend()]);
    let project = fixing(FIX, &model);
    let terminal = at_width(&project, "run fix", 60).sees(CUE);
    project.wait_for("held");
    let long = "word ".repeat(30);
    let terminal = terminal
        .types(&format!("{long}END"))
        .sees("word END")
        .types("\x15se 漢字字\x7f wrong\x17cse\x1b[D\x1b[Da\x1b[HU\n")
        .sees("› Use 漢字 case")
        .sees("hears that with its next request");
    release(&project);
    terminal.exits(0);
    model.request(1).latest_has("\nUse 漢字 case\n");
}

#[test]
fn a_line_begun_before_a_question_never_answers_it() {
    let skill = dedent(FIX) + "## Ship\n```step\napprove \"Ship it?\"\nrun `touch shipped`\n```\n";
    let model = ModelServer::script([bash(HOLD).and(mend())]);
    let project = fixing(&skill, &model);
    let terminal = Terminal::start(&project, "run fix")
        .sees(CUE)
        .types("do it my wa")
        .sees("my wa");
    release(&project);
    let terminal = terminal
        .sees("A question waits")
        .types("y\n")
        .sees("Approve?")
        .sees("+fixed");
    terminal
        .types("\n")
        .exits(3)
        .sees("No model has heard: do it my way");
    assert!(!project.exists("shipped"));
}

#[test]
fn nor_does_the_rest_of_one_where_there_is_no_line_for_advice() {
    let skill = format!(
        "## Wait\n```step\nrun `{HOLD}`\n```\n## Ship\n```step\napprove \"Ship it?\"\nrun `touch shipped`\n```\n"
    );
    let project = with_skill(&skill);
    let terminal = Terminal::start(&project, "run fix -q").types("do it my wa");
    let terminal = terminal.until("the echo", |terminal| terminal.written().contains("my wa"));
    release(&project);
    let terminal = terminal
        .sees("Approve?")
        .types("y\n")
        .sees("it is no answer");
    assert!(!project.exists("shipped"));
    terminal.types("y\n").exits(0);
}

#[test]
fn the_escape_key_takes_nothing_from_the_advice_after_it() {
    let model = ModelServer::script([bash(HOLD), mend()]);
    let project = fixing(FIX, &model);
    let terminal = Terminal::start(&project, "run fix").sees(CUE);
    project.wait_for("held");
    let terminal = terminal
        .types("No. \x1b")
        .sees("› No.")
        .types("Please stop\x1bP\n")
        .sees("hears that");
    release(&project);
    terminal.exits(0);
    model.request(1).latest_has("\nNo. Please stop\n");
}

#[test]
fn quiet_shows_only_the_board() {
    let model = ModelServer::script([
        text("MY_THEORY").and(bash(&format!("echo THE''NEWS; {HOLD}"))),
        mend(),
    ]);
    let project = fixing(FIX, &model);
    let terminal = Terminal::start(&project, "run fix -q").sees("Bash echo");
    assert!(terminal.is_restored());
    release(&project);
    let written = terminal.exits(0).sees("Fixed it.").written();
    for hidden in ["MY_THEORY", "THENEWS", "+fixed", CUE] {
        assert!(!written.contains(hidden), "{hidden}");
    }
}

#[test]
fn the_terminal_is_restored_after_a_signal() {
    for signal in [
        libc::SIGINT,
        libc::SIGTERM,
        libc::SIGHUP,
        libc::SIGQUIT,
        libc::SIGABRT,
    ] {
        let model = ModelServer::script([silence()]);
        let project = fixing(FIX, &model);
        let terminal = Terminal::start(&project, "run fix").sees(CUE);
        assert!(!terminal.is_restored());
        project.sh(&format!("kill -{signal} {}", terminal.id()));
        assert!(!terminal.exits(128 + signal).text().contains(CUE));
    }
}

#[test]
fn a_run_can_be_suspended_and_sent_to_the_background() {
    let model = ModelServer::script([bash(HOLD), bash(HOLD), mend()]);
    let project = fixing(FIX, &model)
        .var("PS1", "ready> ")
        .var("SKILLRUN", env!("CARGO_BIN_EXE_skillrun"));
    let mut shell = project.program("bash");
    shell.args(["--norc", "-i"]);
    let terminal = Terminal::sized(shell, 100, 40)
        .types("\"$SKILLRUN\" run fix\n")
        .sees(CUE);
    let terminal = terminal.types("\x1a").sees("Stopped");
    assert!(!terminal.screen().hide_cursor());
    let terminal = terminal.types("bg\n");
    release(&project);
    model.wait_for_requests(2);
    let terminal = terminal
        .types("fg; exit\n")
        .sees(CUE)
        .types("Go on\n")
        .sees("hears that");
    release(&project);
    terminal.exits(0);
    model.last().latest_has("Go on");
}

#[test]
fn the_prose_of_parallel_steps_stands_under_their_titles() {
    let step = |title| {
        format!("## {title}\nSay {title}.\n```step\nafter start\ntools Read\nverify true\n```\n")
    };
    let model = ModelServer::with(|request| {
        let word = if request.latest().contains("Say Left") {
            "left "
        } else {
            "right "
        };
        text(&word.repeat(60)).and(done(""))
    });
    let project = fixing(&["Left", "Right"].map(step).concat(), &model);
    let text = Terminal::start(&project, "run fix").exits(0).text();
    for part in text.split("▸ ").skip(1) {
        let other = if part.starts_with("Left") {
            "right"
        } else {
            "left"
        };
        assert!(!part.contains(other), "{text}");
    }
    assert_eq!(
        (text.matches("left").count(), text.matches("right").count()),
        (60, 60)
    );
}

#[test]
fn a_permission_prompt_shows_the_edit() {
    let model = ModelServer::script([edit("note", "broken", "fixed"), done("Fixed it.")]);
    let project = fixing(FIX, &model).settings(json!({"permissions": {"ask": ["Edit"]}}));
    let terminal = Terminal::start(&project, "run fix").sees("Allow it").sees(
        "│ -broken
  │ +fixed",
    );
    terminal
        .types(
            "y
",
        )
        .exits(0);
}

#[test]
fn an_approval_shows_a_long_diff_whole_and_ends_with_its_commands() {
    let skill = "## Make
```step
run `seq 500 > numbers`
```
## Ship
```step
approve \"Ship it?\"
run `echo {{run.id}}`
```
";
    let project = with_skill(skill);
    let terminal = at_width(&project, "run fix", 60)
        .sees("Approve?")
        .sees("250 +250")
        .sees("500 +500");
    let screen = terminal.screen().contents();
    assert!(
        screen.contains("│ echo 2") && screen.contains("Ship it?"),
        "{screen}"
    );
    terminal
        .types(
            "
",
        )
        .exits(3)
        .sees("This diff is cut short");
}
