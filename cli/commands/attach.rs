use std::process::ExitCode;

use anyhow::Context as _;
use skillrun_runtime::{
    config::{Host, HostAgent},
    manage::attach::{Attachment, Edit, Installation, Launcher},
    system::process::find_program,
};

use crate::{context::Context, host::require_person, report::output};

#[derive(clap::Args)]
pub struct Target {
    /// claude or codex
    #[arg(value_name = "HOST")]
    agent: HostAgent,

    /// For all your projects, and not only this one
    #[arg(long)]
    user: bool,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun attach claude              Then type /implement in Claude Code
  skillrun attach codex --user        Then type $implement in Codex, in any project")]
pub struct Args {
    #[command(flatten)]
    target: Target,

    /// Run skills even if the host can't be held to their cost limits or kept from their secrets
    #[arg(long)]
    accept_unenforced: bool,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun detach claude              Take skillrun out of Claude Code, for this project
  skillrun detach codex --user        Take out what `attach codex --user` put in")]
pub struct DetachArgs {
    #[command(flatten)]
    target: Target,
}

impl Target {
    fn attachment<'a>(&self, host: &'a Host) -> Attachment<'a> {
        Attachment {
            host,
            agent: self.agent,
            installation: if self.user {
                Installation::User
            } else {
                Installation::Project
            },
        }
    }
}

pub fn attach(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let agent = args.target.agent;
    if args.accept_unenforced {
        require_person(&context.host, "attach --accept-unenforced")?;
    }
    let launcher = Launcher {
        program: own_path(&context.host)?,
        accepts_unenforced: args.accept_unenforced,
    };
    let skills = context.project()?.catalog.skills();
    let edits = args
        .target
        .attachment(&context.host)
        .attach(&launcher, &skills)?;
    apply(&edits, &context.host)?;
    let already = if edits.is_empty() { " already" } else { "" };
    let trust = match agent {
        HostAgent::Claude => "trust the folder if it asks",
        HostAgent::Codex => {
            "trust the folder, and then skillrun's hooks: until you do, Codex skips them without a word"
        }
    };
    output::print(&format!(
        "skillrun is attached to {agent}{already}.\n  \
         1. Start `{}` here, or restart it, and {trust}.\n  \
         2. Type: {}implement what you want done\n\
         `skillrun doctor` checks the set-up. Commands run in {agent}'s sandbox, not skillrun's.",
        agent.program(),
        agent.sigil(),
    ))?;
    Ok(ExitCode::SUCCESS)
}

pub fn detach(DetachArgs { target }: DetachArgs, context: &Context) -> anyhow::Result<ExitCode> {
    require_person(&context.host, "detach")?;
    let agent = target.agent;
    let edits = target.attachment(&context.host).detach()?;
    apply(&edits, &context.host)?;
    let remaining = Attachment::installed(&context.host, agent).next();
    output::print(&match remaining.map(|other| other.installation) {
        Some(Installation::User) => {
            format!("skillrun is still attached to {agent} for all your projects; add --user.")
        }
        Some(_) => {
            format!("skillrun is still attached to {agent} for this project; leave out --user.")
        }
        None if edits.is_empty() => format!("skillrun was not attached to {agent}."),
        None => format!("skillrun is detached from {agent}."),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn apply(edits: &[Edit], host: &Host) -> anyhow::Result<()> {
    for edit in edits {
        edit.apply()?;
        let verb = if edit.text.is_some() {
            "wrote"
        } else {
            "removed"
        };
        let path = host.relative(&edit.path);
        output::tell(&format!("{verb} {}", path.display()));
    }
    Ok(())
}

/// The link on PATH if that leads here, since it outlasts an upgrade.
fn own_path(host: &Host) -> anyhow::Result<String> {
    let program = std::env::current_exe()?.canonicalize()?;
    let on_path = find_program("skillrun", host.var("PATH"));
    let path = on_path.filter(|link| link.canonicalize().is_ok_and(|real| real == program));
    let path = path.unwrap_or(program).into_os_string().into_string();
    path.ok()
        .context("skillrun's own path is not UTF-8, so a host's settings can't hold it")
}
