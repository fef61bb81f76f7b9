//! Commands that go on while the model works: starting, reading and stopping them.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::task::JoinHandle;

use super::{Tool, ToolContext, ToolOutput, parse_input, spec, tool::ToolError};
use crate::{
    model::ToolSpec,
    policy::Access,
    system::process::{Finished, Job, Progress},
};

const LONGEST_WAIT_MS: u64 = 600_000;

pub(super) struct BackgroundJob {
    progress: Progress,
    state: tokio::sync::Mutex<State>,
}

enum State {
    Running(JoinHandle<std::io::Result<Finished>>),
    /// How it ended, to follow "It".
    Ended {
        how: String,
        failed: bool,
    },
}

/// The job lives until it ends, is stopped, or the run ends.
pub(super) fn start(job: Job, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
    let running = cx.processes.start(job)?;
    let progress = running.progress();
    let mut jobs = cx.shell.jobs.lock();
    jobs.push(Arc::new(BackgroundJob {
        progress,
        state: State::Running(running.detach()).into(),
    }));
    let id = format!("bash_{}", jobs.len());
    let text = format!(
        "Started in the background. BashOutput {{\"bash_id\": \"{id}\"}} reads its output, \
         and KillShell {{\"shell_id\": \"{id}\"}} stops it."
    );
    let response = json!({"stdout": "", "stderr": "", "interrupted": false, "isImage": false, "backgroundTaskId": id});
    Ok(ToolOutput {
        is_inconclusive: true,
        ..ToolOutput::with_response(text, response)
    })
}

#[derive(Deserialize)]
struct Input<'a> {
    #[serde(alias = "shell_id", alias = "task_id")]
    bash_id: &'a str,
    timeout: Option<u64>,
}

impl Input<'_> {
    fn job(&self, cx: &ToolContext) -> Result<Arc<BackgroundJob>, String> {
        let index = self
            .bash_id
            .strip_prefix("bash_")
            .and_then(|n| n.parse::<usize>().ok()?.checked_sub(1));
        let job = index.and_then(|index| cx.shell.jobs.lock().get(index).cloned());
        job.ok_or_else(|| format!("There is no background command `{}`.", self.bash_id))
    }
}

pub struct BashOutput;

#[async_trait]
impl Tool for BashOutput {
    fn name(&self) -> &str {
        "BashOutput"
    }

    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "bash_id": {"type": "string"},
            "timeout": {"type": "integer", "description": "First wait up to this many milliseconds for it to end"},
        });
        spec(
            self.name(),
            "Get the new output of a background command, and its status.",
            properties,
            &["bash_id"],
        )
    }

    fn prepare(&self, input: &mut Json, cx: &ToolContext) -> Result<Access, String> {
        parse_input::<Input>(input)?.job(cx).map(|_| Access::Inert)
    }

    async fn call(&self, input: Json, cx: &ToolContext) -> ToolOutput {
        report(&input, false, cx).await.into()
    }
}

pub struct KillShell;

#[async_trait]
impl Tool for KillShell {
    fn name(&self) -> &str {
        "KillShell"
    }

    fn spec(&self) -> ToolSpec {
        let description = "Stop a background command and everything that it started.";
        spec(
            self.name(),
            description,
            json!({"shell_id": {"type": "string"}}),
            &["shell_id"],
        )
    }

    fn prepare(&self, input: &mut Json, cx: &ToolContext) -> Result<Access, String> {
        BashOutput.prepare(input, cx)
    }

    async fn call(&self, input: Json, cx: &ToolContext) -> ToolOutput {
        report(&input, true, cx).await.into()
    }
}

async fn report(input: &Json, stop: bool, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
    let input: Input = parse_input(input)?;
    let job = input.job(cx)?;
    let mut state = job.state.lock().await;
    let mut last = None;
    if let State::Running(task) = &mut *state {
        let mut wait = input.timeout.unwrap_or(0).min(LONGEST_WAIT_MS);
        if stop {
            task.abort();
            wait = LONGEST_WAIT_MS;
        }
        if let Ok(joined) = tokio::time::timeout(Duration::from_millis(wait), task).await {
            let (how, failed) = match joined {
                Ok(Ok(finished)) => {
                    last = Some((finished.output, finished.spilled));
                    (finished.exit.to_string(), !finished.exit.success())
                }
                Ok(Err(cause)) => (format!("was lost: {cause}"), true),
                Err(_aborted) => ("was stopped".into(), false),
            };
            *state = State::Ended { how, failed };
        }
    }
    let (status, failed) = match &*state {
        State::Running(_) => ("is still running", false),
        State::Ended { how, failed } => (how.as_str(), *failed),
    };
    let (output, whole) = last.unwrap_or_else(|| job.progress.take());
    let text = format!("It {status}.\n{}", cx.clipped(&output, whole.as_deref()));
    Ok(ToolOutput {
        is_error: failed && !stop,
        is_inconclusive: failed && stop || matches!(*state, State::Running(_)),
        ..ToolOutput::ok(text.trim_end())
    })
}
