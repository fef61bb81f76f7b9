//! Follows a page as a reader would, in one shell.
//!
//! - In a `console` fence, a line that starts with `$ ` is run. The lines below it must appear in its output, in that
//!   order. Each may be a part of a line, and `…` stands for any text.
//! - A command must succeed, unless the next is `echo $?`.
//! - Any other fence that names [its file](Fence::file) is saved there.

use std::{os::unix::fs::symlink, path::Path};

use skillrun_testkit::*;

use super::page::{Fence, Page};

/// Ends each command's output, with its exit status after it.
const SEPARATOR: char = '\u{1e}';

struct Command {
    line: String,
    expected: Vec<String>,
}

/// Starts in the project's workspace, which stands for a checkout of this repository.
#[track_caller]
pub fn follow(page: &Page, project: &Project) {
    let commands: Vec<_> = page.fences.iter().flat_map(commands).collect();
    assert!(!commands.is_empty(), "the page has nothing to run");
    let output = run(&commands, project);
    let parts: Vec<_> = output.split(SEPARATOR).collect();
    let mut transcript = String::new();
    let mut faults = Vec::new();
    assert_eq!(parts.len(), 2 * commands.len() + 1, "{output}");
    for (index, (command, part)) in commands.iter().zip(parts.chunks(2)).enumerate() {
        let (printed, status) = (part[0], part[1]);
        transcript += &format!("$ {}\n{printed}", command.line);
        let shows_status = commands
            .get(index + 1)
            .is_some_and(|next| next.line == "echo $?");
        if status != "0" && !shows_status {
            faults.push(format!("`{}` exited {status}", command.line));
        }
        if let Some(line) = first_missing(&command.expected, printed) {
            faults.push(format!("`{}` did not print {line:?}", command.line));
        }
    }
    println!("{transcript}");
    assert!(faults.is_empty(), "{}: {faults:#?}", page.path.display());
}

fn commands(fence: &Fence) -> Vec<Command> {
    if fence.language != "console" {
        let save = |file| Command {
            line: format!(
                "mkdir -p \"$(dirname {file})\" && cat > {file} <<'END_OF_FILE'\n{}END_OF_FILE",
                fence.text
            ),
            expected: Vec::new(),
        };
        return fence.file.iter().map(save).collect();
    }
    let mut commands: Vec<Command> = Vec::new();
    for line in fence.text.lines() {
        match line.strip_prefix("$ ") {
            Some(line) => commands.push(Command {
                line: line.into(),
                expected: Vec::new(),
            }),
            None => commands.last_mut().unwrap().expected.push(line.into()),
        }
    }
    commands
}

fn run(commands: &[Command], project: &Project) -> String {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
    symlink(examples, project.path("examples")).unwrap();
    project.sh("git config --global user.name Reader
        git config --global user.email reader@example.com
        git config --global core.excludesFile ~/.gitignore
        echo /examples > ~/.gitignore
        mkdir ../tmp");
    let mut script = "exec 2>&1; PATH=$1:$PATH; export TMPDIR=$2; status=0\n".to_owned();
    for Command { line, .. } in commands {
        script += &format!(
            "(exit $status)\n{line}\nstatus=$?; printf '{SEPARATOR}%s{SEPARATOR}' $status\n"
        );
    }
    let binary = Path::new(env!("CARGO_BIN_EXE_skillrun"));
    let mut bash = project.program("bash");
    bash.args(["-c", &script, "bash"])
        .arg(binary.parent().unwrap())
        .arg(project.root().join("tmp"));
    Running::start(bash).wait().stdout
}

fn first_missing<'a>(expected: &'a [String], mut printed: &str) -> Option<&'a String> {
    for line in expected {
        for piece in line.split('…') {
            let Some((_, rest)) = printed.split_once(piece) else {
                return Some(line);
            };
            printed = rest;
        }
    }
    None
}

#[test]
fn output_must_have_each_piece_in_order() {
    let expected = ["a … c".to_owned(), "d".to_owned()];
    assert_eq!(first_missing(&expected, "a b c\n\nd e\n"), None);
    assert_eq!(first_missing(&expected, "d\na b c\n"), Some(&expected[1]));
    assert_eq!(first_missing(&expected, "a b\nd\n"), Some(&expected[0]));
}
