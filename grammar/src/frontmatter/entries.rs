//! Finding the frontmatter, and cutting it into keys without a YAML parser.

use crate::{Code, Diagnostic, Source, Span, syntax::BlockKind};

pub(super) struct Entry {
    pub key: Span,
    /// From after the colon to the next key.
    pub value: Span,
    /// It goes on at the margin, which YAML would take for other keys.
    pub has_unindented_lines: bool,
}

/// The YAML between the `---` lines, which is empty if there are none, and the body.
pub(super) fn locate(source: &Source) -> Result<(Span, Span), Diagnostic> {
    let end = source.text().len();
    let none = (Span::default(), Span::new(0, end));
    let is_rule =
        |line: &str| line.trim_end().len() >= 3 && line.trim_end().bytes().all(|byte| byte == b'-');
    // A licence notice is sometimes put above the frontmatter.
    let after_notice = source
        .text()
        .strip_prefix("<!--")
        .and_then(|text| text.split_once("-->"));
    let start = after_notice.map_or(0, |(_, rest)| end - rest.len());
    let mut lines = source
        .lines(Span::new(start, end))
        .filter(|(_, line)| !line.trim().is_empty())
        .peekable();
    let Some((open, _)) = lines.next().filter(|(_, line)| is_rule(line.trim_start())) else {
        return Ok(none);
    };
    let starts_with_key = lines
        .peek()
        .is_some_and(|(_, line)| key_of(line.trim_start()).is_some());
    if start > 0 && !starts_with_key {
        return Ok(none);
    }
    // A rule further down would otherwise end it, and the steps before that would be lost.
    let opens_block = |line: &str| {
        let info = line.trim_start_matches(['`', '~']);
        line.len() - info.len() >= 3 && BlockKind::named(info.trim()).is_some()
    };
    let mut lines = lines.take_while(|(_, line)| !opens_block(line));
    match lines.find(|(_, line)| is_rule(line) || line.trim_end() == "...") {
        Some((close, _)) => Ok((
            Span::new(open.end + 1, close.start),
            Span::new(end.min(close.end + 1), end),
        )),
        None if starts_with_key => Err(Diagnostic::new(
            Code::BrokenFrontmatter,
            source,
            open,
            "the frontmatter never ends",
        )
        .with_hint("add a `---` line after its last key")),
        None => Ok(none),
    }
}

pub(super) fn split(source: &Source, yaml: Span) -> Result<Vec<Entry>, Diagnostic> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut margin = None;
    // Agents' descriptions hold dialogues such as `user: …` between example tags.
    let mut in_example = false;
    for (span, line) in source.lines(yaml) {
        let text = line.trim_start();
        if text.is_empty() || line.starts_with('#') {
            continue;
        }
        let indent = line.len() - text.len();
        let at_margin = indent <= *margin.get_or_insert(indent);
        let key = key_of(text)
            .filter(|(key, _)| at_margin && (!in_example || restricts(&text[key.clone()])));
        match (key, entries.last_mut()) {
            (Some((key, value)), _) => {
                let start = span.start + indent;
                let key = Span::new(start + key.start, start + key.end);
                let value = Span::new(start + value, span.end);
                entries.push(Entry {
                    key,
                    value,
                    has_unindented_lines: false,
                });
            }
            (None, Some(entry)) => {
                entry.value.end = span.end;
                entry.has_unindented_lines |= at_margin && !text.starts_with(['-', ']', '}']);
            }
            (None, None) => {
                return Err(Diagnostic::new(
                    Code::BrokenFrontmatter,
                    source,
                    span,
                    "expected `key: value`",
                ));
            }
        }
        in_example = match (line.rfind("<example>"), line.rfind("</example>")) {
            (None, None) => in_example,
            (opened, closed) => opened > closed,
        };
    }
    Ok(entries)
}

/// The key that starts a line, and where its value starts.
fn key_of(line: &str) -> Option<(std::ops::Range<usize>, usize)> {
    let (colon, mark) = line.match_indices([':', '：']).next()?;
    let key = line[..colon].trim_end().trim_matches(['"', '\'']);
    let start = line.find(key)?;
    let is_name = key.starts_with(char::is_alphabetic)
        && key
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.".contains(c));
    (is_name && !line[colon..].starts_with("://"))
        .then(|| (start..start + key.len(), colon + mark.len()))
}

/// Refuses to read a misplaced restriction as part of another key's text.
pub(super) fn reject_nested_restriction(source: &Source, entry: &Entry) -> Result<(), Diagnostic> {
    for (span, line) in source.lines(entry.value).skip(1) {
        let line = line.trim_start();
        let word = line
            .split([' ', '\t', ':', '：', '='])
            .next()
            .unwrap_or_default();
        if restricts(word) && (word.contains('-') || key_of(line).is_some()) {
            let message = format!(
                "`{word}` would be read as part of `{}`",
                source.slice(entry.key)
            );
            return Err(
                Diagnostic::new(Code::BrokenFrontmatter, source, span, message)
                    .with_hint(format!("start the line with `{word}: `")),
            );
        }
    }
    Ok(())
}

/// Mends the usual slips in a nested value: tabs for indentation, and unquoted text that YAML takes for syntax.
pub(super) fn repair_yaml(value: &str) -> String {
    let mut lines = value.lines();
    let mut mended = lines.next().unwrap_or_default().to_owned();
    for line in lines {
        let text = line.trim_start();
        let indent = line[..line.len() - text.len()].replace('\t', "    ");
        let item = text.trim_start_matches(['-', ' ']);
        let (head, rest) = text.split_at(
            key_of(item).map_or(text.len(), |(_, value)| text.len() - item.len() + value),
        );
        let rest = rest.trim();
        let is_syntax = rest.starts_with(['*', '@', '`', '%']) || rest.contains(": ");
        if is_syntax && !rest.starts_with(['"', '\'', '[', '{']) {
            mended += &format!("\n{indent}{head} {}", serde_json::Value::from(rest));
        } else {
            mended += &format!("\n{indent}{text}");
        }
    }
    mended
}

/// A value that is not YAML, as the text that its author meant.
pub(super) fn as_text(value: &str) -> String {
    let lines = value
        .lines()
        .map(str::trim)
        .skip_while(|line| ["", "|", ">", "|-", ">-"].contains(line));
    let text = lines.collect::<Vec<_>>().join("\n");
    let unquoted = ['"', '\'']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    unquoted.unwrap_or(&text).to_owned()
}

pub(super) fn lists_tools(key: &str) -> bool {
    matches!(
        key,
        "allowed-tools" | "disallowed-tools" | "disallowedTools"
    )
}

/// Whether losing this key would give a skill or an agent more freedom.
pub(super) fn restricts(key: &str) -> bool {
    super::RESTRICTING_KEYS.contains(&key)
        || matches!(key, "tools" | "disallowedTools" | "permissionMode")
}
