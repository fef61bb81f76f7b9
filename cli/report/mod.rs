//! Shows a run: while it goes on, and when it ends.

pub mod batch;
mod board;
mod command_log;
pub mod diagnostics;
mod diff;
pub mod dry_run;
pub mod evaluation;
pub mod github;
pub mod history;
pub mod junit;
mod keyboard;
mod live;
pub mod narration;
pub mod output;
pub mod page;
mod progress;
mod prompt;
mod rows;
pub mod scenarios;
mod stream;
pub mod summary;
pub mod table;

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    sync::{Arc, Once},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use skillrun_grammar::text_of;
use skillrun_runtime::{
    base::text::printable,
    config::Host,
    policy::Refusal,
    record::{
        Decision, Entry, Observer, Pending, RunStatus, State, StepKey, views, views::RunResult,
    },
    system::process::Tail,
    worker::{live::Viewer, person::Person},
};

use self::{
    output::Ink,
    progress::{Progress, View},
    prompt::Prompts,
};

#[derive(Debug, Clone, Default, clap::Args)]
pub struct ReportArgs {
    /// What to print on stdout
    #[arg(long, visible_alias = "output-format", value_enum, default_value_t)]
    pub format: Format,

    /// Also write a JUnit report, with a case for each step and exit check
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

// The flags of the commands that show a run as it goes.
#[derive(Debug, Clone, clap::Args)]
pub struct WatchArgs {
    #[command(flatten)]
    pub report: ReportArgs,

    /// Show only the steps: no prose, diffs or commands' output, and no line for advice
    #[arg(long, short)]
    pub quiet: bool,
}

impl ReportArgs {
    /// Finds out before a run that its report can be written, and leaves no earlier one to be taken for it.
    pub fn clear_junit(&self) -> io::Result<()> {
        let is_plain = |path: &&PathBuf| {
            path.symlink_metadata()
                .ok()
                .is_none_or(|found| found.is_file())
        };
        let Some(path) = self.junit.as_ref().filter(is_plain) else {
            return Ok(());
        };
        output::write_file(path, "").and_then(|()| fs_err::remove_file(path))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    StreamJson,
}

pub struct Reporter {
    args: ReportArgs,
    host: Host,
    view: View,
    progress: Arc<Mutex<Progress>>,
    /// Starts the task that logs the output of long commands.
    logging: Once,
    /// When it began to show the run.
    since: jiff::Timestamp,
    prompts: Prompts,
}

impl Reporter {
    pub fn new(watch: &WatchArgs, host: &Host) -> Arc<Self> {
        let args = &watch.report;
        // Events on the same screen would tear the live display.
        let streams_to_screen = args.format == Format::StreamJson && io::stdout().is_terminal();
        let has_screen = is_attended(host)
            && host.var("TERM").is_some_and(|term| term != "dumb")
            && !streams_to_screen;
        let view = match (has_screen, watch.quiet) {
            (false, _) => View::Log {
                folds: github::is_active(host),
            },
            (true, true) => View::Board,
            (true, false) => View::Live {
                takes_advice: io::stdin().is_terminal(),
            },
        };
        let progress = Arc::new(Mutex::new(Progress::new(view)));
        Arc::new(Self {
            args: args.clone(),
            host: host.clone(),
            prompts: Prompts::new(progress.clone()),
            progress,
            view,
            logging: Once::new(),
            since: jiff::Timestamp::now(),
        })
    }

    /// Whether a person is there to be asked.
    pub fn interactive(&self) -> bool {
        is_attended(&self.host) && io::stdin().is_terminal()
    }

