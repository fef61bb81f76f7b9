//! Text from users, commands and models, made fit to show; and figures in words.

use std::{borrow::Cow, time::Duration};

use serde_json::Value;

/// A longer line of output is cut.
const LINE_CHARS: usize = 400;

/// Whether a character would move the cursor, start an escape or reorder the text around it.
pub fn is_unprintable(c: char) -> bool {
    let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || reorders
        || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// Drops colour codes and spells out every other control character, so that nothing can hide.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let text = without_colours(text);
    let mut shown = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\r' if chars.as_str().starts_with('\n') => {}
            '\r' => shown.push('\n'),
            _ if is_unprintable(c) => shown.extend(c.escape_unicode()),
            _ => shown.push(c),
        }
    }
    shown.into()
}

pub(super) fn without_colours(text: &str) -> String {
    let mut parts = text.split('\x1b');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        plain.extend(after_colour_code(part).map_or(["\x1b", part], |rest| ["", rest]));
    }
    plain
}

fn after_colour_code(text: &str) -> Option<&str> {
    text.strip_prefix('[')?
        .trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
        .strip_prefix(['m', 'K'])
}

/// Printable, on one line, and at most `max_chars` long before its ellipsis.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let text = printable(text);
    let lines: Vec<_> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .take(max_chars)
        .collect();
    shorten(&lines.join(" ").replace('\t', " "), max_chars).into_owned()
}

/// Printable, with its middle left out if it is long. Most is kept of the end, where tools sum up.
pub fn excerpt(text: &str, max_lines: usize) -> String {
    let text = printable(text);
    let mut lines: Vec<_> = text
        .trim_end()
        .trim_start_matches('\n')
        .lines()
        .map(Cow::from)
        .collect();
    if lines.len() > max_lines + 1 {
        let head = max_lines / 3;
        let hidden = lines.len() - max_lines;
        // Text that was clipped before has lost lines that can't be counted.
        let was_clipped = lines[head..head + hidden]
            .iter()
            .any(|line| line.ends_with(" left out …]"));
        let count = if was_clipped {
            "more".to_owned()
        } else {
            hidden.to_string()
        };
        lines.splice(
            head..head + hidden,
            [format!("… {count} lines left out …").into()],
        );
    }
    lines
        .iter()
        .map(|line| shorten(line, LINE_CHARS))
        .collect::<Vec<_>>()
        .join("\n")
}

fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// The first `most` items with commas between, and how many more there are.
pub fn listed(items: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<_> = items.iter().take(most).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// As [`listed`], with as many names as a message has room for.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    listed(names, 10)
}

/// One word of a shell command. It is always one printable line.
pub fn shell_word(word: &str) -> String {
    let needs_escape = |c: char| c.is_control() || is_unprintable(c);
    if !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "_-+=./:,@".contains(c))
    {
        word.to_owned()
    } else if !word.contains(needs_escape) {
        format!("'{}'", word.replace('\'', r"'\''"))
    } else {
        let escape = |c: char| match c {
            '\n' => r"\n".to_owned(),
            '\\' | '\'' => format!(r"\{c}"),
            _ if needs_escape(c) => c
                .to_string()
                .bytes()
                .map(|byte| format!(r"\x{byte:02x}"))
                .collect(),
            _ => c.to_string(),
        };
        format!("$'{}'", word.chars().map(escape).collect::<String>())
    }
}

/// `name = "value"`, on one line.
pub fn assignment(name: &str, value: &Value) -> String {
    one_line(&format!("{name} = {value}"), 200)
}

/// "1 step", "2 steps".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{}ms", time.as_millis()),
        1..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn tokens(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        1000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.2}M", number as f64 / 1e6),
    }
}

pub fn dollars(cost: Option<f64>) -> String {
    match cost {
        None => "unknown".to_owned(),
        Some(cost) if cost > 0.0 && cost < 0.1 => format!("${cost:.4}"),
        Some(cost) => format!("${cost:.2}"),
    }
}

/// The start and the end of `text` in at most `max_bytes`, with a line that says how much is left out.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    let Some(room) = max_bytes.checked_sub(gap(text.len()).len()) else {
        return Cow::Borrowed(&text[..text.floor_char_boundary(max_bytes)]);
    };
    let head = text.floor_char_boundary(room / 2);
    let tail = text.ceil_char_boundary(text.len() - room / 2);
    Cow::Owned([&text[..head], &gap(tail - head), &text[tail..]].concat())
}

pub(crate) fn gap(bytes: usize) -> String {
    format!("\n[… {bytes} bytes left out …]\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn colours_go_and_other_escapes_show() {
        assert_eq!(
            printable("\x1b[1;31mred\x1b[0m\r\n\x1b]0;x\x07"),
            "red\n\\u{1b}]0;x\\u{7}"
        );
    }

    #[test]
    fn an_excerpt_keeps_both_ends() {
        assert_eq!(
            excerpt("1\n2\n3\n4\n5\n6\n", 3),
            "1\n… 3 lines left out …\n5\n6"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn bash_reads_a_word_back(word in "[a-c '\"\\\\$!*\n\t\x1b\u{202e}实]{0,12}") {
            let quoted = shell_word(&word);
            prop_assert!(!quoted.contains(char::is_control));
            let output = std::process::Command::new("bash").args(["-c", &format!("printf %s {quoted}")]).output()?;
            prop_assert_eq!(output.stdout, word.as_bytes());
        }
    }
}
