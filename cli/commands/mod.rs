//! One file for each command.

mod ask;
mod attach;
mod batch;
mod check;
mod ci;
mod completions;
mod doctor;
mod eval;
mod export;
mod graph;
mod harden;
mod host;
mod insight;
mod list;
mod lsp;
mod mcp;
mod memory;
mod new;
mod plugin;
mod publish;
mod recover;
mod resume;
mod rewind;
mod run;
mod runs;
mod show;
mod tell;
mod test;
mod undo;

use std::process::ExitCode;

use crate::context::Context;

// Only the chosen command's flags are built. A doc comment on a type of flags would then replace its description.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a skill
    Run(run::Args),

    /// Continue a run that failed, paused or was interrupted
    Resume(resume::Args),

    /// Give advice to the model of a run that is under way
    Tell(tell::Args),

    /// Have a model answer a question from a run's record, without disturbing the run
    Ask(ask::Args),

    /// Take back a run's steps, with their `undo` commands
    Undo(undo::Args),

    /// Put the files and the run back to the start of a step
    Rewind(rewind::Args),

    /// Bring back files, branches and stashes that a run removed or replaced
    Recover(recover::Args),

    /// Have skills that you type in Claude Code or Codex run with their checks
    Attach(attach::Args),

    /// Take out of Claude Code or Codex what `attach` put in
    Detach(attach::DetachArgs),

    /// What Claude Code and Codex start, after `attach`
    #[command(hide = true)]
    Host(host::Args),

    /// Find the errors in skills, agents and plugins, without running anything
    Check(check::Args),

    /// Show a skill's steps and what each waits for
    Graph(graph::Args),

    /// Have a model propose checks for a plain skill
    Harden(harden::Args),

    /// Add blocks to a skill, for `harden`
    #[command(hide = true)]
    AddBlocks(harden::EditArgs),

    /// Serve an editor over the Language Server Protocol
    Lsp(lsp::Args),

    /// List the skills that you have
    List(list::Args),

    /// Write a skill with a scenario, or a plugin, to start from
    New(new::Args),

    /// Add, update and install plugins
    Plugin(plugin::Args),

    /// Show or remove the model's notes and the remembered failures
    Memory(memory::Args),

    /// Pack a run into one file, to resume it on another machine
    Export(export::Args),

    /// Push a passed run's change from its bundle, and open a pull request
    Publish(publish::Args),

    /// Run one skill over a list of folders or repositories
    Batch(batch::Args),

    /// Set a skill up to run in CI
    Ci(ci::Args),

    /// Play skills' scenarios offline, with a scripted model
    Test(test::Args),

    /// Play scenarios with live models, and tabulate how often they pass
    Eval(eval::Args),

    /// List this workspace's runs
    Runs(runs::Args),

    /// Show what happened in a run
    Show(show::Args),

    /// Sum up past runs: pass rates, retries, cost, recurring failures, hooks and guards
    Insight(insight::Args),

    /// Check the set-up: model, sandbox, rules, hooks and skills
    Doctor(doctor::Args),

    /// Serve the project's skills as MCP tools, on standard input and output
    Mcp(mcp::Args),

    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args, context),
            Self::Resume(args) => resume::run(args, context),
            Self::Tell(args) => tell::run(args, context),
            Self::Ask(args) => ask::run(args, context),
            Self::Undo(args) => undo::run(args, context),
            Self::Rewind(args) => rewind::run(args, context),
            Self::Recover(args) => recover::run(args, context),

            Self::Attach(args) => attach::attach(args, context),
            Self::Detach(args) => attach::detach(args, context),
            Self::Host(args) => host::run(args, context),

            Self::Check(args) => check::run(args, context),
            Self::Graph(args) => graph::run(args, context),
            Self::Harden(args) => harden::run(args, context),
            Self::AddBlocks(args) => harden::edit(args, context),
            Self::Lsp(args) => lsp::run(args, context),

            Self::List(args) => list::run(args, context),
            Self::New(args) => new::run(args, context),
            Self::Plugin(args) => plugin::run(args, context),
            Self::Memory(args) => memory::run(args, context),

            Self::Export(args) => export::run(args, context),
            Self::Publish(args) => publish::run(args, context),
            Self::Batch(args) => batch::run(args, context),
            Self::Ci(args) => ci::run(args, context),

            Self::Test(args) => test::run(args, context),
            Self::Eval(args) => eval::run(args, context),

            Self::Runs(args) => runs::run(args, context),
            Self::Show(args) => show::run(args, context),
            Self::Insight(args) => insight::run(args, context),

            Self::Doctor(args) => doctor::run(args, context),

            Self::Mcp(args) => mcp::run(args, context),

            Self::Completions(args) => completions::run(args, context),
        }
    }
}
