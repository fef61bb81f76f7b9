//! What the commands that drive a run share: their flags, the reporter, and signals.

use std::{path::PathBuf, process::ExitCode};

use futures_util::FutureExt;
use skillrun_runtime::{
    config::Mode,
    engine::{Interrupt, Runner, StartError},
    manage::delivery::Flags,
    policy::PolicyOptions,
    record::{RunOptions, State, exit},
};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    context::Context,
    report::{Reporter, WatchArgs, output},
};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Model and permissions")]
pub struct RunArgs {
    /// anthropic/ID, openai/ID, ollama/ID, acp/AGENT, PROVIDER/ID, a tier, or sonnet, opus or haiku
    #[arg(long)]
    model: Option<String>,

    /// The models that take over if the service fails, in order
    #[arg(long, value_name = "MODEL", value_delimiter = ',')]
    fallback_model: Vec<String>,

    /// Run even if an outside agent (acp/…) can't be held to the skill's tool rules or budgets
    #[arg(long)]
    accept_unenforced: bool,

    /// Permit what a rule matches, such as 'Bash(npm test *)'
    #[arg(long, value_name = "RULE")]
    allow: Vec<String>,

    /// Refuse what a rule matches
    #[arg(long, value_name = "RULE")]
    deny: Vec<String>,

    /// Let the model work in this folder too
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<PathBuf>,

    /// default, acceptEdits, plan, auto, dontAsk or bypassPermissions
    #[arg(long, value_name = "MODE")]
    permission_mode: Option<Mode>,

    /// Fail after this many model replies, counted across resumes
    #[arg(long, value_name = "N")]
    max_turns: Option<u64>,

    /// Fail after spending this many US dollars, counted across resumes
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_budget_usd: Option<f64>,
}

impl RunArgs {
    pub fn options(self, context: &Context) -> anyhow::Result<RunOptions> {
        let add_dirs = self
            .add_dir
            .iter()
            .map(fs_err::canonicalize)
            .collect::<Result<_, _>>()?;
        Ok(RunOptions {
            model: self.model,
            fallback_models: self.fallback_model,
            accept_unenforced: self.accept_unenforced,
            policy: PolicyOptions {
                allow: self.allow,
                deny: self.deny,
                add_dirs,
                mode: self.permission_mode,
            },
            max_turns: self.max_turns,
            max_budget_usd: self.max_budget_usd,
            plugin_dirs: context.plugin_dirs.clone(),
            no_project_config: !context.host.project_config,
            ..RunOptions::default()
        })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Delivery")]
pub struct DeliveryArgs {
    /// Commit a passing run's change on a new branch [default: skillrun/SKILL-…]
    #[arg(long, value_name = "NAME", require_equals = true)]
    branch: Option<Option<String>>,

    /// Also push that branch, and open or update its pull request
    #[arg(long)]
    pr: bool,
}

impl DeliveryArgs {
    pub fn flags(self) -> Option<Flags> {
        (self.pr || self.branch.is_some()).then(|| Flags {
            branch: self.branch.flatten(),
            pr: self.pr,
        })
    }
}

/// The arguments `[RUN] TEXT`.
#[derive(clap::Args)]
pub struct RunAndText {
    /// A run's id or the start of one [default: the run that is under way, or else the latest]; then the text, in quotes
    #[arg(required = true, num_args = 1..=2, value_name = "TEXT", value_parser = words)]
    words: Vec<String>,
}

impl RunAndText {
    pub fn split(mut self) -> (Option<String>, String) {
        let text = self.words.pop().unwrap_or_default();
        (self.words.pop(), text)
    }
}

/// Does `work` with a runner that reports, asks at the terminal and stops on a signal.
pub fn drive(
    context: &Context,
    watch: &WatchArgs,
    work: impl AsyncFnOnce(&Runner) -> Result<State, StartError>,
    exit_code: impl FnOnce(&State) -> u8,
) -> anyhow::Result<ExitCode> {
    watch.report.clear_junit()?;
    let reporter = Reporter::new(watch, &context.host);
    let mut runner = context.runner();
    runner.observers.push(reporter.clone());
    runner.person = reporter.interactive().then(|| reporter.clone() as _);
    runner.viewer = (!watch.quiet).then(|| reporter.clone() as _);
    let state = context.block_on(async {
        forward_signals(&runner.interrupt)?;
        anyhow::Ok(work(&runner).await?)
    })??;
    let code = exit_code(&state);
    // Passed up, this error would exit 2, which says that nothing ran.
    if let Err(error) = reporter.finish(&state) {
        output::error(&format!("a report can't be written: {error}"));
        return Ok(code.max(exit::FAILED).into());
    }
    Ok(code.into())
}

/// Does `work` unless a signal comes first. Dropping it then stops its commands and removes its scratch folders.
pub fn unless_signalled(
    context: &Context,
    work: impl Future<Output = anyhow::Result<ExitCode>>,
) -> anyhow::Result<ExitCode> {
    context.block_on(async {
        let interrupt = Interrupt::default();
        forward_signals(&interrupt)?;
        tokio::select! {
            signal = interrupt.raised() => Ok(ExitCode::from(exit::of_signal(signal))),
            code = work => code,
        }
    })?
}

/// Does blocking `work` on another thread, while this one raises `interrupt` for signals. Returns the last signal.
pub fn while_listening(
    context: &Context,
    interrupt: &Interrupt,
    work: impl FnOnce() -> std::io::Result<()> + Send,
) -> anyhow::Result<Option<i32>> {
    std::thread::scope(|scope| {
        context.block_on(async {
            forward_signals(interrupt)?;
            let (sender, ended) = tokio::sync::oneshot::channel();
            scope.spawn(|| sender.send(work()));
            ended.await??;
            Ok(interrupt.raised().now_or_never())
        })?
    })
}

/// Must be called inside the async runtime.
pub fn forward_signals(interrupt: &Interrupt) -> std::io::Result<()> {
    for kind in [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ] {
        let mut signals = signal(kind)?;
        let interrupt = interrupt.clone();
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                interrupt.raise(kind.as_raw_value());
            }
        });
    }
    Ok(())
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("write it as NAME=VALUE")
}

pub fn words(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("it is empty"),
        text => Ok(text.to_owned()),
    }
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
        .ok_or("write an amount such as 2.50")
}
