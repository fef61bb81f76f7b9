//! Running a graph: the order of the steps, their checks, and what happens when one fails.
//!
//! A [`Runner`] plans, starts and resumes runs. Inside one, a `Frame` is a skill and a `Site` is a step of it.
//! Each part of a step first asks the state whether it is already done, so a fresh run and a resumed one are
//! the same code.

mod attempt;
mod checks;
mod commands;
mod error;
mod eval;
mod frame;
mod gates;
mod inputs;
mod launch;
mod lifecycle;
mod model_checks;
mod model_work;
mod pick;
mod plan;
mod prompt;
mod protect;
mod reply;
mod resume;
mod rewind;
mod runner;
mod schedule;
mod site;
mod sources;
mod step;
mod survey;
mod transfer;
mod unchecked;
mod undo;

pub use self::{
    error::StartError,
    plan::{Plan, Request},
    reply::Reply,
    resume::{Breaches, Resumption},
    runner::{Interrupt, Runner},
    schedule::{Next, Schedule},
    survey::may_use_model,
};
