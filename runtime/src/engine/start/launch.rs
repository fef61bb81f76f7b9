//! From a plan to a live run.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use jiff::Timestamp;
use serde_json::Value;
use skillrun_grammar::{Limits, Var, Work};

use super::{
    preflight::{
        check_host, check_models, check_project_entries, check_restrictions, check_secrets,
        check_state_is_out_of_reach,
    },
    survey,
    survey::SurveyedStep,
};
use crate::{
    config::HostAgent,
    engine::{
        Plan, Runner, StartError, eval::Sketch, evidence, frame::Frame, lifecycle::LiveRun, scopes,
        stored::sources::Sources,
    },
    model::{ModelChoice, Models, Providers},
    policy::Rights,
    project::{
        AllowedModels, Project, ProjectCommands, catalog::SkillFile, context::Memory, secret_files,
    },
    record::{
        Entry, Event, FORMAT_VERSION, Journal, Observer, Recorder, RunInfo, RunOptions,
        SkillOutline, State, Store, Transcript,
    },
    system::{
        process::Processes,
        workspace::{Lock, ProtectionSpec, head_commit},
    },
    worker::{
        ActiveSkill,
        agent::Toolbox,
        hooks::{HookSet, Hooks, Session, fill_variable},
        host::OrHostChild,
        mcp::McpServers,
        run::{Budget, Files, Router, Run, Scope, Shared},
    },
};

pub(crate) struct Launch<'a> {
    runner: &'a Runner,
    plan: Plan,
    /// What is in force outside the skill.
    pub scope: Scope,
    commands: ProjectCommands,
    pub processes: Arc<Processes>,
    models: Arc<dyn Models>,
    mcp: McpServers,
    /// The rights of each step that a model may work on.
    workers: Vec<Rights>,
    takes_snapshots: bool,
    may_be_delivered: bool,
    /// What an outside agent can't be held to.
    unenforced: Vec<String>,
}

impl Runner {
    /// The program's own models, or else the configured ones that the settings allow.
    pub fn models_for(&self, project: &Project, options: &RunOptions) -> Arc<dyn Models> {
        self.models.clone().unwrap_or_else(|| {
            let choice = ModelChoice {
                model: options.model.clone(),
                fallback: options.fallback_models.clone(),
            };
            let providers =
                Providers::new(&project.host, &project.config, &project.settings, choice);
            let configured = Arc::new(AllowedModels::new(Arc::new(providers), &project.settings));
            match options.host_agent {
                Some(agent) => Arc::new(OrHostChild::new(
                    configured,
                    agent,
                    project,
                    options.accept_unenforced,
                )),
                None => configured,
            }
        })
    }
}

