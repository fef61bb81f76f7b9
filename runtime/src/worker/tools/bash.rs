//! The Bash tool.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{
    Tool, ToolContext, ToolOutput, background, exit_status::only_answers_no, parse_input, spec,
    tool::ToolError,
};
use crate::{
    model::ToolSpec,
    policy::Access,
    system::process::{Exit, Job, Program, Streams},
};

const DEFAULT_TIMEOUT_MS: u64 = 120_000;
const LONGEST_TIMEOUT_MS: u64 = 600_000;

/// Merges the two streams, and uses the freed one to report where the shell ended up.
const REPORT_CWD: &str = "exec 19>&2 2>&1; trap '{ pwd -P >&19; } 2>/dev/null' EXIT\n";

/// Nobody is there to close an editor or a pager, or to type a password.
const UNATTENDED: [(&str, &str); 9] = [
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("AWS_PAGER", ""),
];

const REFUSALS: [&str; 2] = ["Permission denied", "Operation not permitted"];

pub struct Bash;

#[derive(Deserialize)]
struct Input<'a> {
    command: &'a str,
    timeout: Option<u64>,
    run_in_background: Option<bool>,
}

#[async_trait]
impl Tool for Bash {
    fn name(&self) -> &str {
        "Bash"
    }

    fn spec(&self) -> ToolSpec {
        let description =
            "Run a command, with no input. The directory carries over, variables don't.";
        let properties = json!({
            "command": {"type": "string"},
            "timeout": {"type": "integer", "description": "In ms. Default 120000, max 600000"},
            "run_in_background": {"type": "boolean"},
        });
        spec(self.name(), description, properties, &["command"])
    }

    fn prepare(&self, input: &mut Json, cx: &ToolContext) -> Result<Access, String> {
        let Input { command, .. } = parse_input(input)?;
        if command.trim().is_empty() || command.contains('\0') {
            return Err("Invalid input: `command` is empty or holds a NUL character".into());
        }
        Ok(Access::Shell {
            command: command.into(),
            cwd: current_dir(cx),
        })
    }

    async fn call(&self, input: Json, cx: &ToolContext) -> ToolOutput {
        run(&input, cx).await.into()
    }
}

async fn run(input: &Json, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
    let Input {
        command,
        timeout,
        run_in_background,
    } = parse_input(input)?;
    let timeout = timeout.filter(|&timeout| timeout > 0);
    let job = |script: String, streams, timeout| Job {
        env: UNATTENDED
            .map(|(name, value)| (name.into(), value.into()))
            .into(),
        for_model: true,
        untrusted: true,
        timeout,
        sandbox: cx.sandbox.clone(),
        opened: (cx.opened_for)(command),
        spill: Some(cx.spill.clone()),
        streams,
        ..Job::new(Program::Bash(script), current_dir(cx))
    };
    if run_in_background == Some(true) {
        let timeout = timeout.map_or(Duration::MAX, Duration::from_millis);
        return background::start(job(command.into(), Streams::Merged, timeout), cx);
    }

    let timeout = Duration::from_millis(
        timeout
            .unwrap_or(DEFAULT_TIMEOUT_MS)
            .min(LONGEST_TIMEOUT_MS),
    );
    // The trap keeps bash from replacing itself with the command, which doubles the cost of a short one.
    let job = if may_change_directory(command) {
        job([REPORT_CWD, command].concat(), Streams::Aside, timeout)
    } else {
        job(command.into(), Streams::Merged, timeout)
    };
    let on_start = cx.show_output.clone();
    let finished = cx.processes.run(Job { on_start, ..job }).await?;

    let is_error =
        !(finished.exit.success() || (finished.exit == Exit::Code(1) && only_answers_no(command)));
    let mut notices = Vec::new();
    match finished.exit {
        Exit::Code(0) => {}
        Exit::Code(code) => notices.push(format!("Exit code {code}")),
        Exit::TimedOut => notices.push(format!(
            "Stopped after {} ms. Give a longer `timeout`, or use `run_in_background`.",
            timeout.as_millis()
        )),
    }
    let hints = if is_error { finished.hints } else { Vec::new() };
    let was_refused = || REFUSALS.iter().any(|words| finished.output.contains(words));
    if is_error && hints.is_empty() && cx.sandbox.is_some() && was_refused() {
        notices.push(
            "This shell is sandboxed. It may write in ${TMPDIR:-/tmp}, and in the workspace if the step may. \
             The user can name more folders in `writable`, under [sandbox] in skillrun.toml.".into(),
        );
    }
    notices.extend(hints);
    notices.extend(
        finished
            .stderr
            .strip_suffix('\n')
            .and_then(|dir| change_directory(Path::new(dir), cx)),
    );

    let output = cx.clipped(finished.output.trim_end(), finished.spilled.as_deref());
    let notices = notices.join("\n");
    let interrupted = finished.exit == Exit::TimedOut;
    let text = match (output.is_empty(), notices.is_empty()) {
        (true, true) => "(no output)".into(),
        // Hooks look for the exit code at the start.
        (false, false) if is_error && !interrupted => format!("{notices}\n{output}"),
        (false, false) => format!("{output}\n{notices}"),
        _ => format!("{output}{notices}"),
    };
    let response =
        json!({"stdout": output, "stderr": notices, "interrupted": interrupted, "isImage": false});
    Ok(ToolOutput {
        is_error,
        is_inconclusive: !is_error && !finished.exit.success(),
        ..ToolOutput::with_response(text, response)
    })
}

fn current_dir(cx: &ToolContext) -> PathBuf {
    let kept = cx.directory.0.lock().clone();
    kept.filter(|dir| dir.starts_with(&cx.root) && dir.is_dir())
        .unwrap_or_else(|| cx.root.clone())
}

/// Returns a notice if the shell can't stay there.
fn change_directory(dir: &Path, cx: &ToolContext) -> Option<String> {
    let mut cwd = cx.directory.0.lock();
    *cwd = dir
        .canonicalize()
        .ok()
        .filter(|dir| dir.starts_with(&cx.root));
    cwd.is_none()
        .then(|| format!("The next command starts in {} again.", cx.root.display()))
}

fn may_change_directory(command: &str) -> bool {
    command
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| matches!(word, "cd" | "pushd"))
}
