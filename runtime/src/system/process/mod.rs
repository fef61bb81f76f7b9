//! The one module that starts processes: each in its own group, with a deadline, bounded output and
//! secrets masked.

mod add_mask;
mod bash;
mod capture;
pub(super) mod conceal;
mod environment;
mod git;
mod group;
mod hints;
mod job;
mod leftovers;
#[cfg(target_os = "linux")]
mod lifeline;
mod lineage;
mod processes;
mod running;
mod server;
mod tail;
#[cfg(test)]
mod tests;

pub(crate) use capture::create_in as create_spill_file;
pub use capture::{KEPT_BYTES, LONG_BYTES};
pub use conceal::conceal_environment;
pub use environment::find_program;
pub use git::git;
pub use job::{Exit, Finished, Job, Program, Streams};
pub use lineage::{Process, ProcessId};
pub use processes::{Processes, SHELL_NAME};
pub use running::{Progress, Running};
pub use server::{Server, ServerHandle};
pub use tail::{OnStart, Tail};
