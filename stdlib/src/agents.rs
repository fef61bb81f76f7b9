//! The built-in subagents, in the format of `.claude/agents/*.md`.

/// Each agent's name and text.
pub const ALL: [(&str, &str); 4] = [
    (
        "general-purpose",
        include_str!("../agents/general-purpose.md"),
    ),
    ("Explore", include_str!("../agents/Explore.md")),
    ("Plan", include_str!("../agents/Plan.md")),
    ("reviewer", include_str!("../agents/reviewer.md")),
];