impl<'a> Launch<'a> {
    /// Only the steps that `may_run` picks, by id, need their secrets, commands and models.
    pub fn new(
        runner: &'a Runner,
        plan: Plan,
        may_run: impl Fn(&str) -> bool,
    ) -> Result<Self, StartError> {
        let Project {
            host,
            config,
            settings,
            catalog,
        } = &plan.project;
        let mut scope = outermost_scope(&plan)?;
        let host_agent = runner
            .conversation
            .as_ref()
            .map(|conversation| conversation.agent);
        if host_agent == Some(HostAgent::Claude) {
            scope.hooks = scope.hooks.without_claudes_session_hooks();
        }
        let steps = survey::all_steps(catalog, &scope, &plan.file, &plan.graph)?;
        let ahead: Vec<_> = steps
            .iter()
            .filter(|surveyed| may_run(&surveyed.top.id))
            .collect();

        let models = runner.models_for(&plan.project, &plan.options);
        let accepts_unenforced = plan.options.accept_unenforced;
        let commands = ProjectCommands::new(host, config);
        let processes = processes(&plan, &steps)?;
        check_restrictions(&plan, &*models, &ahead, host_agent)?;
        check_secrets(&plan, &ahead)?;
        check_project_entries(&commands, &steps, &ahead)?;
        let reserved = reserved_commands(&commands, &steps);
        let mut unenforced = host_agent.map_or(Ok(Vec::new()), |agent| {
            check_host(agent, &ahead, accepts_unenforced)
        })?;
        unenforced.extend(check_models(
            &*models,
            &ahead,
            &reserved,
            accepts_unenforced,
        )?);

        let workers: Vec<_> = steps
            .iter()
            .filter(|surveyed| survey::has_worker(surveyed.step))
            .map(|surveyed| surveyed.scope.rights.clone())
            .collect();
        let mcp = McpServers::load(host, settings, catalog.plugins())?;
        if !workers.is_empty() {
            check_state_is_out_of_reach(&plan)?;
            guard_commands(&mut scope, &plan, &commands, &steps);
            scope.rights = scope.rights.reserving(reserved);
        }
        // In a repository, what commands change can be delivered later, but only as the run verified it.
        let may_be_delivered = plan.options.destination.is_some()
            || host.repository_root().is_some() && steps.iter().any(changes_files);
        let takes_snapshots = steps.iter().any(SurveyedStep::needs_snapshots);
        drop(steps);
        Ok(Self {
            runner,
            plan,
            scope,
            commands,
            processes,
            models,
            mcp,
            workers,
            takes_snapshots,
            may_be_delivered,
            unenforced,
        })
    }

    /// Makes the record of a new run. The lock says that its process lives.
    pub(in crate::engine) fn begin(self) -> Result<(LiveRun, Lock), StartError> {
        let plan = &self.plan;
        let store = Store::new(&self.plan.project.host);
        let id = store.create_run()?;
        let dir = store.run_dir(&id);
        let host = &plan.project.host;
        let lock = Lock::acquire(&store.run_lock(&id), "this run")?;
        Sources::save(&dir, &plan.file, &plan.graph, plan.project.catalog.pins())?;
        crate::system::workspace::handoff_file::clear(&host.workspace, &plan.graph.name)?;
        let files = Files::new(self.runner.snapshots(&dir)?);
        let info = RunInfo {
            version: FORMAT_VERSION,
            id,
            skill: SkillOutline::of(&plan.graph),
            workspace: host.workspace.clone(),
            inputs: plan.inputs.clone(),
            arguments: plan.arguments.clone(),
            options: plan.options.clone(),
            base_commit: head_commit(host),
            snapshot: None,
        };
        let journal = Journal::create(&dir)?;
        let state = State::new(info.clone(), Timestamp::now());
        let live = self.assemble(journal, state, files)?;
        live.run().record(Event::RunStarted(Box::new(info)));
        Ok((live, lock))
    }

