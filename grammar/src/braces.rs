//! What `{{` means, in prose, strings and commands alike.

pub(crate) enum Braces {
    /// `\{{`: the braces without the backslash.
    Escaped,
    /// `${{ … }}` and `{{ .x }}` belong to other template languages.
    Foreign,
    Ours,
}

/// `after` starts right after the two braces.
pub(crate) fn classify(before: &str, after: &str) -> Braces {
    let inside = after
        .strip_prefix("- ")
        .unwrap_or(after)
        .trim_start_matches(' ');
    if before.ends_with('\\') {
        Braces::Escaped
    } else if before.ends_with('$')
        || inside.starts_with('.') && !inside.starts_with("../") && !inside.starts_with("./")
    {
        Braces::Foreign
    } else {
        Braces::Ours
    }
}
