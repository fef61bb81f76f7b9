//! Delivery from the checkout that the run worked in.

use super::{
    Flags,
    branch::{self, Purpose},
    call::unless_interrupted,
    checkout::Checkout,
    commit::Change,
    error::Result,
    send, stopped,
};
use crate::{
    engine::{Plan, Resumption, Runner, StartError, StoredRun},
    record::{
        Delivery, Destination, Entry, Event, RunStatus, State, Store,
        bundle::{Overlay, refuse},
    },
    system::{
        blocking::unblock,
        workspace::{Edit, Snapshots, git_view, handoff_file},
    },
};

/// A run's change, for `git apply`.
pub fn patch(runner: &Runner, state: &State) -> Result<Vec<u8>> {
    let dir = Store::new(&runner.host).run_dir(&state.info.id);
    let snapshots = Snapshots::new(&runner.host, &dir);
    let mut edits = edits(state, &snapshots)?;
    edits.retain(|edit| {
        edit.path.as_os_str() != handoff_file::NAME || tracks_handoff(runner, state)
    });
    // A patch shows the old lines too.
    let reversed = edits.iter().cloned().map(Edit::reversed);
    let sides = edits.iter().cloned().chain(reversed);
    let sides: Vec<_> = sides.map(|edit| Edit { from: None, ..edit }).collect();
    runner.screening(&dir, state, |screen| screen.check_edits(&snapshots, &sides))?;
    Ok(snapshots.exact_patch(&edits)?)
}

/// Runs a plan, and with `flags` delivers its change if it passes. What would stop the delivery is refused beforehand.
pub async fn start(
    runner: &Runner,
    mut plan: Plan,
    flags: Option<&Flags>,
) -> std::result::Result<State, StartError> {
    let Some(flags) = flags else {
        return runner.start(plan).await;
    };
    let checkout = Checkout::open(&runner.host).await?;
    let head = checkout.head()?;
    let purpose = Purpose {
        skill: &plan.graph.name,
        inputs: &plan.inputs,
        arguments: &plan.arguments,
    };
    let destination = branch::destination(&checkout, &purpose, flags).await?;
    check_forge(&checkout, &destination)?;
    // A batch's fresh clone holds nobody's work.
    if !runner.host.is_scratch {
        checkout.check_clean(&runner.logs)?;
        branch::check_free(&checkout, &destination.branch, &head).await?;
    }
    plan.options.destination = Some(destination.clone());
    let state = runner.start(plan).await?;
    deliver(runner, &checkout, state, destination).await
}

/// Goes on with a run, and then with its delivery. `flags` can rename its branch, or ask for a pull request.
pub async fn resume(
    runner: &Runner,
    mut resumption: Resumption,
    flags: Option<&Flags>,
) -> std::result::Result<State, StartError> {
    let store = Store::new(&runner.host);
    let id = store.find(resumption.run.as_deref())?;
    let stopped = store.load(&id)?;
    let Some(earlier) = stopped.info.options.destination.clone() else {
        if flags.is_some() {
            return Err(StartError::Usage(format!(
                "run {id} began without --branch or --pr, perhaps among uncommitted work; once it has passed, use `skillrun export` and `skillrun publish`"
            )));
        }
        return runner.resume(resumption).await;
    };
    let checkout = Checkout::open(&runner.host).await?;
    let flags = flags.cloned().unwrap_or_default();
    let destination = branch::with_flags(&checkout, earlier.clone(), &flags).await?;
    stopped::check_nothing_added(runner, &checkout, &stopped, &destination).await?;
    resumption.options.destination = Some(destination.clone());
    let state = runner.resume(resumption).await?;
    if !state.awaits_delivery() && destination == earlier {
        return Ok(state);
    }
    deliver(runner, &checkout, state, destination).await
}

fn check_forge(checkout: &Checkout, destination: &Destination) -> Result<()> {
    if destination.pr
        && let Some(forge) = checkout.forge()?
    {
        forge.check()?;
    }
    Ok(())
}

