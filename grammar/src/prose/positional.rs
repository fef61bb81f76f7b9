//! Decides which `$1` is an argument, and which is a price, an awk field or a script's own parameter.

use crate::{
    Source, Span,
    document::{Fence, Outline},
};

/// Words after which a number is money.
const AMOUNTS: &[&str] = &[
    " per ", " each", " million", " billion", " a month", " a day", " a year", " USD", "/mo",
    "/day", "/year", "/h", "/user", "/seat", "/M",
];

const MONEY: &[&str] = &[
    "cost", "costs", "price", "priced", "pricing", "spend", "spent", "revenue", "budget", "fee",
    "pay",
];

#[derive(Default)]
pub(super) struct Positionals {
    /// Where each placeholder's `$` is, in order.
    offsets: Vec<usize>,
    /// The number that means the first argument.
    first: usize,
}

impl Positionals {
    /// `expected` says that the frontmatter announces arguments.
    pub fn find(source: &Source, outline: &Outline, expected: bool) -> Positionals {
        let body = source.slice(outline.body);
        let mut candidates = Vec::new();
        let mut line = (Span::default(), false);
        for (at, _) in body.match_indices('$') {
            let offset = outline.body.start + at;
            let Some(digit) = lone_digit(&body[at + 1..]).filter(|_| !is_escaped(&body[..at]))
            else {
                continue;
            };
            if !line.0.contains(offset) {
                let span = source.line_at(offset);
                line = (span, is_about_something_else(source.slice(span), expected));
            }
            let fence = outline
                .fence_at(offset)
                .filter(|fence| !fence.is_command(source));
            if !line.1 && !is_in_awk_program(&body[..at]) {
                candidates.push((offset, digit, fence));
            }
        }
        let mut in_prose = [false; 10];
        candidates
            .iter()
            .filter(|(.., fence)| fence.is_none())
            .for_each(|&(_, digit, _)| in_prose[digit] = true);
        let only_in_fences = expected && !in_prose.contains(&true) && !body.contains("$ARGUMENTS");
        let mut judged = (Span::default(), false, false);
        candidates.retain(|&(_, digit, fence)| {
            let Some(fence) = fence else { return true };
            if judged.0 != fence.span {
                judged = (
                    fence.span,
                    has_own_parameters(source, fence),
                    is_shell(source, fence),
                );
            }
            !judged.1 && (in_prose[digit] || only_in_fences && judged.2 && digit > 0)
        });
        let uses = |number| candidates.iter().any(|&(_, digit, _)| digit == number);
        // Nobody reads a third argument and neither of the first two, but "costs $5" is common.
        if !(uses(0) || uses(1) || uses(2) && expected) {
            return Positionals::default();
        }
        Positionals {
            first: usize::from(!uses(0)),
            offsets: candidates.iter().map(|&(offset, ..)| offset).collect(),
        }
    }

    /// The argument's position from 0, if the `$` at `offset` and this digit are a placeholder.
    pub fn index(&self, offset: usize, digit: u8) -> Option<usize> {
        self.offsets
            .binary_search(&offset)
            .ok()
            .and_then(|_| usize::from(digit - b'0').checked_sub(self.first))
    }
}

/// Two backslashes do not escape.
pub(super) fn is_escaped(before: &str) -> bool {
    before.ends_with('\\') && !before.ends_with("\\\\")
}

/// The digit after a `$`, unless more follows that makes it an amount.
fn lone_digit(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [_, b'.' | b',' | b'-', b'0'..=b'9', ..] | [_, b'%' | b'+', ..] => None,
        [_, next, ..] if next.is_ascii_alphanumeric() => None,
        [digit @ b'0'..=b'9', ..] => {
            let is_unit = |unit: &&str| {
                let rest = text[1..]
                    .strip_prefix(*unit)
                    .map(|rest| rest.trim_start_matches("nth").trim_start_matches("our"));
                rest.is_some_and(|rest| {
                    unit.ends_with(' ')
                        || !rest.starts_with(|c: char| c.is_alphanumeric() || c == '/')
                })
            };
            (!AMOUNTS.iter().any(is_unit)).then_some(usize::from(digit - b'0'))
        }
        _ => None,
    }
}

/// A line about money, or one that talks of awk without running it.
fn is_about_something_else(line: &str, expects_arguments: bool) -> bool {
    let is_price =
        |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit()) && lone_digit(rest).is_none();
    let has_price = line
        .split('$')
        .skip(1)
        .any(|rest| is_price(rest) || rest.starts_with('['));
    let has_money_word = !expects_arguments && has_word(line, MONEY) && !line.contains("`$");
    has_price || (has_money_word || has_word(line, &["awk", "gawk"])) && !line.contains("!`")
}

/// Whether the text ends inside the single quotes of a program such as `awk '{ … }'`.
fn is_in_awk_program(before: &str) -> bool {
    let near = &before[before.floor_char_boundary(before.len().saturating_sub(600))..];
    let Some((command, _)) = near.rsplit_once('\'') else {
        return false;
    };
    let command = command.rsplit(['\n', '|', '`']).next().unwrap_or_default();
    command.matches('\'').count() % 2 == 0
        && has_word(command, &["awk", "gawk", "perl", "sh", "bash", "xargs"])
}

fn has_word(text: &str, words: &[&str]) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| words.iter().any(|name| word.eq_ignore_ascii_case(name)))
}

fn has_own_parameters(source: &Source, fence: &Fence) -> bool {
    let code = source.slice(fence.content);
    let is_sql = ["SELECT ", "INSERT ", "UPDATE ", "DELETE "]
        .iter()
        .any(|word| code.contains(word));
    is_sql
        || code.contains("#!/")
        || is_shell(source, fence) && (code.contains("() {") || code.contains("function "))
}

fn is_shell(source: &Source, fence: &Fence) -> bool {
    matches!(
        source.slice(fence.info).trim(),
        "" | "bash" | "sh" | "shell" | "zsh" | "console"
    )
}
