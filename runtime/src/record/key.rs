//! Names for the steps of a run.

use std::{borrow::Borrow, fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillrun_grammar::EXIT_ID;

/// `build`, the item `lint[2]` (counted from 1), or `release/tag` for a step of a called skill.
#[derive(
    Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct StepKey(Arc<str>);

impl StepKey {
    /// The step `id` of the skill that `caller` uses, or of the run's own skill.
    pub fn new(caller: Option<&StepKey>, id: &str) -> Self {
        match caller {
            Some(caller) => Self(format!("{caller}/{id}").into()),
            None => Self(id.into()),
        }
    }

    /// The item at this position of a `for` list.
    pub fn item(&self, position: usize) -> Self {
        Self(format!("{self}[{}]", position + 1).into())
    }

    /// The position in its `for` list, if this is an item.
    pub fn position(&self) -> Option<usize> {
        let (_, number) = self.0.strip_suffix(']')?.rsplit_once('[')?;
        number.parse::<usize>().ok()?.checked_sub(1)
    }

    /// The item of the `for` step `whole` that this is, or is inside.
    pub(crate) fn item_of(&self, whole: &StepKey) -> Option<Self> {
        let rest = self.0.strip_prefix(whole.as_str())?.strip_prefix('[')?;
        let (number, _) = rest.split_once(']')?;
        Some(Self(format!("{whole}[{number}]").into()))
    }

    /// This key, which is within `from`, at the same place within `to`.
    pub(super) fn moved(&self, from: &StepKey, to: &StepKey) -> Self {
        Self(self.0.replacen(from.as_str(), to.as_str(), 1).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The `for` step of an item, or the `use` step of a called step.
    pub fn parent(&self) -> Option<Self> {
        self.0
            .rfind(['/', '['])
            .map(|end| Self(self.0[..end].into()))
    }

    /// This key, then each that it is inside, outwards.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    /// The `use` step that runs this step's skill.
    pub fn caller(&self) -> Option<Self> {
        self.0.rsplit_once('/').map(|(caller, _)| caller.into())
    }

    /// Whether this is `other`, or one of its items or called steps at any depth.
    pub fn is_within(&self, other: &StepKey) -> bool {
        self.0
            .strip_prefix(other.as_str())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '[']))
    }

    /// The step ids from the outermost in, without item numbers.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.0
            .split('/')
            .map(|part| part.split_once('[').map_or(part, |(id, _)| id))
    }

    /// The id as the step's own skill writes it: `release/push[2]` is `push`.
    pub fn id(&self) -> &str {
        self.ids().last().unwrap_or_default()
    }

    /// `release[1]/push[2]` is `release/push`.
    pub fn without_items(&self) -> String {
        self.ids().collect::<Vec<_>>().join("/")
    }

    pub fn is_exit(&self) -> bool {
        self.id() == EXIT_ID
    }
}

impl From<&str> for StepKey {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl Borrow<str> for StepKey {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for StepKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
