//! Lists of permission rules, such as `Read, Bash(git add *) Grep`.

/// Splits at commas and white space outside brackets.
pub fn split_tools(text: &str) -> Vec<String> {
    let text = text.trim();
    let text = text
        .strip_prefix('[')
        .and_then(|inner| inner.strip_suffix(']'))
        .unwrap_or(text);
    let mut depth = 0_usize;
    let mut braces = 0_usize;
    let mut escaped = false;
    let parts = text.split(|c: char| {
        let is_escaped = escaped;
        escaped = !escaped && c == '\\';
        match c {
            _ if is_escaped => {}
            '(' | '（' => depth += 1,
            ')' | '）' => depth = depth.saturating_sub(1),
            '{' if depth == 0 => braces += 1,
            '}' if depth == 0 => braces = braces.saturating_sub(1),
            _ => {}
        }
        depth + braces == 0 && (c.is_whitespace() || matches!(c, ',' | '，' | '、'))
    });
    let mut rules: Vec<String> = Vec::new();
    for part in parts
        .map(|part| part.trim_matches(['"', '\'']))
        .filter(|part| !matches!(*part, "" | "-"))
    {
        let part = match part.split_once('（').zip(part.strip_suffix('）')) {
            Some(((tool, _), open)) if !tool.contains('(') => open.replacen('（', "(", 1) + ")",
            _ => part.to_owned(),
        };
        match rules.last_mut() {
            // Apart, `Bash (git *)` would grant all of Bash.
            Some(tool) if part.starts_with('(') && !tool.ends_with(')') => tool.push_str(&part),
            _ => rules.push(part),
        }
    }
    rules
}

pub(crate) fn is_balanced(text: &str) -> bool {
    let open_list = text.trim_start().starts_with('[') && !text.trim_end().ends_with(']');
    !open_list
        && split_tools(text)
            .iter()
            .all(|rule| rule.contains('(') == rule.ends_with(')'))
}
