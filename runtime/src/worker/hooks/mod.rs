//! Hooks: commands, requests, prompts and checks that run at fixed points of a run and can block it.
//!
//! A [`HookSet`] says which hooks are in force, and [`Hooks::fire`] runs those that match an event.
//! A hook that could have blocked and fails to answer blocks.

mod answer;
mod background;
mod command;
mod event;
mod feedback;
mod hook;
mod http;
mod run;
mod runner;
mod services;
mod set;
mod verdict;

pub(crate) use command::fill_variable;
pub use event::{HookEvent, ToolUse};
pub use hook::HookCheck;
pub use runner::{Hooks, Session};

pub use set::HookSet;
pub use verdict::{Blocked, Permission, Verdict};
