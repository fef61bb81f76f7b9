//! What happens to a call that no rule decides.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Mode {
    /// Reading is free; anything else asks.
    #[default]
    Default,
    /// Edits and simple file commands in the working folders are free too.
    AcceptEdits,
    /// Nothing but reading, whatever the rules grant.
    Plan,
    /// A separate model decides what would ask.
    Auto,
    /// What would ask is refused.
    DontAsk,
    /// What would ask is allowed, unless an ask rule names it.
    BypassPermissions,
}

impl Mode {
    pub const ALL: [Self; 6] = [
        Self::Default,
        Self::AcceptEdits,
        Self::Plan,
        Self::Auto,
        Self::DontAsk,
        Self::BypassPermissions,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::AcceptEdits => "acceptEdits",
            Self::Plan => "plan",
            Self::Auto => "auto",
            Self::DontAsk => "dontAsk",
            Self::BypassPermissions => "bypassPermissions",
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a permission mode; use one of {modes}", modes = Mode::ALL.map(Mode::name).join(", "))]
pub struct UnknownMode(String);

impl FromStr for Mode {
    type Err = UnknownMode;

    fn from_str(text: &str) -> Result<Self, UnknownMode> {
        let name = if text == "manual" {
            "default".into()
        } else {
            text.replace(['-', '_'], "")
        };
        let mode = Self::ALL
            .into_iter()
            .find(|mode| mode.name().eq_ignore_ascii_case(&name));
        mode.ok_or_else(|| UnknownMode(text.into()))
    }
}

impl TryFrom<String> for Mode {
    type Error = UnknownMode;

    fn try_from(text: String) -> Result<Self, UnknownMode> {
        text.parse()
    }
}

impl From<Mode> for String {
    fn from(mode: Mode) -> Self {
        mode.name().into()
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
