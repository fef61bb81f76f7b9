//! Puts any text into Markdown so that it reads as written and adds no structure.

use crate::base::text::{one_line, printable};

const PROSE_CHARS: usize = 600;

/// One line of prose. Plain `code spans` stay; every other mark is escaped.
pub fn prose(text: &str) -> String {
    let text = one_line(text, PROSE_CHARS);
    let has_spans = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    if !has_spans {
        return escape(&text, true);
    }
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => escape(part, index == 0),
        _ => format!("`{part}`"),
    };
    text.split('`').enumerate().map(part).collect()
}

/// Prose inside a table.
pub fn cell(text: &str) -> String {
    // A backslash before a bar would undo the bar's escape.
    prose(&text.replace("\\|", "\\ |")).replace('|', "\\|")
}

pub fn code(text: &str) -> String {
    let text = one_line(text, PROSE_CHARS);
    let ticks = "`".repeat(longest_ticks(&text) + 1);
    let pad = if ticks.len() > 1 || text.is_empty() {
        " "
    } else {
        ""
    };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

pub fn block(language: &str, text: &str) -> String {
    let text = printable(text);
    let fence = "`".repeat(longest_ticks(&text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default()
}

fn escape(text: &str, starts_line: bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let before = &text[..at];
        let after = &text[at + c.len_utf8()..];
        let is_mark = match c {
            '\\' | '`' | '*' | '[' | '<' | '~' => true,
            '_' => {
                !(before.ends_with(char::is_alphanumeric)
                    && after.starts_with(char::is_alphanumeric))
            }
            '&' => after.starts_with(|next: char| next.is_alphanumeric() || next == '#'),
            '#' | '>' | '-' | '+' | '=' => starts_line && at == 0,
            '.' | ')' => starts_line && at > 0 && before.bytes().all(|byte| byte.is_ascii_digit()),
            _ => false,
        };
        if is_mark {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    /// The tags that a renderer would open, and whether it would pass any markup through.
    fn structure(markdown: &str) -> Vec<String> {
        let describe = |event| match event {
            Event::Start(Tag::CodeBlock(_)) => Some("CodeBlock".to_owned()),
            Event::Start(Tag::Table(_)) => Some("Table".to_owned()),
            Event::Start(tag) => Some(format!("{tag:?}")),
            Event::End(_) | Event::Text(_) | Event::Code(_) => None,
            other => Some(format!("{other:?}")),
        };
        Parser::new_ext(
            markdown,
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH,
        )
        .filter_map(describe)
        .collect()
    }

    #[test]
    fn ordinary_prose_is_left_alone() {
        let text = "`npm test` failed in run_all (exit 1), a & b > c.";
        assert_eq!(prose(text), text);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_text_adds_structure(text in "(```|<b>|\\]\\(x\\)|[-a1.#>*_`~|!\\[\\\\ \n\r]){0,12}") {
            prop_assert_eq!(structure(&format!("{} end", prose(&text))), ["Paragraph"]);
            prop_assert_eq!(structure(&format!("a {} b", code(&text))), ["Paragraph"]);
            prop_assert_eq!(structure(&format!("{}\n\nafter", block("text", &text))), ["CodeBlock", "Paragraph"]);
            let table = format!("| a | b |\n|---|---|\n| {} | *z* |", cell(&text));
            prop_assert_eq!(&structure(&table)[4..], ["TableRow", "TableCell", "TableCell", "Emphasis"]);
        }
    }
}
