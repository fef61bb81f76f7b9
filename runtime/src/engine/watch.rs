//! The last layer of protection: comparing the workspace with how it was before a model's work or code ran.

use std::sync::Arc;

use super::{context::StepContext, eval};
use crate::{
    base::text::some_of,
    project::make_products,
    record::{Event, Failure, FailureKind, StepKey},
    system::workspace::{Change, ChangeKind, Protection, Seal, Snapshots},
    worker::run::Run,
};

/// A stretch of a run during which the protected files must stay as they are. One that is never closed stays open
/// in the ledger, and is compared before the run can go on or pass.
pub(super) struct Watch {
    /// The place to work in meanwhile.
    pub cx: StepContext,
    seal: Option<Seal>,
    /// Whether to freeze, at the end, what has been left running.
    holds_leftovers: bool,
}

impl Watch {
    /// Over a model's work in the workspace. What it left running before runs only meanwhile.
    pub async fn over_work(cx: &StepContext) -> Result<Self, Failure> {
        let watch = Self::over_model(cx, cx.scope.protection()?, true).await?;
        cx.run().processes.resume_leftovers();
        Ok(watch)
    }

    /// Over a model's work in a worktree. Only the sandbox keeps its commands from the workspace itself, and there
    /// may be none.
    pub async fn over_isolated_work(cx: &StepContext) -> Result<Self, Failure> {
        Self::over_model(cx, protection_outside_work(cx, &[])?, false).await
    }

    /// Over checks and the hooks that follow them, which run whatever a model wrote. Before a model could write, or
    /// if nothing `runs_code`, it watches nothing.
    pub async fn over_checks(cx: &StepContext, runs_code: bool) -> Result<Self, Failure> {
        let run = cx.run();
        let inherited = run
            .recorder
            .read(|state| state.ledger.model_protection().map(<[_]>::to_vec));
        let mut cx = cx.clone();
        let Some(inherited) = inherited.filter(|_| runs_code && cx.watched.is_none()) else {
            return Ok(Self {
                cx,
                seal: None,
                holds_leftovers: false,
            });
        };
        let protection = protection_outside_work(&cx, &inherited)?;
        let activity = run.recorder.read(|state| state.evidence.activity());
        let (seal, files, aside) = run
            .files
            .with(move |snapshots| {
                let aside = make_products::set_aside(snapshots, &protection, &activity)?;
                let seal = snapshots.seal_start(&protection)?;
                let files = snapshots.protected_files(&seal, protection)?;
                Ok((seal, files, aside))
            })
            .await?;
        for file in aside {
            run.recorder.notice(format!(
                "a model wrote {}, which make is to make, so it is set aside",
                file.display()
            ));
        }
        run.record(Event::Sealed {
            step: cx.key.clone(),
            seal: Box::new(seal.clone()),
            protect: None,
        });
        cx.watched = Some(Arc::new(files));
        Ok(Self {
            cx,
            seal: Some(seal),
            holds_leftovers: true,
        })
    }

    async fn over_model(
        cx: &StepContext,
        protection: Arc<Protection>,
        holds_leftovers: bool,
    ) -> Result<Self, Failure> {
        let prepare = move |snapshots: &Snapshots| snapshots.prepare_for_model(&protection);
        let (seal, missed) = cx.run().files.with(prepare).await?;
        if !missed.is_empty() {
            let missed: Vec<_> = missed.iter().map(|path| path.to_string_lossy()).collect();
            cx.run().recorder.notice(format!(
                "these are past the limits of the backup, so what a model removes there can't be recovered: {}",
                some_of(&missed)
            ));
        }
        let protect = Some(cx.scope.protection.protect.clone());
        cx.run().record(Event::Sealed {
            step: cx.key.clone(),
            seal: Box::new(seal.clone()),
            protect,
        });
        Ok(Self {
            cx: cx.clone(),
            seal: Some(seal),
            holds_leftovers,
        })
    }

    /// Fails if a protected file has changed, whatever else came of the work.
    pub async fn close(self) -> Result<(), Failure> {
        let Some(seal) = self.seal else { return Ok(()) };
        if self.holds_leftovers {
            self.cx.run().processes.hold_leftovers();
        }
        close(self.cx.run(), self.cx.key.clone(), seal).await
    }
}

/// Compares the watches that were cut off or found a breach, as one inside a hook may have.
pub(super) async fn close_open_seals(run: &Run) -> Result<(), Failure> {
    for (step, seal) in run.recorder.read(|state| state.ledger.open_seals()) {
        close(run, step, seal).await?;
    }
    Ok(())
}

async fn close(run: &Run, step: StepKey, seal: Seal) -> Result<(), Failure> {
    require_intact(&run.files.compare(&seal).await?.breaches)?;
    run.record(Event::Unsealed {
        step,
        seal: Some(Box::new(seal)),
    });
    Ok(())
}

/// What is protected at this place, with the patterns `inherited` from a model's step. `writes` binds the model's
/// own work only: checks and later steps write elsewhere as a matter of course.
pub(super) fn protection_outside_work(
    cx: &StepContext,
    inherited: &[String],
) -> Result<Arc<Protection>, Failure> {
    let mut spec = cx.scope.protection.clone();
    spec.allowed
        .extend(std::mem::take(&mut spec.writes).into_iter().flatten());
    spec.is_outside_work = true;
    spec.protect.extend_from_slice(inherited);
    spec.invoked.extend(eval::invoked_commands(cx));
    Protection::new(&cx.scope.root, spec)
        .map(Arc::new)
        .map_err(Failure::error)
}

pub(super) fn require_intact(breaches: &[Change]) -> Result<(), Failure> {
    const PARTS: [(&str, &str); 2] = [
        ("package.json", "its `scripts`"),
        (
            ".git/config",
            "the keys that run code, such as core.hooksPath",
        ),
    ];
    if breaches.is_empty() {
        return Ok(());
    }
    let touched = PARTS
        .iter()
        .filter(|(file, _)| breaches.iter().any(|change| change.path.ends_with(file)));
    let parts: String = touched
        .map(|(file, part)| format!("; in {file} the default covers {part}"))
        .collect();
    Err(Failure::new(
        FailureKind::Protection,
        format!("protected files changed{parts}"),
    )
    .with_output(list(breaches)))
}

/// One line for each of the first changes.
pub(super) fn list(changes: &[Change]) -> String {
    const MOST: usize = 100;
    let line = |change: &Change| match change.kind {
        ChangeKind::Added => format!("added {}", change.path),
        ChangeKind::Modified => format!("changed {}", change.path),
        ChangeKind::Removed => format!("removed {}", change.path),
    };
    let more = (changes.len() > MOST).then(|| format!("and {} more", changes.len() - MOST));
    changes
        .iter()
        .take(MOST)
        .map(line)
        .chain(more)
        .collect::<Vec<_>>()
        .join("\n")
}
