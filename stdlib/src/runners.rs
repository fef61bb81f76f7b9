//! The scripts that have test runners report their tests by name.

/// Stands first on `PATH` for cargo, go, node and Python's programs.
pub const SHIM: &str = include_str!("../runners/shim.sh");
/// For pytest and unittest.
pub const PYTHON_HOOK: &str = include_str!("../runners/sitecustomize.py");
/// For jest, vitest and node:test.
pub const NODE_HOOK: &str = include_str!("../runners/hook.cjs");
pub const NODE_REPORTER: &str = include_str!("../runners/reporter.mjs");