    pub(in crate::engine) fn assemble(
        self,
        journal: Journal,
        state: State,
        files: Files,
    ) -> Result<LiveRun, StartError> {
        let mut scope = self.scope;
        let runner = self.runner;
        let processes = self.processes;
        let Plan {
            graph,
            inputs,
            arguments,
            file,
            project,
            options,
            ..
        } = self.plan;
        let id = state.info.id.clone();
        let dir = Store::new(&project.host).run_dir(&id);
        let session = Session {
            id: id.clone(),
            run_dir: dir.clone(),
            workspace: project.host.workspace.clone(),
            permission_mode: scope.rights.mode().to_string(),
        };
        let transcript = parking_lot::Mutex::new(Transcript::new(&dir));
        // The journal is the record. A transcript that lacks a line is no reason to stop.
        let transcribe = move |entry: &Entry, _: &State| drop(transcript.lock().append(entry));
        let mut observers: Vec<Arc<dyn Observer>> =
            vec![Arc::new(transcribe), Arc::new(files.clone())];
        observers.extend(runner.observers.iter().cloned());
        // A command in an output or a list may write too, and no event tells of it.
        let written = files.clone();
        processes.after_each_run(move || written.blocking().note_write());

        let clocks = evidence::clocks(&graph, &scope.protection.invoked, &project.host, &dir);
        let recorder = Recorder::new(journal, state, processes.clone(), observers);
        let run = Run {
            recorder: recorder.with_clocks(clocks).restore(&dir)?,
            hooks: Hooks::new(session, processes.clone()),
            toolbox: Toolbox::new(runner.tools.clone(), self.workers),
            person: runner.person.clone(),
            viewer: runner.viewer.clone(),
            conversation: runner.conversation.clone(),
            memory: Memory::new(&project.host),
            rights: scope.rights.clone(),
            waits: runner.waits,
            shared: Shared::default(),
            id,
            dir,
            project,
            processes,
            router: Router::new(self.models, options.accept_unenforced),
            mcp: self.mcp,
            files,
            takes_snapshots: self.takes_snapshots,
            may_be_delivered: self.may_be_delivered,
            has_cleanup: crate::engine::cleanup::is_needed(&graph),
            commands: self.commands,
        };
        *run.shared.unenforced.lock() = self.unenforced;
        scope.rights = scope
            .rights
            .reading(&run.spill_dir())
            .reading(&Transcript::dir(&run.dir));
        let skill = ActiveSkill {
            graph,
            file,
            inputs,
            arguments,
        };
        let top = scopes::enter_skill(Frame::new(Arc::new(run), skill, None), &scope)?;
        Ok(LiveRun::new(top, runner.interrupt.clone()))
    }
}

/// Whether a skill has commands of its own, or a step whose model may write.
pub fn may_change_files(project: Project, file: SkillFile) -> Result<bool, StartError> {
    let plan = Plan::of_file(project, file, RunOptions::default())?;
    let scope = outermost_scope(&plan)?;
    let steps = survey::all_steps(&plan.project.catalog, &scope, &plan.file, &plan.graph)?;
    Ok(steps.iter().any(changes_files))
}

fn changes_files(surveyed: &SurveyedStep) -> bool {
    matches!(surveyed.step.work, Work::Run(_))
        || survey::has_worker(surveyed.step) && surveyed.scope.rights.can_write()
}

fn outermost_scope(plan: &Plan) -> Result<Scope, StartError> {
    let Project {
        host,
        config,
        settings,
        catalog,
    } = &plan.project;
    let options = &plan.options;
    let rights = Rights::new(host, settings, config, &options.policy)?;
    let mut hooks = catalog
        .plugins()
        .iter()
        .try_fold(HookSet::from_settings(settings)?, |hooks, plugin| {
            hooks.with_plugin(plugin)
        })?;
    if let Some(guards) = config.guards.hooks() {
        hooks = hooks.with_guard("verify_after_edit", guards)?;
    }
    let default_turns = (!plan.graph.has_own_turn_limit).then_some(config.limits.turns);
    let limits = Limits {
        cost: options.max_budget_usd.or(config.limits.cost),
        tokens: config.limits.tokens,
        turns: options.max_turns.or(default_turns),
        time: None,
    };
    Ok(Scope {
        skill: plan.graph.name.clone(),
        root: host.workspace.clone(),
        protection: ProtectionSpec {
            allowed: rights.allowed_paths(),
            ..ProtectionSpec::default()
        },
        rights,
        hooks,
        budgets: vec![Budget { step: None, limits }],
        secrets: Vec::new(),
        model: None,
        model_is_chosen: options.model.is_some(),
        effort: None,
    })
}