/// Records how far the delivery got. Its failure is no error, since the run has happened.
async fn deliver(
    runner: &Runner,
    checkout: &Checkout,
    state: State,
    destination: Destination,
) -> std::result::Result<State, StartError> {
    if state.status() != RunStatus::Passed || state.undoing {
        return Ok(state);
    }
    let mut stored = StoredRun::open(runner, Some(&state.info.id))?;
    let attempt = Attempt {
        runner,
        checkout,
        stored: &stored,
        destination: &destination,
    };
    let earlier = state.delivery.unwrap_or_default();
    let mut delivery = Delivery {
        branch: earlier.branch,
        commit: earlier.commit,
        ..Delivery::default()
    };
    let outcome = unless_interrupted(&runner.interrupt, attempt.run(&mut delivery)).await;
    delivery.error = outcome.err().map(Into::into);
    let event = Event::Delivered {
        destination,
        delivery,
    };
    stored.record(event.clone())?;
    let entry = Entry::new(event, stored.state.updated_at);
    for observer in &runner.observers {
        observer.observe(&entry, &stored.state);
    }
    Ok(stored.state)
}

/// One attempt to deliver a passed run.
struct Attempt<'a> {
    runner: &'a Runner,
    checkout: &'a Checkout,
    stored: &'a StoredRun,
    destination: &'a Destination,
}

impl Attempt<'_> {
    async fn run(&self, delivery: &mut Delivery) -> Result<()> {
        let state = &self.stored.state;
        let (_, verified) = state.ends()?;
        let scan = self.stored.files.changes_since(Some(verified.clone()));
        let (_, later) = scan.await.map_err(StartError::from)?;
        let commit = match delivery.commit.clone() {
            Some(commit) => commit,
            None => {
                refuse(
                    later.iter().map(|change| &change.path),
                    "these files changed after the run had verified them; put them back, or start a new run",
                )?;
                let Some(commit) = self.commit().await? else {
                    return Ok(());
                };
                commit
            }
        };
        delivery.branch = Some(self.destination.branch.clone());
        delivery.commit = Some(commit.clone());

        let mut sent = Ok(());
        if self.destination.pr {
            sent = send(self.checkout, state, self.destination, &commit, delivery).await;
            // Such a clone is removed next, and needs no branch of its own.
            if sent.is_ok() && self.runner.host.is_scratch {
                return sent;
            }
        }
        let commit = delivery.commit.as_deref().unwrap_or(&commit);
        let kept = branch::update(self.checkout, self.destination, commit, later.is_empty()).await;
        sent.and(kept)
    }

    async fn commit(&self) -> Result<Option<String>> {
        let StoredRun { state, dir, .. } = self.stored;
        let snapshots = self.stored.files.blocking();
        let head = match state.last_commit() {
            Some(head) => head.to_owned(),
            None => self.checkout.head()?,
        };
        let base = state.info.base_commit.as_deref().unwrap_or(&head);
        let overlay = self.overlay(base.to_owned(), head.clone()).await?;
        let paths = overlay.paths();
        let mut own_edits = edits(state, snapshots)?;
        own_edits.retain(|edit| paths.contains(&edit.path));
        if !own_edits.is_empty() || head != base {
            self.runner.screening(dir, state, |screen| {
                screen.check_edits(snapshots, &own_edits)?;
                screen.check_commits(&self.checkout.host, base, &head)
            })?;
        }
        let (_, verified) = state.ends()?;
        let change = Change {
            state,
            snapshots,
            edits: &overlay.edits(snapshots, verified)?,
            settings: &[],
            base,
            head: &head,
        };
        change.commit(self.checkout).await
    }

    async fn overlay(&self, base: String, head: String) -> Result<Overlay> {
        let state = self.stored.state.clone();
        let files = self.stored.files.clone();
        Ok(unblock(move || Overlay::of(&state, files.blocking(), &base, &head)).await??)
    }
}

fn edits(state: &State, snapshots: &Snapshots) -> Result<Vec<Edit>> {
    let (first, last) = state.ends()?;
    Ok(snapshots.store.edits(first, last)?)
}

/// An untracked HANDOFF.md is a person's notes, and no part of a change.
fn tracks_handoff(runner: &Runner, state: &State) -> bool {
    state.info.base_commit.as_ref().is_some_and(|base| {
        let args = ["ls-files", "-z", "--with-tree", base, handoff_file::NAME];
        git_view::listed_paths(&runner.host, &args).is_ok_and(|found| !found.is_empty())
    })
}
