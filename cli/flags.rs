//! The flags and value parsers that several commands share.

use std::path::PathBuf;

use skillrun_runtime::{
    config::Mode, manage::delivery::Flags, policy::PolicyOptions, record::RunOptions,
};

use crate::context::Context;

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

// The arguments `[RUN] TEXT`.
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
