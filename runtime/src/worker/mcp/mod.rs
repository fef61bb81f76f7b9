//! Tools from MCP servers, over stdio and streamable HTTP.

mod connection;
mod servers;
mod tool;

pub use servers::{McpError, McpServers};
pub use tool::tool_name;
