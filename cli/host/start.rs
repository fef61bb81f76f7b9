//! Telling that a skill was typed, and starting the daemon that runs it.

use std::{
    os::{
        fd::OwnedFd,
        unix::{net::UnixListener, process::CommandExt},
    },
    process::{Command, Stdio},
};

use anyhow::Context as _;
use serde::{Deserialize, Serialize};
use skillrun_runtime::{
    config::{Host, HostAgent},
    manage::attach::{Attachment, needs_stub},
    project::{
        Project,
        catalog::{CatalogError, SHIPPED_PREFIX, SkillFile},
    },
    system::process::Process,
};

use super::{
    CONTINUE,
    answer::Answer,
    event::Input,
    hook::Args,
    record::{Address, Record},
    wire::{self, Request, Response},
};
use crate::context::Context;

/// What a new daemon is to do.
#[derive(Clone, Serialize, Deserialize)]
pub struct Opening {
    pub address: Address,
    pub work: Work,
    pub accepts_unenforced: bool,
    /// The record of the conversation's paused run, which comes back if this work can't start.
    pub undecided: Option<Record>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Work {
    /// `/NAME ARGUMENTS`, as `skillrun run` takes it.
    Run(String),
    /// A run's id, or else the workspace's latest.
    Resume(Option<String>),
}

/// A name in a hook's input that may be a skill's.
pub enum Mention<'a> {
    Typed {
        name: &'a str,
        arguments: &'a str,
    },
    /// By the model, with its Skill tool.
    Loaded {
        name: &'a str,
        arguments: &'a str,
    },
    /// Codex loads a skill that is named anywhere in a prompt. Only one at its start can be run.
    InCodexPrompt(&'a str),
    Continue,
}

impl<'a> Mention<'a> {
    /// Reads no file.
    pub fn of(input: &'a Input, agent: HostAgent) -> Option<Self> {
        let field = |name: &str| input.tool_input[name].as_str();
        match input.hook_event_name.as_str() {
            "UserPromptExpansion" => Some(Self::Typed {
                name: &input.command_name,
                arguments: &input.command_args,
            }),
            "PreToolUse" if input.tool_name == "Skill" => Some(Self::Loaded {
                name: field("skill")?,
                arguments: field("args").unwrap_or_default(),
            }),
            _ => match input.submitted_prompt()? {
                CONTINUE => Some(Self::Continue),
                prompt if agent == HostAgent::Codex => {
                    let has_name = leading_name(prompt).is_some() || names(prompt).next().is_some();
                    has_name.then_some(Self::InCodexPrompt(prompt))
                }
                _ => None,
            },
        }
    }

