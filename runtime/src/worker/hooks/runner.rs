//! Fires events: runs the matching hooks side by side and merges their answers.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value as Json, json};

use super::{
    HookEvent, HookSet, Verdict,
    answer::Answer,
    background::Background,
    command::Launch,
    feedback::Feedback,
    hook::{Action, Hook},
    http,
    run::Ran,
    services::{ask_model, call_tool, fill},
};
use crate::{
    config::hooks::{Command, EventName, Handler},
    policy::Access,
    record::Transcript,
    system::process::Processes,
    worker::Actor,
};

/// The run, as hooks are told of it.
pub struct Session {
    pub id: String,
    pub run_dir: PathBuf,
    pub workspace: PathBuf,
    pub permission_mode: String,
}

/// What one run remembers between events.
pub struct Hooks {
    session: Arc<Session>,
    processes: Arc<Processes>,
    /// The `once` hooks that have had their run.
    spent: Mutex<HashSet<String>>,
    feedback: Feedback,
    background: Mutex<Background>,
}

/// One event on its way to its hooks.
struct Firing<'a> {
    set: &'a HookSet,
    root: &'a Path,
    input: Json,
    actor: &'a Actor,
}

impl Hooks {
    pub fn new(session: Session, processes: Arc<Processes>) -> Self {
        Self {
            feedback: Feedback::new(processes.clone(), session.run_dir.join("output")),
            session: Arc::new(session),
            processes,
            spent: Mutex::default(),
            background: Mutex::default(),
        }
    }

    /// Costs next to nothing if no hook listens.
    pub async fn fire(&self, set: &HookSet, event: HookEvent<'_>, actor: &Actor) -> Verdict {
        let name = event.name();
        if name.changes_reader() {
            self.feedback.forget();
        }
        let root = set.worktree.as_deref().unwrap_or(&self.session.workspace);
        let mut hooks = set.matching(&event, root);
        hooks.retain(|hook| !(hook.once && self.spent.lock().contains(&hook.identity())));

        let mut verdict = Verdict::default();
        if !hooks.is_empty() {
            let firing = Firing {
                set,
                root,
                input: self.input(set, &event, root),
                actor,
            };
            let runs = hooks
                .into_iter()
                .filter_map(|hook| self.start(hook, &firing));
            for ran in join_all(runs.collect::<Vec<_>>()).await {
                ran.record(actor);
                if ran.answer.failure.is_none() && ran.answer.block.is_none() {
                    self.spend(&ran.hook);
                }
                verdict.add(&ran.hook, ran.answer, &self.feedback);
            }
        }
        let mut background = self.background.lock();
        background.collect(false, actor);
        background.deliver(name, &mut verdict, &self.feedback);
        verdict
    }

    /// Stops the `async` hooks that still run, since the run is over.
    pub fn stop_background(&self, actor: &Actor) {
        self.background.lock().collect(true, actor);
    }

    /// Gives the run to wait for, unless the hook goes to the background.
    fn start<'a>(
        &'a self,
        hook: &'a Arc<Hook>,
        firing: &'a Firing<'a>,
    ) -> Option<impl Future<Output = Ran> + 'a> {
        let Some(command) = hook.background().filter(|_| !hook.event.is_end()) else {
            return Some(Ran::timed(hook.clone(), self.answer(hook, firing)));
        };
        self.spend(hook);
        let running = self.launch(hook, command, firing).run();
        self.background.lock().start(hook, running);
        None
    }

    fn launch(&self, hook: &Arc<Hook>, command: &Command, firing: &Firing<'_>) -> Launch {
        Launch {
            hook: hook.clone(),
            command: command.clone(),
            cwd: firing.root.into(),
            input: firing.input.clone(),
            session: self.session.clone(),
            processes: self.processes.clone(),
        }
    }

    async fn answer(&self, hook: &Arc<Hook>, firing: &Firing<'_>) -> Answer {
        let answer = match &hook.action {
            Action::Check { check, .. } => check
                .holds(&firing.input)
                .await
                .map(|feedback| feedback.map(Answer::blocking).unwrap_or_default()),
            // A command has its own deadline, which also ends its process group.
            Action::Handler(handler @ Handler::Command(_)) => {
                self.handle(hook, handler, firing).await
            }
            Action::Handler(handler) => {
                tokio::time::timeout(hook.timeout, self.handle(hook, handler, firing))
                    .await
                    .unwrap_or_else(|_| Ok(Answer::timed_out(hook.timeout)))
            }
        };
        answer.unwrap_or_else(Answer::broken)
    }

    async fn handle(
        &self,
        hook: &Arc<Hook>,
        handler: &Handler,
        firing: &Firing<'_>,
    ) -> Result<Answer, String> {
        let input = &firing.input;
        let actor = firing.actor;
        match handler {
            Handler::Command(command) => Ok(self.launch(hook, command, firing).run().await),
            Handler::Http(request) => {
                let limits = &firing.set.http;
                http::post(request, hook.event, input, limits, &self.processes).await
            }
            Handler::Prompt {
                prompt,
                model,
                continue_on_block,
            } => {
                let mut answer = ask_model(actor, prompt, model.as_deref(), false, input).await?;
                if !continue_on_block
                    && matches!(hook.event, EventName::PreToolUse | EventName::PostToolUse)
                {
                    answer.halt = answer.block.clone();
                }
                Ok(answer)
            }
            Handler::Agent { prompt, model } => {
                ask_model(actor, prompt, model.as_deref(), true, input).await
            }
            Handler::McpTool {
                server,
                tool,
                input: template,
            } => {
                let input = fill(&template.clone().into(), input);
                let text = call_tool(&actor.run, server, tool, input).await?;
                Ok(Answer::from_output(hook.event, &text))
            }
        }
    }

    fn input(&self, set: &HookSet, event: &HookEvent<'_>, root: &Path) -> Json {
        let session = &self.session;
        let cwd = match event.tool().map(|tool| tool.access) {
            Some(Access::Shell { cwd, .. }) => cwd,
            _ => root,
        };
        let mut input = event.fields();
        input["hook_event_name"] = event.name().to_string().into();
        input["session_id"] = json!(session.id);
        input["transcript_path"] = Transcript::path(&session.run_dir).to_string_lossy().into();
        input["cwd"] = cwd.to_string_lossy().into();
        input["permission_mode"] = json!(session.permission_mode);
        let inside = set
            .subagent
            .as_ref()
            .map(|(id, name)| (id.as_str(), name.as_str()));
        if let Some((id, name)) = event.subagent().or(inside) {
            input["agent_id"] = id.into();
            input["agent_type"] = name.into();
            input["agent_transcript_path"] = Transcript::subagent_path(&session.run_dir, id)
                .to_string_lossy()
                .into();
        }
        self.processes.masker().mask_json(&mut input);
        input
    }

    fn spend(&self, hook: &Hook) {
        if hook.once {
            self.spent.lock().insert(hook.identity());
        }
    }
}
