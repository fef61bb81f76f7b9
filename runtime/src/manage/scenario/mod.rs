//! Tests for skills. A scenario is played through the real engine in a scratch folder, by a scripted model for
//! `skillrun test` and by a live one for `skillrun eval`.

mod baseline;
mod capture;
mod coverage;
mod eval;
mod expect;
mod format;
mod lazy;
mod replay;
mod scripted;
mod stage;
mod stand_in;
mod suite;
mod test;
mod trial;
mod turn;

use std::io;

pub use self::{
    capture::{Captured, capture},
    coverage::{Coverage, Gap},
    eval::{Arm, Effort, Job, Sample, StepSample, Tally},
    format::Scenario,
    lazy::{Finding, LazyStep},
    suite::{Found, Suite},
    test::Tested,
    trial::Tester,
};
use crate::{
    engine::StartError, project::catalog::CatalogError, record::StoreError,
    system::workspace::WorkspaceError,
};

#[derive(Debug, thiserror::Error)]
pub enum ScenarioError {
    /// Says where, what is wrong, and how to mend it.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Start(#[from] StartError),
    #[error(transparent)]
    Catalog(#[from] CatalogError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    #[error(transparent)]
    Io(#[from] io::Error),
}
