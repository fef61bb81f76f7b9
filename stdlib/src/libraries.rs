//! The `def` libraries that every skill can call.

/// Each library's namespace and text.
pub const ALL: &[(&str, &str)] = &[
    ("file", include_str!("../lib/file.skill")),
    ("git", include_str!("../lib/git.skill")),
    ("http", include_str!("../lib/http.skill")),
    ("project", include_str!("../lib/project.skill")),
];
