//! The answer to "may this call be made?"

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The policy's answer to a tool call.
#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    Allow,
    Deny(Refusal),
    /// A person or a PermissionRequest hook may allow it. Otherwise it is refused with this.
    Ask(Refusal),
    /// In auto mode, a separate model decides.
    Classify(Refusal),
}

/// Why a call was not allowed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    /// Which rule or guard refused, and where it is written.
    pub rule: String,
    pub reason: String,
    /// The value for `--allow` that would permit the call. It may hold several rules.
    pub allow: Option<String>,
}

/// How the `rule` of a refusal starts if nothing objects to the call, but nothing grants it either.
pub(super) const BY_MODE: &str = "the permission mode";

impl Refusal {
    /// One that no `--allow` lifts.
    pub(crate) fn new(rule: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            rule: rule.into(),
            reason: reason.into(),
            allow: None,
        }
    }

    /// For the refusal of a [`Decision::Ask`]: whether any grant would have allowed the call.
    pub fn is_for_want_of_a_grant(&self) -> bool {
        self.rule.starts_with(BY_MODE)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = self.reason.trim_end_matches('.');
        write!(f, "Refused by {}: {reason}.", self.rule)?;
        if let Some(rule) = &self.allow {
            let rule = rule.replace('\'', r"'\''");
            write!(f, " The user can permit it with --allow '{rule}'")?;
        }
        Ok(())
    }
}
