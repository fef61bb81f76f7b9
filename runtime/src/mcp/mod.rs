//! Tools from MCP servers, over stdio and streamable HTTP.

mod config;
mod connection;
mod servers;
mod tool;

pub(crate) use config::faults_in;
pub use servers::{McpError, McpServers};
pub use tool::tool_name;
