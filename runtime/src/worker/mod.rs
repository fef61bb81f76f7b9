//! Those who do a step, and what they do it with: tools, hooks, MCP servers and the gate.

pub(crate) mod acp;
pub(crate) mod agent;
pub mod hooks;
pub mod mcp;
pub mod person;
pub(crate) mod run;
pub mod tools;
