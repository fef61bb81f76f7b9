//! Taking up a run again, to go on with it or to take it back.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use skillrun_grammar::EXIT_ID;

use super::sources::Sources;
use crate::{
    engine::{
        Plan, Reply, Runner, StartError,
        site::Site,
        start::{inputs, launch::Launch},
        step::{protect::verify_seal, undo::undoable},
    },
    record::{
        Entry, Event, Failure, FailureKind, Journal, Need, Pending, RunEnd, RunOptions, RunStatus,
        SkillOutline, State, StepKey, StepStatus, Store, views,
    },
    system::workspace::{Lock, Snapshots, handoff_file},
};

#[derive(Debug, Clone, Default)]
pub struct Resumption {
    /// A run's id or the start of one. None is the workspace's latest.
    pub run: Option<String>,
    /// Added to the options that the run has.
    pub options: RunOptions,
    pub replies: Vec<Reply>,
    /// Approve each step that waits for it.
    pub approves_pending: bool,
    pub breaches: Breaches,
}

/// What to do about protected files that have changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Breaches {
    #[default]
    Refuse,
    Restore,
    Accept,
}

/// A stored run, held so that nothing else can drive it or write its workspace.
pub(crate) struct Held {
    pub dir: PathBuf,
    pub state: State,
    pub snapshots: Snapshots,
    journal: Journal,
    locks: [Lock; 2],
}

impl Held {
    pub fn open(runner: &Runner, run: Option<&str>) -> Result<Self, StartError> {
        let store = Store::new(&runner.host);
        let id = store.find(run)?;
        let locks = [
            runner.lock_workspace()?,
            Lock::acquire(&store.run_lock(&id), "this run")?,
        ];
        let dir = store.run_dir(&id);
        let (journal, mut state) = Journal::reopen(&dir)?;
        state.abandon();
        Ok(Self {
            snapshots: Snapshots::new(&runner.host, &dir),
            dir,
            state,
            journal,
            locks,
        })
    }

    /// For the few events that come before the project's configuration may be read.
    pub fn record(&mut self, event: Event) -> Result<(), StartError> {
        let entry = Entry {
            event,
            at: Timestamp::now(),
        };
        self.journal.append(&entry)?;
        self.journal.sync()?;
        self.state.apply(&entry);
        Ok(())
    }

    /// Ends the run where it stands, and writes its handoff again.
    pub fn park(
        &mut self,
        runner: &Runner,
        status: RunStatus,
        failure: Option<Failure>,
    ) -> Result<State, StartError> {
        let now = self.snapshots.take()?;
        let changes = self
            .state
            .info
            .snapshot
            .as_ref()
            .map(|start| self.snapshots.changes(start, &now))
            .transpose()?;
        let changes = changes.unwrap_or_default();
        self.record(Event::RunFinished(RunEnd {
            status,
            failure,
            signal: None,
            snapshot: Some(now),
            changes,
        }))?;
        let info = &self.state.info;
        handoff_file::write(
            &runner.host.workspace,
            &info.skill.name,
            &info.id,
            &views::handoff(&self.state),
        )?;
        Ok(self.state.clone())
    }

    pub fn plan(
        &self,
        runner: &Runner,
        options: RunOptions,
        as_started: bool,
    ) -> Result<Plan, StartError> {
        Plan::recalled(runner, &self.dir, &self.state, options, as_started)
    }

    fn into_site(self, launch: Launch) -> Result<(Site, [Lock; 2]), StartError> {
        Ok((
            launch.assemble(self.journal, self.state, self.snapshots)?,
            self.locks,
        ))
    }

    /// Deals with the work that was never compared with its seal, or failed the comparison.
    /// This comes first, since the skill and the settings are among the files that a model may have changed.
    fn settle_breaches(&mut self, choice: Breaches) -> Result<Option<Failure>, StartError> {
        let sealed = self
            .state
            .steps
            .iter()
            .filter_map(|(key, step)| Some((key.clone(), step.progress.seal.clone()?)));
        for (step, seal) in sealed.collect::<Vec<_>>() {
            match (verify_seal(&self.snapshots, &seal), choice) {
                (Ok(()), _) => {}
                (Err(breach), Breaches::Refuse) => {
                    return Ok(Some(Failure {
                        step: Some(step),
                        ..breach
                    }));
                }
                (Err(breach), Breaches::Accept) => {
                    self.record(Event::Notice {
                        text: format!(
                            "accepted in protected files: {}",
                            breach.output.replace('\n', ", ")
                        ),
                    })?;
                }
                (Err(_), Breaches::Restore) => {
                    self.snapshots.mend(&seal)?;
                    let saved = self.snapshots.saved_dir();
                    self.record(Event::Notice {
                        text: format!(
                            "protected files were restored; the changed ones are in {}",
                            saved.display()
                        ),
                    })?;
                }
            }
            self.record(Event::Unsealed { step })?;
        }
        Ok(None)
    }
}

impl Plan {
    /// The plan of a stored run. `as_started` is as for [`Sources::recall`].
    pub(crate) fn recalled(
        runner: &Runner,
        dir: &Path,
        state: &State,
        options: RunOptions,
        as_started: bool,
    ) -> Result<Self, StartError> {
        let mut project = runner.project(&options)?;
        let file = Sources::recall(dir, &mut project.catalog, as_started)?;
        let mut plan = Self::of_file(project, file, options)?;
        plan.inputs = inputs::complete(
            &plan.graph,
            state.info.inputs.clone(),
            &runner.host.workspace,
        )
        .map_err(StartError::Usage)?;
        plan.arguments = state.info.arguments.clone();
        Ok(plan)
    }
}

