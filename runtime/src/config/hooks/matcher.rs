//! Which tools, agents or steps a hook is for.

#[derive(Debug, Clone)]
pub(crate) enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(Box<fancy_regex::Regex>),
}

impl Matcher {
    pub fn parse(text: Option<&str>) -> Result<Self, String> {
        let text = text.unwrap_or_default().trim();
        if matches!(text, "" | "*" | ".*") {
            return Ok(Self::All);
        }
        if text
            .chars()
            .all(|c| c.is_alphanumeric() || "_- ,|".contains(c))
        {
            return Ok(Self::Names(
                text.split([',', '|'])
                    .map(|name| name.trim().to_owned())
                    .collect(),
            ));
        }
        fancy_regex::Regex::new(text)
            .map(|pattern| Self::Pattern(Box::new(pattern)))
            .map_err(|cause| format!("the matcher `{text}` is not a regular expression: {cause}"))
    }

    pub fn matches(&self, subject: &str) -> bool {
        match self {
            Self::All => true,
            // `Task` is the older name of the `Agent` tool.
            Self::Names(names) => names
                .iter()
                .any(|name| name == subject || (name == "Task" && subject == "Agent")),
            // A pattern that gives up must not let a call past its guard.
            Self::Pattern(pattern) => pattern.is_match(subject).unwrap_or(true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_names_are_exact_and_anything_else_is_a_pattern() {
        for (matcher, subject, expected) in [
            ("", "Bash", true),
            ("*", "Bash", true),
            ("Edit|Write", "Write", true),
            ("Edit, Write", "Write", true),
            ("Edit|Write", "TodoWrite", false),
            ("Task", "Agent", true),
            ("bash", "Bash", false),
            ("mcp__db", "mcp__db__query", false),
            ("mcp__db__.*", "mcp__db__query", true),
            ("Edit.*", "NotebookEdit", true),
            ("^(?!Read)", "Read", false),
            ("^(?!Read)", "Write", true),
        ] {
            assert_eq!(
                Matcher::parse(Some(matcher)).unwrap().matches(subject),
                expected,
                "{matcher} {subject}"
            );
        }
    }
}
