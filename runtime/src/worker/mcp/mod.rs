//! Tools from MCP servers, over stdio and streamable HTTP.

mod connection;
mod fault;
mod login;
mod opening;
mod schema;
mod servers;
mod tokens;
mod tool;

pub use login::PendingLogin;
pub use servers::{McpError, McpServers};
pub use tool::tool_name;
