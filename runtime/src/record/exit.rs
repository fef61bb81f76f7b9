//! The exit codes, which are a public contract.

pub const PASSED: u8 = 0;
pub const FAILED: u8 = 1;
/// Wrong usage or bad input: nothing ran.
pub const USAGE: u8 = 2;
pub const PAUSED: u8 = 3;
pub const BUDGET: u8 = 4;
/// The model service or an MCP server failed.
pub const SERVICE: u8 = 5;
/// An undo did not go through, so the world is in neither the old state nor the new.
pub const UNDO: u8 = 6;

/// As a shell reports death by this signal.
pub fn of_signal(signal: i32) -> u8 {
    u8::try_from(signal.saturating_add(128)).unwrap_or(FAILED)
}
