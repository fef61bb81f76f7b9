//! The record of a run: events, the journal that keeps them, and the state that they add up to.

pub mod bundle;
mod delivery;
mod event;
pub mod exit;
mod failure;
mod fold;
mod hook_run;
mod journal;
mod key;
mod ledger;
mod masking;
mod options;
mod outline;
mod recorder;
mod restorable;
mod state;
mod store;
mod transcript;
pub mod views;

pub use delivery::{Delivery, DeliveryFailure, Destination};
pub use event::*;
pub use failure::{Failure, FailureKind};
pub use hook_run::{HookOutcome, HookRun};
pub use journal::{FORMAT_VERSION, Journal, JournalError};
pub use key::StepKey;
pub use ledger::{Claim, Ledger, Lifetime, Meaning, Standing};
pub use options::RunOptions;
pub use outline::{SkillOutline, StepOutline};
pub use recorder::{Observer, Recorder};
pub use restorable::Restorable;
pub use state::*;
pub use store::{Store, StoreError};
pub use transcript::Transcript;
