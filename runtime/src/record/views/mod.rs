//! What a run's state says, as text and data. Nothing here prints or touches a file.

mod answer;
mod chronicle;
mod effects;
mod handoff;
mod history;
pub mod insight;
pub mod markdown;
mod outcome;
mod result;
mod resume;
mod spending;
mod summary;
mod test_report;

pub(crate) use self::chronicle::Chronicle;
pub use self::{
    answer::answer,
    handoff::handoff,
    history::{Effect, EffectKind},
    outcome::{
        Fault, Place, RefusedCall, headline, rows_with_exit, standing_refusals, tally, title,
        verdict,
    },
    result::RunResult,
    resume::{ResumeCommand, resume_command, resumptions},
    spending::spending,
    summary::{request_title, summary},
};
