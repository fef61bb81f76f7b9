//! Running a graph: the order of the steps, their checks, and what happens when one fails.
//!
//! A [`Runner`] plans, starts and resumes runs. Inside one, a `Frame` is a skill and a `StepContext` is a step
//! of it. Each part of a step first asks the state whether it is already done, so a fresh run and a resumed one
//! are the same code. Whether something that passed still holds is for the ledger to say; `claims` asks it.

mod checks;
mod claims;
mod cleanup;
mod commands;
mod context;
mod error;
mod eval;
mod evidence;
mod facts;
mod frame;
mod lifecycle;
mod meaning;
mod outputs;
mod runner;
mod schedule;
mod scopes;
mod start;
mod step;
mod step_text;
mod stored;
mod undo;
mod waits;
mod watch;

pub(crate) use self::stored::run::StoredRun;
pub use self::{
    error::StartError,
    runner::{Interrupt, Runner},
    start::{
        launch::may_change_files,
        plan::{Plan, Request},
        survey::may_use_model,
    },
    stored::{
        reply::Reply,
        resume::{Breaches, Resumption},
    },
};
