//! Decides whether a tool call may be made. It starts no process and changes nothing.
//!
//! A call is taken apart into what it needs (`need`), which the lists and the mode must grant. Apart from
//! that, deny rules, guards and protection can object to it (`objections`). The gravest objection is the answer.

mod access;
mod arguments;
mod command_pattern;
mod decide;
mod guards;
mod lint;
mod logins;
mod matchers;
mod need;
mod objections;
mod paths;
mod refusal;
mod reserved;
mod rights;
mod rule;
mod run_rules;
mod script_paths;
mod servers;
#[cfg(test)]
mod tests;
mod touched;

pub use access::Access;
pub(crate) use guards::{SqlGuard, is_secret_file};
pub use lint::{DeadRule, dead_rules};
pub(crate) use matchers::misspelt_tools;
pub use refusal::{Decision, Refusal};
pub use reserved::DeferredCommand;
pub use rights::{Restriction, Rights};
pub use rule::{Rule, RuleError};
pub use run_rules::PolicyOptions;
pub use servers::ServerUse;
