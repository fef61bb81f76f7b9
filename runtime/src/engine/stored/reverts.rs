//! The work of passed steps that was taken back while the run was stopped, as by `git stash`.
//!
//! Running their checks again would not tell: a check may rightly be false later, and a step may have none.

use std::{collections::HashMap, path::Path};

use indexmap::IndexMap;
use skillrun_grammar::StepKind;

use super::{resume::Breaches, run::StoredRun};
use crate::{
    base::text::some_of,
    engine::StartError,
    record::{Event, Journal, State, StepKey, StepStatus},
    system::workspace::{Edit, SnapshotId, Snapshots, WorkspaceError},
};

/// A file that is gone, or as it was before a passed step changed it.
struct Revert {
    /// The first such step.
    step: StepKey,
    /// From the file as the run left it.
    edit: Edit,
}

/// The snapshots that a run took around its steps.
#[derive(Default)]
struct Timeline {
    latest: Option<SnapshotId>,
    before: HashMap<StepKey, SnapshotId>,
    /// In the order of finishing.
    after: IndexMap<StepKey, SnapshotId>,
    /// The steps that have finished since the latest snapshot.
    finished: Vec<StepKey>,
}

/// The snapshots before and after a passed step.
type Span = (SnapshotId, SnapshotId);

/// Accepts or restores the reverted files, or gives the reason why the run can't go on.
pub(super) async fn settle(
    stored: &mut StoredRun,
    choice: Breaches,
) -> Result<Option<String>, StartError> {
    let reverts = find(stored).await?;
    let Some(first) = reverts.first() else {
        return Ok(None);
    };
    let files = reverts
        .iter()
        .map(|revert| revert.edit.path.to_string_lossy());
    let files = some_of(&Vec::from_iter(files));
    let text = match choice {
        Breaches::Refuse => return Ok(Some(refusal(&stored.state, &first.step, &files))),
        Breaches::Accept => format!("accepted without the work of passed steps: {files}"),
        Breaches::Restore => {
            let edits = reverts.into_iter().map(|revert| revert.edit.reversed());
            stored.files.blocking().receive(&Vec::from_iter(edits))?;
            format!("the work of passed steps was restored: {files}")
        }
    };
    stored.record(Event::Notice { text })?;
    Ok(None)
}

fn refusal(state: &State, step: &StepKey, files: &str) -> String {
    let rewind = step
        .ancestors()
        .last()
        .filter(|own| state.steps[own].first_snapshot.is_some())
        .map(|own| format!(", do the work again after `skillrun rewind --to {own}`"));
    format!(
        "the work of `{step}` may be gone, since these files were put back or removed after it passed: {files}\n\
         Bring them back with `skillrun resume --restore`{}, or go on without them with \
         `skillrun resume --accept-changes`.",
        rewind.unwrap_or_default()
    )
}

/// Ordered by step.
async fn find(stored: &StoredRun) -> Result<Vec<Revert>, StartError> {
    let state = &stored.state;
    if state.info.snapshot.is_none() || !state.steps.keys().any(|key| has_done_work(state, key)) {
        return Ok(Vec::new());
    }
    let now = stored.files.snapshot().await?;
    if state.end.as_ref().and_then(|end| end.snapshot.as_ref()) == Some(&now) {
        return Ok(Vec::new());
    }
    let mut timeline = Timeline::default();
    Journal::replay(&stored.dir, |entry| timeline.apply(entry.event))?;
    let spans = timeline.spans(state);
    let Some(left) = timeline.latest else {
        return Ok(Vec::new());
    };
    let base = state.info.base_commit.clone();
    let compare = move |snapshots: &Snapshots| {
        let edits = snapshots.store.edits(&left, &now)?;
        reverts_among(edits, &spans, base.as_deref(), snapshots)
    };
    Ok(stored.files.with(compare).await?)
}

/// A `finally` step runs again anyway.
fn has_done_work(state: &State, key: &StepKey) -> bool {
    let outline = state.info.skill.step(key);
    state.step_status(key) == StepStatus::Passed
        && outline.is_some_and(|step| step.kind != StepKind::Check && !step.finally)
}

/// `base` is the commit that the run started on.
fn reverts_among(
    mut edits: Vec<Edit>,
    spans: &IndexMap<Span, StepKey>,
    base: Option<&str>,
    snapshots: &Snapshots,
) -> Result<Vec<Revert>, WorkspaceError> {
    // What a bundle left behind was never here.
    edits.retain(|edit| edit.from.is_none_or(|left| snapshots.store.has(left.id)));
    if edits.is_empty() {
        return Ok(Vec::new());
    }
    let by_path: HashMap<&Path, _> = edits.iter().map(|edit| (&*edit.path, edit)).collect();
    let mut histories: IndexMap<&Path, Vec<(&StepKey, Edit)>> = IndexMap::new();
    for ((before, after), step) in spans {
        for work in snapshots.store.edits(before, after)? {
            if let Some((path, _)) = by_path.get_key_value(&*work.path) {
                histories.entry(path).or_default().push((step, work));
            }
        }
    }
    // Git puts back what was committed, which a step that began on uncommitted changes never saw.
    let committed = snapshots.committed(base, histories.keys().copied());

    let mut reverts = Vec::new();
    for ((path, history), committed) in histories.iter().zip(committed) {
        let edit = by_path[path];
        let is_as_done = history.last().is_some_and(|(_, work)| work.to == edit.to);
        let is_wiped = edit.to.is_none_or(|now| Some(now.id) == committed);
        let undone = history
            .iter()
            .find(|(_, work)| is_wiped || work.from == edit.to);
        reverts.extend(undone.filter(|_| !is_as_done).map(|(step, _)| Revert {
            step: (*step).clone(),
            edit: edit.clone(),
        }));
    }
    Ok(reverts)
}

impl Timeline {
    fn apply(&mut self, event: Event) {
        match event {
            Event::RunStarted(info) => self.observe(info.snapshot),
            Event::WorkspaceRecorded { snapshot } => self.observe(Some(snapshot)),
            Event::RunFinished(end) => self.observe(end.snapshot),
            Event::StepEntered { step, snapshot, .. } => {
                self.observe(snapshot);
                if let Some(latest) = &self.latest {
                    self.before.entry(step).or_insert_with(|| latest.clone());
                }
            }
            Event::StepFinished { step, .. } => {
                self.after.shift_remove(&step);
                self.finished.push(step);
            }
            _ => {}
        }
    }

    fn observe(&mut self, snapshot: Option<SnapshotId>) {
        let Some(snapshot) = snapshot else {
            return;
        };
        let finished = self.finished.drain(..);
        self.after
            .extend(finished.map(|step| (step, snapshot.clone())));
        self.latest = Some(snapshot);
    }

    /// Steps with no snapshot between them share a span, which goes by the first of them.
    fn spans(&self, state: &State) -> IndexMap<Span, StepKey> {
        let mut spans = IndexMap::new();
        for (step, after) in &self.after {
            // A rewind renews a step's own snapshot.
            let own = state.steps[step].first_snapshot.as_ref();
            if let Some(before) = own.or(self.before.get(step))
                && has_done_work(state, step)
            {
                let span = (before.clone(), after.clone());
                spans.entry(span).or_insert_with(|| step.clone());
            }
        }
        spans
    }
}
