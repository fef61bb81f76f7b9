//! Running a graph: the order of the steps, their checks, and what happens when one fails.
//!
//! A [`Runner`] plans, starts and resumes runs. Inside one, a `Frame` is a skill and a `Site` is a step of it.
//! Each part of a step first asks the state whether it is already done, so a fresh run and a resumed one are
//! the same code.

mod error;
mod eval;
mod frame;
mod lifecycle;
mod runner;
mod schedule;
mod site;
mod start;
mod step;
mod stored;

pub use self::{
    error::StartError,
    runner::{Interrupt, Runner},
    start::{
        plan::{Plan, Request},
        survey::may_use_model,
    },
    stored::{
        reply::Reply,
        resume::{Breaches, Resumption},
    },
};
