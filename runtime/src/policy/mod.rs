//! Decides whether a tool call may be made. It starts no process and changes nothing.
//!
//! A call is taken apart into what it needs (`need`), which the lists and the mode must grant. Apart from
//! that, deny rules, guards and protection can object to it (`objections`). The gravest objection is the answer.

mod command_pattern;
mod decide;
mod guards;
mod lint;
mod mode;
mod need;
mod objections;
mod paths;
mod refusal;
mod reserved;
mod rights;
mod rule;
mod servers;
mod shell;
pub(crate) mod tasks;
#[cfg(test)]
mod tests;
mod wildcard;

pub use guards::GuardsConfig;
pub use lint::{DeadRule, dead_rules};
pub use mode::{Mode, UnknownMode};
pub use refusal::{Decision, Refusal};
pub use rights::{PolicyOptions, Restriction, Rights};
pub use rule::{Rule, RuleError};
pub use servers::ServerUse;
pub(crate) use shell::{Clarity, Code, Script, Simple, Word, is_among};
pub use shell::{only_reads, simple_commands};
