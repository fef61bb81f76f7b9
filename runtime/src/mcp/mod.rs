//! Tools from MCP servers, over stdio and streamable HTTP.

mod config;
mod connection;
mod servers;
mod tool;

pub use servers::{McpError, McpServers};