    /// Says how the run ended. Every report is attempted, even if one of them can't be written.
    pub fn finish(&self, state: &State) -> anyhow::Result<()> {
        self.progress.lock().end();
        let junit = self
            .args
            .junit
            .as_ref()
            .map_or(Ok(()), |path| junit::write(state, path));
        let github = if github::is_active(&self.host) {
            github::publish(state, &self.host)
        } else {
            Ok(())
        };
        let printed = match self.args.format {
            Format::Text => output::print(&data(state, self.has_shown_answer(state))),
            Format::Json | Format::StreamJson => output::print_json(&result(state)),
        };
        output::tell(&format!(
            "\n{}",
            summary::closing(state, &self.host, Ink::stderr())
        ));
        // A reader such as `head` that has seen enough must not change the run's exit code.
        let printed = printed.or_else(|error| {
            if error.kind() == io::ErrorKind::BrokenPipe {
                Ok(())
            } else {
                Err(error)
            }
        });
        junit.and(github).and(Ok(printed?))
    }

    /// Whether all that the models said is on the screen that stdout leads to.
    fn has_shown_answer(&self, state: &State) -> bool {
        self.follows_models() && io::stdout().is_terminal() && state.started_at >= self.since
    }
}

/// Some CI systems give a job a terminal that nobody watches.
fn is_attended(host: &Host) -> bool {
    io::stderr().is_terminal() && host.var("CI").is_none_or(|ci| matches!(ci, "false" | "0"))
}

pub fn result(state: &State) -> RunResult {
    RunResult {
        handoff: handoff_path(state),
        ..RunResult::of(state)
    }
}

/// HANDOFF.md, if it is there and tells of this run.
fn handoff_path(state: &State) -> Option<PathBuf> {
    let tells = |path: &PathBuf| {
        path.is_file()
            && fs_err::read(path)
                .is_ok_and(|text| String::from_utf8_lossy(&text).contains(&state.info.id))
    };
    RunResult::handoff_path(state).filter(tells)
}

/// What a passed run gives its caller as text: its outputs, or else its models' answer.
fn data(state: &State, has_shown_answer: bool) -> String {
    let text = match state.outputs().filter(|outputs| !outputs.is_empty()) {
        _ if state.status() != RunStatus::Passed || state.undoing => String::new(),
        Some(outputs) => outputs
            .iter()
            .map(|(name, value)| format!("{name}: {}\n", text_of(value)))
            .collect(),
        None if has_shown_answer => String::new(),
        None => views::answer(state),
    };
    printable(&text).into_owned()
}

impl Observer for Reporter {
    fn observe(&self, entry: &Entry, state: &State) {
        if self.args.format == Format::StreamJson {
            // The run goes on without its reader; `finish` reports a stdout that stays broken.
            let _ = output::print_json(entry);
        }
        self.progress.lock().observe(&entry.event, state);
    }
}

impl Viewer for Reporter {
    fn follows_models(&self) -> bool {
        matches!(self.view, View::Live { .. })
    }

    fn prose(&self, step: &StepKey, text: &str) {
        self.progress.lock().feed(|feed| feed.prose(step, text));
    }

    fn edit(&self, step: &StepKey, path: &str, hunks: &str) {
        self.progress
            .lock()
            .feed(|feed| feed.edit(step, path, hunks));
    }

    fn more_edits(&self, step: &StepKey, count: usize) {
        self.progress
            .lock()
            .feed(|feed| feed.more_edits(step, count));
    }

    fn command(&self, step: &StepKey, tail: Tail) {
        self.progress.lock().add_command(step, tail);
        if matches!(self.view, View::Log { .. }) {
            self.logging.call_once(|| {
                let progress = self.progress.clone();
                tokio::spawn(async move {
                    loop {
                        tokio::time::sleep(command_log::PERIOD).await;
                        progress.lock().log_output(|_| true);
                    }
                });
            });
        }
    }
}

#[async_trait]
impl Person for Reporter {
    async fn decide(&self, step: &StepKey, pending: &Pending) -> Option<Decision> {
        if self.interactive() {
            self.prompts.decide(step, pending).await
        } else {
            None
        }
    }

    fn reason(&self) -> Option<String> {
        self.prompts.take_reason()
    }

    fn advice(&self) -> Option<String> {
        self.progress.lock().take_advice()
    }

    async fn permit(&self, tool: &str, subject: &str, unless_permitted: &Refusal) -> bool {
        self.interactive() && self.prompts.permit(tool, subject, unless_permitted).await
    }
}
