//! Whether a run has a use for an MCP server, which decides when the server starts.

use serde_json::json;

use super::{Decision, Rights, rule::Rule};
use crate::policy::Access;

/// How much use the rules leave for an MCP server, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServerUse {
    None,
    /// A call would need a person's consent.
    IfAsked,
    /// The settings or the permission mode would allow a call.
    Possible,
    /// The skill, its step or `--allow` names the server.
    Named,
}

impl Rights {
    pub fn server_use(&self, server: &str) -> ServerUse {
        let any_tool = format!("mcp__{server}__*");
        let prefix = any_tool.trim_end_matches('*');
        let mentions = |rule: &Rule| {
            if rule.tool.starts_with(prefix) {
                self.offers(&rule.tool)
            } else {
                rule.is_server() && rule.names(&any_tool) && self.offers(&any_tool)
            }
        };
        let mut own = self.listed_rules().chain(&self.run.flags.rules);
        if own.any(mentions) {
            return ServerUse::Named;
        }
        match self.decide(&any_tool, &json!({}), &Access::Opaque) {
            _ if self.grants().any(mentions) => ServerUse::Possible,
            Decision::Allow | Decision::Classify(_) => ServerUse::Possible,
            Decision::Ask(_) => ServerUse::IfAsked,
            Decision::Deny(_) => ServerUse::None,
        }
    }
}
