//! Hooks: commands, requests, prompts and checks that run at fixed points of a run and can block it.

mod run;

pub use run::{HookOutcome, HookRun};
