//! The wildcard matcher behind rules, allow-lists and stand-ins.

/// A pattern in which `*` stands for any text.
#[derive(Debug, Clone, PartialEq)]
pub struct Wildcard {
    /// The text around the stars. Never empty.
    parts: Vec<String>,
}

impl Wildcard {
    /// A backslash makes `*`, `(`, `)` or another backslash literal.
    pub fn new(pattern: &str) -> Self {
        let mut parts = Vec::new();
        let mut part = String::new();
        let mut chars = pattern.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '*' => parts.push(std::mem::take(&mut part)),
                '\\' => part.push(
                    chars
                        .next_if(|next| matches!(next, '*' | '(' | ')' | '\\'))
                        .unwrap_or('\\'),
                ),
                c => part.push(c),
            }
        }
        parts.push(part);
        Self { parts }
    }

    /// The pattern that matches this text alone.
    pub fn escape(text: &str) -> String {
        text.replace('\\', r"\\")
            .replace('*', r"\*")
            .replace('(', r"\(")
            .replace(')', r"\)")
    }

    pub fn is_exact(&self) -> bool {
        self.parts.len() == 1
    }

    /// The text before the first star.
    pub fn stem(&self) -> &str {
        &self.parts[0]
    }

    pub fn matches(&self, text: &str) -> bool {
        let Some(mut rest) = text.strip_prefix(self.stem()) else {
            return false;
        };
        let Some((last, middle)) = self.parts[1..].split_last() else {
            return rest.is_empty();
        };
        for part in middle {
            let Some(at) = rest.find(part.as_str()) else {
                return false;
            };
            rest = &rest[at + part.len()..];
        }
        rest.ends_with(last.as_str())
    }

    /// Whether it matches every text that `narrow` matches.
    pub fn covers(&self, narrow: &Self) -> bool {
        // No pattern spells out a zero byte, so only a star can match one.
        self.matches_words(&narrow.parts.join("\0"))
    }

    /// For a pattern such as `git push *`, the words before the star.
    pub fn open_stem(&self) -> Option<&str> {
        match &self.parts[..] {
            [stem, last] if last.is_empty() => stem.strip_suffix(' '),
            _ => None,
        }
    }

    /// As `matches`, but `ls *` takes a bare `ls` too.
    pub fn matches_words(&self, text: &str) -> bool {
        self.matches(text) || self.open_stem() == Some(text)
    }
}
