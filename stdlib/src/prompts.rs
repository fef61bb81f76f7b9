//! What the runner says to models.

/// For the model that does the steps.
pub const SYSTEM: &str = include_str!("../prompts/system.md");
/// In its place, for an item of a step with `tools none`.
pub const ITEM: &str = include_str!("../prompts/item.md");
pub const JUDGE: &str = include_str!("../prompts/judge.md");
/// For `prompt` and `agent` hooks.
pub const HOOK: &str = include_str!("../prompts/hook.md");
/// For the `auto` permission mode.
pub const CLASSIFY: &str = include_str!("../prompts/classify.md");
pub const SUMMARISE: &str = include_str!("../prompts/summarise.md");
/// Follows a subagent's own prompt.
pub const SUBAGENT: &str = include_str!("../prompts/subagent.md");
/// For `run --pick`.
pub const PICK: &str = include_str!("../prompts/pick.md");
/// Comes before a skill's first step in a host's conversation.
pub const HOST: &str = include_str!("../prompts/host.md");
/// For a child of the host that stands in for a model.
pub const HOST_CHILD: &str = include_str!("../prompts/host-child.md");

/// For a model that answers a side question about a run.
pub const ASK: &str = include_str!("../prompts/ask.md");
