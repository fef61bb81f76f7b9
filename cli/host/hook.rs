//! The command that a host runs at each of its events. Outside a run it says nothing.

use std::{
    io::{self, Read},
    path::Path,
    process::ExitCode,
};

use skillrun_runtime::{
    config::{Host, HostAgent},
    manage::attach::Installation,
    record::RunStatus,
    worker::host::{HostCall, parse_host_json},
};

use super::{
    CONTINUE, STOP,
    answer::Answer,
    event::{Event, Input},
    record::{Address, Record},
    start::{self, Mention},
    wire::{self, Request, Response},
};
use crate::{context::Context, report::output};

const KILLED: &str = "skillrun: the run's process ended unexpectedly, so the run has not passed. `skillrun show` says how far it got.";

#[derive(clap::Args)]
pub struct Args {
    pub agent: HostAgent,

    /// Where this hook is installed
    #[arg(long)]
    pub from: Installation,

    #[arg(long)]
    pub accept_unenforced: bool,
}

pub fn run(args: &Args, context: &Context) -> anyhow::Result<ExitCode> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let input: Input = match parse_host_json(&bytes) {
        Ok(input) => input,
        // An error exit blocks the call, which is right only in a conversation that has a run.
        Err(error) if has_run(&context.host, &bytes) => {
            anyhow::bail!("{} sent an event that can't be read: {error}", args.agent)
        }
        Err(_) => return Ok(ExitCode::SUCCESS),
    };
    let hook = Hook {
        args,
        context,
        address: Address::of(&context.host, &input.session_id),
        input: &input,
    };
    let answer = hook
        .answer()
        .unwrap_or_else(|error| match input.hook_event_name.as_str() {
            "PreToolUse" | "UserPromptSubmit" | "UserPromptExpansion" => {
                Answer::block(format!("skillrun: {error}"))
            }
            _ => Answer::message(format!("skillrun: {error}")),
        });
    if let Some(written) = answer.written_for(args.agent, &input) {
        output::print_json(&written)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn has_run(host: &Host, input: &[u8]) -> bool {
    #[derive(serde::Deserialize)]
    struct Session {
        session_id: String,
    }
    let session = parse_host_json::<Session>(input);
    session.is_ok_and(|session| Record::read(&Address::of(host, &session.session_id)).is_some())
}

struct Hook<'a> {
    args: &'a Args,
    context: &'a Context,
    input: &'a Input,
    address: Address,
}

impl Hook<'_> {
    fn answer(&self) -> anyhow::Result<Answer> {
        let record = Record::read(&self.address);
        if record
            .as_ref()
            .is_some_and(|record| record.installation != self.args.from)
        {
            return Ok(Answer::default());
        }
        if let Some(answer) = self.start_run(record.as_ref())? {
            return Ok(answer);
        }
        let Some(event) = record
            .as_ref()
            .and_then(|_| self.input.event(self.args.agent))
        else {
            return Ok(Answer::default());
        };
        if self.input.typed_prompt() == Some(STOP) {
            wire::ask(&self.address, &Request::Release { if_idle: false });
            let end = Record::read(&self.address).and_then(|record| record.end);
            self.address.clear();
            let report = end.map_or(KILLED.to_owned(), |end| end.report);
            return Ok(Answer::block(format!(
                "{report}\n\nThis conversation no longer has a run."
            )));
        }
        let request = Request::Hook(event);
        match (wire::ask(&self.address, &request), request) {
            (Some(Response::Hook(answer)), _) => Ok(answer),
            (_, Request::Hook(event)) => self.after_the_run(event),
            _ => Ok(Answer::default()),
        }
    }

    /// None if the input asks for no run.
    fn start_run(&self, record: Option<&Record>) -> anyhow::Result<Option<Answer>> {
        let Some(mention) = Mention::of(self.input, self.args.agent) else {
            return Ok(None);
        };
        let has_passed = |record: &Record| {
            record
                .end
                .as_ref()
                .is_some_and(|end| end.status == RunStatus::Passed)
        };
        let is_by_model = matches!(mention, Mention::Loaded { .. });
        if is_by_model && !record.is_none_or(has_passed) {
            return Ok(None);
        }
        // A hook's own folder follows the model's `cd`.
        let project_dir = self
            .context
            .host
            .var("CLAUDE_PROJECT_DIR")
            .filter(|_| self.args.agent == HostAgent::Claude);
        let context = self.context_at(project_dir.map_or(&self.input.cwd, Path::new))?;
        if record.is_none() && start::is_outranked(&context.host, self.args) {
            return Ok(None);
        }
        let Some(work) = mention.work(&context, self.input, record)? else {
            return Ok(None);
        };
        let is_running = record.is_some()
            && std::os::unix::net::UnixStream::connect(self.address.socket()).is_ok();
        if is_running {
            return match mention {
                Mention::Continue => Ok(None),
                _ => anyhow::bail!(
                    "this conversation has a run under way. Let it finish, or type `{STOP}`"
                ),
            };
        }
        let answer = start::start(&context, self.args, &self.address, work, record)?;
        let end = Record::read(&self.address).and_then(|record| record.end);
        // The prompt is refused with the report, so no model follows that could go on regardless.
        if !is_by_model && end.is_some_and(|end| !end.is_undecided()) {
            self.address.clear();
        }
        Ok(Some(answer))
    }

    /// A model whose run has not passed could do by hand what the run withheld. So it can only read: until the person
    /// next speaks, or if the run is paused, until that is decided.
    fn after_the_run(&self, event: Event) -> anyhow::Result<Answer> {
        let Some(mut record) = Record::read(&self.address) else {
            return Ok(Answer::default());
        };
        let context = self.context_at(&record.workspace);
        if let Ok(context) = &context {
            record.refresh(&self.address, &context.host)?;
        }
        let end = record.end.as_ref();
        let report = end.map_or(KILLED, |end| &end.report).to_owned();
        let has_passed = end.is_some_and(|end| end.status == RunStatus::Passed);
        let is_undecided = record.is_undecided();
        Ok(match event {
            Event::Prompt if is_undecided => Answer::message(format!(
                "skillrun: the run is not over, so the model can only read. Type `{CONTINUE}` or `{STOP}`."
            )),
            Event::SessionEnd if is_undecided => Answer::default(),
            Event::Prompt | Event::SessionEnd => {
                self.address.clear();
                Answer::default()
            }
            Event::Stop { .. } => {
                if has_passed {
                    self.address.clear();
                }
                Answer::message(report)
            }
            Event::Call { call, .. } if call.is_finish() => {
                Answer::block(format!("The run has ended.\n{report}"))
            }
            Event::Call { call, .. } if !has_passed && !only_reads(&context?, &call)? => {
                Answer::block(format!(
                    "Refused by skillrun: the run has not passed, so you can only read. Tell the user, and stop.\n{report}"
                ))
            }
            Event::Call { .. } | Event::Result { .. } | Event::SettingsChanged => Answer::default(),
        })
    }

    fn context_at(&self, workspace: &Path) -> io::Result<Context> {
        let host: Host = self.context.host.at(workspace)?;
        Ok(Context {
            host,
            plugin_dirs: Vec::new(),
        })
    }
}

fn only_reads(context: &Context, call: &HostCall) -> anyhow::Result<bool> {
    let project = context.project()?;
    Ok(call.only_reads(&project.rights()?))
}
