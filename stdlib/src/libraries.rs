//! The `def` libraries that every skill can call.

/// Each library's namespace and text.
pub const ALL: &[(&str, &str)] = &[("git", include_str!("../lib/git.skill"))];