/// Protects what the run's commands and hooks invoke.
fn guard_commands(
    scope: &mut Scope,
    plan: &Plan,
    commands: &ProjectCommands,
    steps: &[SurveyedStep],
) {
    let nothing = Sketch::without_values(commands);
    let input = |var: &Var| {
        if let Var::Input(name) = var {
            plan.inputs.get(name).cloned()
        } else {
            None
        }
    };
    let with_inputs = Sketch {
        lookup: &input,
        ..nothing
    };
    let mut invoked = BTreeSet::new();
    for surveyed in steps {
        let sketch = if std::ptr::eq(surveyed.graph, &*plan.graph) {
            &with_inputs
        } else {
            &nothing
        };
        let file = survey::file_of(&plan.project.catalog, surveyed.graph);
        for command in sketch.commands_in(surveyed.exprs().into_iter()) {
            invoked.insert(with_folders(command, &file, &scope.root));
        }
        if surveyed.is_exit() || surveyed.step.worker.agent.is_some() {
            invoked.extend(surveyed.scope.hooks.commands(&scope.root));
        }
        if surveyed.is_exit() {
            scope.protection.files.extend(file.path);
        }
    }
    scope.protection.files.extend(plan.file.path.clone());
    scope.protection.invoked = invoked.into_iter().collect();
}

/// Spells out `$CLAUDE_SKILL_DIR` and its kin, so that a script found through one is protected like any other.
fn with_folders(command: String, file: &SkillFile, root: &Path) -> String {
    file.variables()
        .into_iter()
        .fold(command, |command, (name, dir)| {
            match dir.strip_prefix(root) {
                Ok(inside) => fill_variable(&command, name, &format!("./{}", inside.display())),
                Err(_) => command,
            }
        })
}

/// The gated commands, which are kept from the model.
fn reserved_commands(commands: &ProjectCommands, steps: &[SurveyedStep]) -> Vec<String> {
    let nothing = Sketch::without_values(commands);
    steps
        .iter()
        .flat_map(|surveyed| surveyed.reserved(&nothing))
        .collect()
}

fn processes(plan: &Plan, steps: &[SurveyedStep]) -> Result<Arc<Processes>, StartError> {
    let Project {
        host,
        config,
        settings,
        catalog,
    } = &plan.project;
    let mut hidden = Providers::key_variables(config);
    hidden.extend(
        steps
            .iter()
            .flat_map(SurveyedStep::secrets)
            .map(|secret| secret.name.clone()),
    );
    let in_settings = settings
        .layers
        .iter()
        .flat_map(|layer| &layer.env)
        .filter(|(name, _)| hidden.contains(name));
    let processes = Processes::new(host, &config.sandbox, &hidden)
        .masking(in_settings.map(|(name, value)| (&**name, &**value)));
    for (name, value) in settings
        .env()
        .into_iter()
        .filter(|(name, _)| !hidden.iter().any(|hidden| hidden == name))
    {
        processes.set_env(name, value);
    }
    let has_model = steps
        .iter()
        .any(|surveyed| survey::has_worker(surveyed.step));
    processes.mask(secret_files::find(host, config, has_model));
    // A skill's commands are told this folder, and expect to find it there.
    if let Some(plugin) = &plan.file.plugin {
        fs_err::create_dir_all(&plugin.data)?;
    }
    let plugin_programs: Vec<_> = catalog
        .plugins()
        .iter()
        .filter_map(|plugin| plugin.bin())
        .collect();
    if !plugin_programs.is_empty() {
        let path = processes.var("PATH").unwrap_or_default();
        let path = std::env::join_paths(std::env::split_paths(&path).chain(plugin_programs));
        processes.set_env(
            "PATH",
            path.map_err(|error| {
                StartError::Usage(format!("a plugin's bin folder can't go on PATH: {error}"))
            })?,
        );
    }

    let given = Value::from_iter([
        Value::Object(plan.inputs.clone()),
        plan.arguments.clone().into(),
        plan.options.policy.allow.clone().into(),
        plan.options.policy.deny.clone().into(),
    ]);
    let mut masked = given.clone();
    processes.masker().mask_json(&mut masked);
    if masked != given {
        let advice = "commands get a secret from its variable, so it need not be passed";
        return Err(StartError::Usage(format!(
            "an argument holds the value of a secret, which the run's record must not; {advice}"
        )));
    }
    Ok(Arc::new(processes))
}