impl Runner {
    /// Goes on with a run. No passed step, command or item is repeated.
    pub async fn resume(&self, resumption: Resumption) -> Result<State, StartError> {
        let mut held = Held::open(self, resumption.run.as_deref())?;
        if held.state.undoing {
            return Err(StartError::Usage(format!(
                "run {} can't be resumed, since an undo has started; start a new run",
                held.state.info.id
            )));
        }
        let is_approval = |pending: &Pending| matches!(pending.need, Need::Approval { .. });
        let waiting = held
            .state
            .pending()
            .filter(|(_, pending)| resumption.approves_pending && is_approval(pending));
        let decisions = (resumption
            .replies
            .into_iter()
            .chain(waiting.map(|(step, _)| Reply::Approve(step.to_string()))))
        .map(|reply| reply.events(&held.state))
        .collect::<Result<Vec<_>, _>>()?;
        if held.state.status() == RunStatus::Passed {
            return Ok(held.state);
        }
        if let Some(breach) = held.settle_breaches(resumption.breaches)? {
            return held.park(self, RunStatus::Failed, Some(breach));
        }

        let mut options = held.state.info.options.clone();
        options.merge(resumption.options);
        let plan = held.plan(self, options.clone(), false)?;
        let skill = SkillOutline::of(&plan.graph);
        check_unedited(&held.state, &skill)?;
        let file = plan.file.clone();
        let graph = plan.graph.clone();
        let pins = plan.project.catalog.pins();
        let launch = Launch::new(self, plan, |id| {
            !held.state.step_status(&id.into()).is_settled()
        })?;
        Sources::save(&held.dir, &file, &graph, pins)?;
        handoff_file::clear(&self.host.workspace, &skill.name)?;

        let (site, _locks) = held.into_site(launch)?;
        let run = site.run();
        run.record(Event::RunResumed {
            skill: Box::new(skill),
            options: Box::new(options),
            workspace: self.host.workspace.clone(),
        });
        decisions
            .into_iter()
            .flatten()
            .for_each(|event| run.record(event));
        Ok(site.live(&self.interrupt, "resume").await)
    }

    /// Runs the `undo` commands of a run's passed steps, newest first. The state tells how far it got.
    /// `reply` says what came of an `undo` command that was cut off.
    pub async fn undo(&self, run: Option<&str>, reply: Option<Reply>) -> Result<State, StartError> {
        let mut held = Held::open(self, run)?;
        if let Some(settled) = Reply::settle_undo(reply.as_ref(), &held.state)? {
            held.record(settled)?;
        }
        let steps = undoable(&held.state, None);
        if steps.is_empty() {
            return Err(StartError::Usage(format!(
                "run {} has no passed step with an `undo`",
                held.state.info.id
            )));
        }
        if let Some(breach) = held.settle_breaches(Breaches::Refuse)? {
            return Err(StartError::Usage(format!(
                "{}\nPut them back first: the undo commands may depend on them.",
                breach.full_text()
            )));
        }
        let plan = held.plan(self, held.state.info.options.clone(), true)?;
        let wanted = steps
            .iter()
            .flat_map(|(_, commands)| commands)
            .flat_map(|command| &command.secrets);
        if let Some(name) = wanted
            .into_iter()
            .find(|name| self.host.var(name).is_none())
        {
            return Err(StartError::Usage(format!(
                "the undo needs the secret {name}; set it in the environment"
            )));
        }
        let launch = Launch::new(self, plan, |_| false)?;
        let cause = held
            .state
            .failure()
            .cloned()
            .unwrap_or_else(|| Failure::new(FailureKind::TakenBack, "the run was taken back"));
        let (site, _locks) = held.into_site(launch)?;
        let undoing = async {
            site.undo_passed().await;
            Err(cause.into())
        };
        Ok(site.until_interrupted(&self.interrupt, undoing).await)
    }
}

/// The steps that passed must be as they were, or the record would vouch for text that never ran.
fn check_unedited(state: &State, now: &SkillOutline) -> Result<(), StartError> {
    let before = &state.info.skill;
    if before == now {
        return Ok(());
    }
    let differs = |key: &&StepKey| {
        let old = before.step(key);
        let new = now.step(key);
        let is_settled = |id: &String| {
            state
                .step_status(&StepKey::new(key.caller().as_ref(), id))
                .is_settled()
        };
        old.map(|step| &step.fingerprint) != new.map(|step| &step.fingerprint)
            || new.is_some_and(|step| !step.after.iter().all(is_settled))
    };
    let passed = state.steps.iter().filter(|(key, step)| {
        step.status == StepStatus::Passed && key.ids().last() != Some(EXIT_ID)
    });
    let edited: Vec<_> = passed
        .map(|(key, _)| key)
        .filter(differs)
        .map(StepKey::as_str)
        .collect();
    if edited.is_empty() {
        return Ok(());
    }
    let advice = "put them back as they were, go back before them with `skillrun rewind --to ID`, or start a new run";
    Err(StartError::Usage(format!(
        "the skill was edited, and these passed steps differ or now wait for a new step: {}; {advice}",
        edited.join(", ")
    )))
}
