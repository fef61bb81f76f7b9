//! What `--failed` makes of an item, from its earlier result and the record of its run.

use std::{
    collections::{HashMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Batch, Clones, Outcome, Task,
    list::{Item, Source, each_line},
};
use crate::{
    config::Host,
    record::{Delivery, RunStatus, State, Store, StoreError, views::Effect},
};

/// The lines that an earlier batch printed, by item.
pub struct Results(HashMap<String, Vec<EarlierLine>>);

/// What one of those lines says of its item's run.
#[derive(Default, Deserialize)]
pub struct EarlierLine {
    skill: Option<String>,
    status: String,
    run: Option<String>,
    #[serde(default)]
    is_error: bool,
    delivery: Option<Delivery>,
    clone: Option<PathBuf>,
    /// The whole line, to print again.
    #[serde(skip)]
    text: String,
}

/// What an item needs now.
pub(super) enum Next {
    Start,
    /// Its run had effects, which a new run would repeat, or has yet to be delivered.
    Resume(Box<State>),
    /// Nothing: it has passed, waits for a person, or may have had effects and can't be resumed.
    Report(Outcome),
}

impl Results {
    pub fn read(path: &Path, skill: &str) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Line {
            item: Item,
            #[serde(flatten)]
            line: EarlierLine,
        }

        let mut lines = HashMap::<_, Vec<EarlierLine>>::new();
        let example = "one that `skillrun batch` prints";
        each_line(path, example, |Line { item, mut line }, text| {
            line.text = text.to_owned();
            lines.entry(item.key()).or_default().push(line);
        })?;
        let mut skills = lines.values().flatten().flat_map(|line| &line.skill);
        if let Some(other) = skills.find(|name| *name != skill) {
            let path = path.display();
            let why = format!("{path} has the results of `{other}`, not of `{skill}`");
            return Err(io::Error::other(why));
        }
        Ok(Self(lines))
    }

    /// Gives each item its earlier line. An item that is listed twice needs two.
    pub fn pair(
        mut self,
        items: Vec<Item>,
        host: &Host,
        clones: &Clones,
        skill: &str,
    ) -> Vec<Task> {
        let with_line = |item: Item| {
            let line = self.0.get_mut(&item.key()).and_then(Vec::pop);
            (item, line)
        };
        let mut tasks: Vec<Task> = items.into_iter().map(with_line).collect();
        let listed = tasks
            .iter()
            .filter_map(|(_, line)| line.as_ref()?.run.clone());
        let mut taken: HashSet<_> = listed.collect();
        for (item, line) in tasks.iter_mut().filter(|(_, line)| line.is_none()) {
            let mut found = EarlierLine {
                clone: clones.latest(item),
                ..EarlierLine::default()
            };
            let run = folder(item, Some(&found))
                .and_then(|dir| unlisted_run(&host.at(&dir).ok()?, item, skill));
            found.run = run.filter(|run| taken.insert(run.clone()));
            *line = found.run.is_some().then_some(found);
        }
        tasks
    }
}

/// Where the run of an earlier line worked.
pub(super) fn folder(item: &Item, line: Option<&EarlierLine>) -> Option<PathBuf> {
    match &item.source {
        Source::Dir(dir) => Some(dir.clone()),
        Source::Repo(_) => line?.clone.clone(),
    }
}

/// The folder's latest run, if it is this item's. A batch that is killed prints no line for the runs under way.
fn unlisted_run(host: &Host, item: &Item, skill: &str) -> Option<String> {
    let store = Store::new(host);
    let state = store.load(&store.find(None).ok()?).ok()?;
    let info = &state.info;
    let has_input = |(name, given): (&String, &Value)| {
        let had = info.inputs.get(name).map(skillrun_grammar::text_of);
        given.is_null() || had == Some(skillrun_grammar::text_of(given))
    };
    let is_its_run = (state.status() != RunStatus::Passed || state.awaits_delivery())
        && info.skill.name == skill
        && info.arguments == item.args
        && item.inputs.iter().all(has_input);
    is_its_run.then_some(state.info.id)
}

impl Next {
    /// `line` is the item's earlier result.
    pub fn after(line: EarlierLine, item: &Item, batch: &Batch) -> Self {
        let (host, restarts) = (&batch.runner.host, batch.restarts);
        let pushes = batch.delivery.as_ref().is_some_and(|flags| flags.pr);
        let Some(run) = line.run.clone() else {
            return Self::Start;
        };
        let is_local = |delivery: &Delivery| delivery.commit.is_some() && !delivery.pushed;
        let is_unpushed = pushes && line.delivery.as_ref().is_some_and(is_local);
        let as_printed = || Outcome::Earlier(serde_json::from_str(&line.text).unwrap_or_default());
        let has_passed = line.status == "passed" && !line.is_error && !is_unpushed;
        let is_undelivered = has_passed && batch.delivery.is_some() && line.delivery.is_none();
        if has_passed && !is_undelivered && !batch.lacks_bundle(item) {
            return Self::Report(as_printed());
        }
        let refuse = |why: &str| {
            Self::Report(Outcome::Failed {
                why: format!("run {run} {why}; if its effects may be repeated, add --restart"),
                run: Some(run.clone()),
            })
        };
        match load(host, folder(item, Some(&line)), &run) {
            _ if is_undelivered && restarts => Self::Start,
            _ if is_undelivered => refuse("passed without --branch or --pr"),
            Ok((state, _)) if !restarts && (is_unpushed || state.awaits_delivery()) => {
                Self::Resume(Box::new(state))
            }
            Ok((state, _)) if state.awaits_delivery() => Self::Start,
            Ok((state, _)) if matches!(state.status(), RunStatus::Passed | RunStatus::Paused) => {
                Self::Report(Outcome::Ran(Box::new(state)))
            }
            Err(_) if has_passed || line.status == "paused" => Self::Report(as_printed()),
            _ if restarts => Self::Start,
            Ok((_, false)) => Self::Start,
            Ok((state, true)) if state.undoing => {
                refuse("had effects that its undo did not take back")
            }
            Ok((state, true)) => Self::Resume(Box::new(state)),
            Err(error) => refuse(&format!(
                "may have had effects, and can't be resumed ({error})"
            )),
        }
    }
}

/// A run's state, and whether it had an effect that still stands.
fn load(host: &Host, dir: Option<PathBuf>, run: &str) -> Result<(State, bool), StoreError> {
    let dir = dir.ok_or_else(|| io::Error::other("its clone is gone"))?;
    let store = Store::new(&host.at(&dir)?);
    let mut effects = Vec::new();
    let state = store.replay(&store.find(Some(run))?, |entry| {
        effects.extend(Effect::of(&entry))
    })?;
    let stands = effects.iter().any(|effect| effect.must_not_repeat(&state));
    Ok((state, stands))
}
