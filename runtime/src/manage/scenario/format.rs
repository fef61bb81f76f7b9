//! A scenario file.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_yaml::Value as Yaml;
use skillrun_grammar::{Graph, nearest};

use super::{ScenarioError, expect::Expect, stand_in::StandIn, turn::Turn};
use crate::{
    base::{
        file::{CONFIG_MIB, read_text},
        path::relative,
    },
    config::{Host, Mode},
    record::{RunStatus, SkillOutline},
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
    pub description: String,
    /// The programs without which it is skipped.
    pub(super) needs: Vec<String>,

    pub(super) arguments: Vec<String>,
    pub(super) inputs: IndexMap<String, Value>,
    pub(super) env: IndexMap<String, String>,
    pub(super) allow: Vec<String>,
    pub(super) deny: Vec<String>,
    pub(super) permission_mode: Option<Mode>,
    pub(super) max_turns: Option<u64>,
    pub(super) single_step: bool,

    pub(super) fixture: Option<PathBuf>,
    pub(super) files: IndexMap<Inside, String>,
    pub(super) git: bool,
    pub(super) setup: String,
    pub(super) commands: IndexMap<String, Series<StandIn>>,

    pub(super) model: IndexMap<String, Vec<Turn>>,
    pub(super) subagents: IndexMap<String, Vec<Turn>>,
    pub(super) judges: IndexMap<String, Series<bool>>,
    pub(super) approvals: IndexMap<String, Series<Approval>>,
    pub(super) answers: IndexMap<String, Value>,

    pub(super) expect: Expect,
}

/// Removes the keys that are at `T`'s defaults.
fn drop_defaults<T: Default + Serialize>(yaml: &mut Yaml) -> serde_yaml::Result<()> {
    let defaults = serde_yaml::to_value(T::default())?;
    if let Some(fields) = yaml.as_mapping_mut() {
        fields.retain(|key, value| *value != defaults[key]);
    }
    Ok(())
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
        if relative(&path).is_some_and(|it| it.file_name().is_some()) {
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
        let malformed = |cause: serde_yaml::Error| invalid(cause.to_string());
        let header: Header = serde_yaml::from_str(text).map_err(malformed)?;
        if header.version != Some(VERSION) {
            return Err(invalid(match header.version {
                Some(other) => format!("this skillrun reads `version: {VERSION}`, not {other}"),
                None => format!("start the file with `version: {VERSION}`"),
            }));
        }
        // YAML's own tree refuses a repeated key, where a map would drop one.
        serde_yaml::from_str::<Yaml>(text).map_err(malformed)?;
        let scenario: Self = serde_yaml::from_str(text).map_err(malformed)?;
        scenario.check(&SkillOutline::of(graph)).map_err(invalid)?;
        Ok(Self {
            name: Self::name_of(path),
            dir: path.with_file_name(""),
            ..scenario
        })
    }

    /// The text of its file, without the keys that are at their defaults.
    pub(super) fn to_yaml(&self) -> serde_yaml::Result<String> {
        let mut yaml = serde_yaml::to_value(self)?;
        drop_defaults::<Expect>(&mut yaml["expect"])?;
        for section in ["model", "subagents"] {
            let lists = yaml[section].as_mapping_mut().into_iter().flatten();
            for turn in lists.filter_map(|(_, it)| it.as_sequence_mut()).flatten() {
                drop_defaults::<Turn>(turn)?;
            }
        }
        drop_defaults::<Self>(&mut yaml)?;
        serde_yaml::to_string(&yaml)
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
            let is_unknown = |key: &&String| skill.step(&key.as_str().into()).is_none();
            if let Some(key) = keys.into_iter().find(is_unknown) {
                let ids: Vec<_> = skill.steps.iter().map(|step| step.id.as_str()).collect();
                let hint = match nearest(key, &ids) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("it has {}", ids.join(", ")),
                };
                return Err(format!("{section}: the skill has no step `{key}`; {hint}"));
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
        let watched = self.expect.called.iter().chain(&self.expect.not_called);
        super::stand_in::check(&self.commands, watched)
    }
}