    /// What is to run, or None if no skill of ours is meant. An error refuses the prompt or the call.
    pub fn work(
        &self,
        context: &Context,
        input: &Input,
        record: Option<&Record>,
    ) -> anyhow::Result<Option<Work>> {
        let run =
            |skill: &str, arguments: &str| Work::Run(format!("/{skill} {}", arguments.trim()));
        if let Self::Continue = self {
            let last = record.and_then(|record| record.end.as_ref()?.run.clone());
            return Ok(Some(Work::Resume(last)));
        }
        let project = context.project()?;
        match *self {
            Self::Typed { name, arguments } => {
                // A stub has the prefix of shipped skills, whatever skill it stands for.
                let name = match name.strip_prefix(SHIPPED_PREFIX) {
                    Some(bare) if find(&project, bare)?.is_some_and(has_stub) => bare,
                    _ => name,
                };
                Ok(find(&project, name)?.map(|_| run(name, arguments)))
            }
            // A plain skill that a model loads is more often knowledge than a procedure.
            Self::Loaded { name, arguments } => match find(&project, name)? {
                Some(skill) if has_blocks(&project, &skill) => {
                    project.catalog.find_for_model(name)?;
                    anyhow::ensure!(input.agent_id.is_none(), "a subagent can't start `{name}`");
                    Ok(Some(run(name, arguments)))
                }
                _ => Ok(None),
            },
            Self::InCodexPrompt(prompt) => {
                if let Some((name, arguments)) = leading_name(prompt)
                    && find(&project, name)?.is_some()
                {
                    return Ok(Some(run(name, arguments)));
                }
                for skill in names(prompt).filter_map(|name| find(&project, name).ok()?) {
                    let is_loaded = skill
                        .path
                        .iter()
                        .flatten()
                        .any(|folder| folder == ".agents");
                    anyhow::ensure!(
                        !(is_loaded && has_blocks(&project, &skill)),
                        "Codex would read `{0}` as text, with none of its checks. To run it, start the prompt with ${0}; to talk about it, leave out the `$`",
                        skill.name
                    );
                }
                Ok(None)
            }
            Self::Continue => Ok(None),
        }
    }
}

/// The `$NAME` that starts a prompt, and the rest.
fn leading_name(prompt: &str) -> Option<(&str, &str)> {
    let text = prompt.strip_prefix('$')?;
    let mut words = text.split(|c: char| !c.is_alphanumeric() && !"-_:".contains(c));
    let name = words.next()?.trim_end_matches(':');
    (!name.is_empty()).then(|| text.split_at(name.len()))
}

/// Each `$NAME` in a prompt, except variables and amounts such as `$HOME` and `$5`.
fn names(prompt: &str) -> impl Iterator<Item = &str> {
    let is_in_variable = |c: char| matches!(c, 'A'..='Z' | '0'..='9' | '_');
    let starts = prompt.match_indices('$');
    starts
        .filter_map(|(at, _)| Some(leading_name(&prompt[at..])?.0))
        .filter(move |name| !name.chars().all(is_in_variable))
}

fn has_stub(skill: SkillFile) -> bool {
    needs_stub(skill.scope, skill.path.as_deref())
}

fn find(project: &Project, name: &str) -> Result<Option<SkillFile>, CatalogError> {
    match project.catalog.find(name) {
        Err(CatalogError::UnknownSkill { .. }) => Ok(None),
        found => found.map(Some),
    }
}

/// A skill with errors may have been meant to have some.
fn has_blocks(project: &Project, skill: &SkillFile) -> bool {
    !project
        .graph_of(skill, Default::default())
        .is_ok_and(|(graph, _)| graph.plain)
}

/// Whether the host also has the hooks of a stronger installation, which would start the run a second time.
pub fn is_outranked(host: &Host, args: &Args) -> bool {
    Attachment::installed(host, args.agent).any(|other| other.installation < args.from)
}

/// Starts the daemon, and waits until the run needs the model or has ended.
pub fn start(
    context: &Context,
    args: &Args,
    address: &Address,
    work: Work,
    earlier: Option<&Record>,
) -> anyhow::Result<Answer> {
    let undecided = earlier.filter(|record| record.is_undecided());
    let record = Record {
        agent: args.agent,
        installation: args.from,
        host_process: Process::caller().map(|process| process.id),
        workspace: context.host.workspace.clone(),
        end: None,
    };
    record.write(address)?;
    let opening = Opening {
        address: address.clone(),
        work,
        accepts_unenforced: args.accept_unenforced,
        undecided: undecided.cloned(),
    };
    let spawned = spawn(context, address).inspect_err(|_| address.clear());
    let answer = spawned.and_then(|()| match wire::ask(address, &Request::Open(opening)) {
        Some(Response::Hook(answer)) => Ok(answer),
        _ => anyhow::bail!(
            "the run's process ended unexpectedly; `skillrun show` says how far it got"
        ),
    });
    if let (Err(_), Some(record)) = (&answer, undecided) {
        record.write(address)?;
    }
    answer
}

/// The daemon gets its socket as standard input, so that it can be called before it is up.
fn spawn(context: &Context, address: &Address) -> anyhow::Result<()> {
    let socket = address.socket();
    // A daemon that was killed leaves its socket behind.
    let _ = std::fs::remove_file(socket);
    let listener = UnixListener::bind(socket).map_err(|error| {
        anyhow::anyhow!("can't listen at {}: {error}; set SKILLRUN_STATE_DIR to a short path that you can write", socket.display())
    })?;
    let mut daemon = Command::new(std::env::current_exe()?);
    daemon
        .args(["host", "serve"])
        .current_dir(&context.host.workspace)
        .stdin(OwnedFd::from(listener))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // SAFETY: `setsid` is safe to call between fork and exec. The host may end a hook's process group.
    unsafe {
        daemon.pre_exec(|| {
            libc::setsid();
            Ok(())
        });
    }
    daemon
        .spawn()
        .map(drop)
        .context("can't start the run's process")
}
