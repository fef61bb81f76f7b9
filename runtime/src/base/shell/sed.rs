//! The sed scripts that only print, delete or substitute. Others can write files and run commands.

use super::{Simple, Word};

/// An `s` command, with its escapes as written.
pub struct Substitution<'a> {
    pub pattern: &'a str,
    pub replacement: &'a str,
}

impl Simple {
    /// Whether its scripts are plain, and it has no option but these.
    pub fn is_plain_sed(&self, options: &[&str]) -> bool {
        let plain = |word: &Word| {
            word.is_known() && (!word.is_option() || options.contains(&word.text.as_str()))
        };
        self.arguments().iter().all(plain) && self.sed_substitutions().is_some()
    }

    /// `None` unless it is sed, and every script is plain.
    pub fn sed_substitutions(&self) -> Option<Vec<Substitution<'_>>> {
        (self.program()? == "sed").then_some(())?;
        let arguments = self.arguments();
        // BSD's sed takes the first operand for a script even if `-e` follows.
        let first = arguments
            .iter()
            .position(|word| !word.is_option() && !word.text.is_empty())?;
        let mut found = Vec::new();
        for (at, word) in arguments.iter().enumerate() {
            if at == first || at > 0 && matches!(arguments[at - 1].text.as_str(), "-e" | "-ne") {
                found.extend(substitutions(&word.text)?);
            }
        }
        Some(found)
    }
}

fn substitutions(mut script: &str) -> Option<Vec<Substitution<'_>>> {
    let mut found = Vec::new();
    loop {
        script = script.trim_start_matches(|c| matches!(c, '0'..='9' | ',' | '$' | ' '));
        if let Some(address) = script.strip_prefix('/') {
            script = delimited(address, '/', true)?.1;
            continue;
        }
        let command = script.trim_start_matches('!');
        let rest = match command.strip_prefix('s') {
            Some(rest) => {
                let mark = rest.chars().next().filter(|mark| "/|#,@".contains(*mark))?;
                let (pattern, rest) = delimited(&rest[1..], mark, true)?;
                let (replacement, flags) = delimited(rest, mark, false)?;
                found.push(Substitution {
                    pattern,
                    replacement,
                });
                flags.trim_start_matches(|c| matches!(c, 'g' | 'p' | 'I' | '0'..='9'))
            }
            None => command.strip_prefix(['p', 'd', 'q'])?,
        };
        if rest.trim().is_empty() {
            return Some(found);
        }
        script = rest.trim_start().strip_prefix(';')?.trim_start();
    }
}

/// The text before the closing `mark`, and that after it.
fn delimited(text: &str, mark: char, is_regex: bool) -> Option<(&str, &str)> {
    let mut rest = text;
    loop {
        let mut chars = rest.chars();
        match chars.next().filter(|c| *c != '\n')? {
            c if c == mark => return Some((&text[..text.len() - rest.len()], chars.as_str())),
            '\\' => drop(chars.next().filter(|c| *c != '\n')?),
            '[' if is_regex => {
                let after = after_brackets(chars.as_str())?;
                // Versions of sed differ on whether a mark in brackets closes.
                (!rest[..rest.len() - after.len()].contains([mark, '\n'])).then_some(())?;
                chars = after.chars();
            }
            _ => {}
        }
        rest = chars.as_str();
    }
}

/// What follows a bracket expression, given the text after its `[`.
fn after_brackets(text: &str) -> Option<&str> {
    let text = text.strip_prefix('^').unwrap_or(text);
    let mut rest = text.strip_prefix(']').unwrap_or(text);
    loop {
        rest = &rest[rest.find(['[', ']'])?..];
        rest = match rest.get(..2) {
            Some("[." | "[=") => return None,
            Some("[:") => rest[2..]
                .trim_start_matches(char::is_alphabetic)
                .strip_prefix(":]")?,
            _ if rest.starts_with(']') => return Some(&rest[1..]),
            _ => &rest[1..],
        };
    }
}
