//! Who made a decision, and why.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Decision, StepKey};
use crate::config::Host;

/// The variables that name a CI system's actor, and then the login.
const ACTOR_VARIABLES: [&str; 6] = [
    "GITHUB_TRIGGERING_ACTOR",
    "GITHUB_ACTOR",
    "GITLAB_USER_LOGIN",
    "SUDO_USER",
    "USER",
    "LOGNAME",
];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Signature {
    /// The login or CI actor that skillrun ran as.
    pub actor: String,
    /// The name given with `--by`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The text given with `--reason`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What a person decided at a step.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SignedDecision {
    pub step: StepKey,
    /// The question.
    pub prompt: String,
    #[serde(flatten)]
    pub decision: Decision,
    #[serde(flatten)]
    pub signature: Signature,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

impl Signature {
    /// That of whoever runs skillrun.
    pub fn of(host: &Host) -> Self {
        let mut names = ACTOR_VARIABLES.iter().filter_map(|name| host.var(name));
        let user_id = || format!("uid {}", rustix::process::getuid().as_raw());
        Self {
            actor: names
                .find(|name| !name.is_empty())
                .map_or_else(user_id, str::to_owned),
            ..Self::default()
        }
    }

    /// As in ` by ana (as deploy)`. Empty in version 1 journals, which name nobody.
    pub fn byline(&self) -> String {
        match (&self.by, self.actor.as_str()) {
            (Some(name), actor) => format!(" by {name} (as {actor})"),
            (None, "") => String::new(),
            (None, actor) => format!(" by {actor}"),
        }
    }
}

impl Decision {
    /// As in `Approved by ana (as deploy): the backup is there`.
    pub fn describe(&self, signature: &Signature) -> String {
        let what = match self {
            Self::Approved => "Approved".to_owned(),
            Self::Rejected => "Rejected".to_owned(),
            Self::Answered { value } => format!("Answered {value}"),
            Self::Redo => "Told to run again".to_owned(),
            Self::AssumedDone => "Taken as done".to_owned(),
        };
        let why = signature.reason.iter().map(|reason| format!(": {reason}"));
        what + &signature.byline() + &why.collect::<String>()
    }
}
