//! A scenario file.

use std::path::{Component, Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillrun_grammar::{Graph, nearest};

use super::{ScenarioError, expect::Expect, stand_in::StandIn, turn::Turn};
use crate::{
    base::file::{CONFIG_MIB, read_text},
    config::{Host, Mode},
    record::{RunStatus, SkillOutline, StepKey},
    system::process::find_program,
};

pub(super) const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a scenario, which starts with `version: 1`"
)]
pub struct Scenario {
    /// Its file's name without the extension.
    #[serde(skip)]
    pub name: String,
    /// The folder that `fixture` counts from.
    #[serde(skip)]
    pub(super) dir: PathBuf,

    pub(super) version: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// The programs without which it is skipped.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) needs: Vec<String>,

    #[serde(skip_serializing_if = "is_default")]
    pub(super) arguments: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) inputs: IndexMap<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) env: IndexMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) allow: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) deny: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) permission_mode: Option<Mode>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) max_turns: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) single_step: bool,

    #[serde(skip_serializing_if = "is_default")]
    pub(super) fixture: Option<PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) files: IndexMap<Inside, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) git: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) setup: String,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(super) commands: IndexMap<String, Series<StandIn>>,

    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(super) model: IndexMap<String, Vec<Turn>>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(super) subagents: IndexMap<String, Vec<Turn>>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(super) judges: IndexMap<String, Series<bool>>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(super) approvals: IndexMap<String, Series<Approval>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) answers: IndexMap<String, Value>,

    pub(super) expect: Expect,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What a person says to one approval.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub(super) enum Approval {
    Given(bool),
    Rejected { reject: String },
}

/// One value, or several that are used in turn. The last one repeats.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "expected one entry or a list: true or false for a judge or an approval, {reject: REASON} for an approval, and for a command \
                 a script or {stdout, stderr, exit}, with quotes around text that looks like a number"
)]
pub(super) enum Series<T> {
    Many(Vec<T>),
    One(T),
}

impl<T> Series<T> {
    pub fn items(&self) -> &[T] {
        match self {
            Self::One(item) => std::slice::from_ref(item),
            Self::Many(items) => items,
        }
    }

    pub fn push(&mut self, item: T) {
        *self = match std::mem::replace(self, Self::Many(Vec::new())) {
            Self::One(first) => Self::Many(vec![first, item]),
            Self::Many(items) if items.is_empty() => Self::One(item),
            Self::Many(items) => Self::Many(items.into_iter().chain([item]).collect()),
        };
    }
}

impl<T> Default for Series<T> {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

/// A relative path that stays inside the scratch workspace.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Inside(pub String);

impl TryFrom<String> for Inside {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let stays = Path::new(&path)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if stays && Path::new(&path).file_name().is_some() {
            Ok(Self(path))
        } else {
            Err(format!("`{path}` is not a file inside the workspace"))
        }
    }
}

impl Scenario {
    /// Reads the file, and checks the names in it against the skill.
    pub fn load(path: &Path, graph: &Graph) -> Result<Self, ScenarioError> {
        let invalid =
            |cause: String| ScenarioError::Invalid(format!("{}: {cause}", path.display()));
        let text = read_text(path, CONFIG_MIB)?;
        let text = text.trim_start_matches('\u{feff}');

        // A newer format may have new keys, so its version is the first thing to report.
        #[derive(Deserialize)]
        #[serde(expecting = "a scenario, which starts with `version: 1`")]
        struct Header {
            version: Option<u32>,
        }
        match serde_yaml::from_str::<Header>(text)
            .map_err(|cause| invalid(cause.to_string()))?
            .version
        {
            Some(VERSION) => {}
            Some(other) => {
                return Err(invalid(format!(
                    "this skillrun reads `version: {VERSION}`, not {other}"
                )));
            }
            None => return Err(invalid(format!("start the file with `version: {VERSION}`"))),
        }
        // YAML's own tree refuses a repeated key, where a map would drop one.
        serde_yaml::from_str::<serde_yaml::Value>(text)
            .map_err(|cause| invalid(cause.to_string()))?;
        let scenario: Self =
            serde_yaml::from_str(text).map_err(|cause| invalid(cause.to_string()))?;
        scenario.check(&SkillOutline::of(graph)).map_err(invalid)?;
        Ok(Self {
            name: Self::name_of(path),
            dir: path.with_file_name(""),
            ..scenario
        })
    }

    pub fn name_of(path: &Path) -> String {
        path.file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// A program that it needs and this machine lacks.
    pub fn lacks(&self, host: &Host) -> Option<&str> {
        self.needs
            .iter()
            .map(String::as_str)
            .find(|program| find_program(program, host.var("PATH")).is_none())
    }

    pub fn expects_pass(&self) -> bool {
        self.expect.status() == RunStatus::Passed
    }

    fn check(&self, skill: &SkillOutline) -> Result<(), String> {
        let sections: [(_, Vec<_>); 5] = [
            ("model", self.model.keys().collect()),
            ("judges", self.judges.keys().collect()),
            ("approvals", self.approvals.keys().collect()),
            ("expect.steps", self.expect.steps.keys().collect()),
            ("expect.path", self.expect.path.iter().flatten().collect()),
        ];
        for (section, keys) in sections {
            if let Some(key) = keys
                .into_iter()
                .find(|key| skill.step(&StepKey::from(key.as_str())).is_none())
            {
                let ids = || skill.steps.iter().map(|step| step.id.as_str());
                return Err(match nearest(key, ids()) {
                    Some(near) => {
                        format!("{section}: the skill has no step `{key}`; did you mean `{near}`?")
                    }
                    None => format!(
                        "{section}: the skill has no step `{key}`; it has {}",
                        Vec::from_iter(ids()).join(", ")
                    ),
                });
            }
        }
        for (key, turns) in self.model.iter().chain(&self.subagents) {
            for (index, turn) in turns.iter().enumerate() {
                turn.check()
                    .map_err(|cause| format!("turn {} of `{key}` {cause}", index + 1))?;
            }
        }
        if let Some(name) = self
            .env
            .keys()
            .find(|name| name.is_empty() || name.contains(['=', '\0']))
        {
            return Err(format!("env: `{name}` can't be the name of a variable"));
        }
        super::stand_in::check(
            &self.commands,
            self.expect.called.iter().chain(&self.expect.not_called),
        )
    }
}
