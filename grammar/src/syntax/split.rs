//! Cuts a block into statements, so that each is parsed alone and one mistake hides no other.

use crate::{Code, Source, Span, diagnostic::Report, limits};

pub(super) struct Statement {
    /// Without a comment at its end.
    pub span: Span,
    /// The comment at its end, or else the comment lines right above it.
    pub doc: Option<String>,
    /// It has been reported already.
    pub is_broken: bool,
}

pub(super) fn split(source: &Source, block: Span, report: &mut Report) -> Vec<Statement> {
    let mut statements = Vec::new();
    let mut above: Vec<&str> = Vec::new();
    let mut resume = block.start;
    for (line, text) in source.lines(block) {
        let code = text.trim_start();
        if line.start < resume || report.is_full() {
            continue;
        } else if let Some(comment) = code.strip_prefix('#') {
            above.push(comment.trim());
            continue;
        } else if code.is_empty() {
            above.clear();
            continue;
        }
        let start = line.end - code.len();
        let rest = source.slice(Span::new(start, block.end));
        let measured = statement_length(rest);
        let length = measured.unwrap_or(code.len());
        if let Err((at, code, message)) = measured {
            let hint = if message.contains("command") {
                "a command that spans lines goes between double backticks"
            } else {
                code.hint()
            };
            report
                .add(code, Span::new(start + at, start + at + 1), message)
                .hint(hint);
        }
        let beside = rest[length..]
            .lines()
            .next()
            .and_then(|tail| tail.strip_prefix('#'))
            .map(str::trim);
        let doc = beside.map_or_else(|| above.join(" "), str::to_owned);
        let span = Span::new(start, start + rest[..length].trim_end().len());
        statements.push(Statement {
            span,
            doc: Some(doc).filter(|doc| !doc.is_empty()),
            is_broken: measured.is_err(),
        });
        above.clear();
        resume = start + length;
    }
    statements
}

/// The length of the statement that starts the text, or where and why it does not end.
pub(super) fn statement_length(text: &str) -> Result<usize, (usize, Code, &'static str)> {
    let bytes = text.as_bytes();
    // Permission rules have quotes and `#` of their own, and no literals.
    let has_literals = !text.starts_with("tools");
    let mut open = Vec::new();
    let mut conditions = 0;
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let rest = &text.as_bytes()[at..];
        let unclosed = |message| (at, Code::Syntax, message);
        at += match byte {
            b'\n' | b'#' if open.is_empty() => return Ok(at),
            b'(' | b'[' | b'{' if open.len() == limits::NESTING => {
                return Err((at, Code::TooLarge, "brackets nest too deeply"));
            }
            b'(' | b'[' | b'{' => {
                open.push(at);
                1
            }
            b')' | b']' | b'}' => {
                open.pop();
                1
            }
            _ if !has_literals => 1,
            b'#' => rest.iter().take_while(|&&byte| byte != b'\n').count(),
            b'"' => literal(rest, true).ok_or(unclosed("this string is never closed"))?,
            b'`' if rest.starts_with(b"``") => {
                let end = text[at + 2..]
                    .find("``")
                    .ok_or(unclosed("these double backticks are never closed"))?
                    + 4;
                end + rest[end..].iter().take_while(|&&byte| byte == b'`').count()
            }
            b'`' => literal(rest, false).ok_or(unclosed("this command is never closed"))?,
            b'/' if expects_a_value(&text[..at]) => literal(rest, true).unwrap_or(1),
            b'i' if rest.starts_with(b"if")
                && !rest.get(2).is_some_and(u8::is_ascii_alphanumeric) =>
            {
                conditions += usize::from(expects_a_value(&text[..at]));
                if conditions > limits::NESTING {
                    return Err((at, Code::TooLarge, "this statement has too many `if`"));
                }
                1
            }
            _ => 1,
        };
    }
    open.last().map_or(Ok(text.len()), |&at| {
        Err((at, Code::Syntax, "this bracket is never closed"))
    })
}

/// Whether a value may start after this text. If not, a slash divides, or is part of a model's name.
fn expects_a_value(before: &str) -> bool {
    const OPERATORS: [&str; 8] = ["matches", "in", "and", "or", "not", "if", "then", "else"];
    let before = before.trim_end();
    // No operator is long, and a long word must not be read again for each letter.
    let letters = before.bytes().rev().take(8);
    let length = letters
        .take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        .count();
    match &before[before.len() - length..] {
        "" => before.ends_with(|c: char| c.is_ascii() && !")]}`\"".contains(c)),
        word => OPERATORS.contains(&word),
    }
}

/// The length of a literal that ends, on the same line, with the byte that it starts with.
fn literal(text: &[u8], has_escapes: bool) -> Option<usize> {
    let mut at = 1;
    loop {
        match *text.get(at)? {
            b'\n' => return None,
            b'\\' if has_escapes && text.get(at + 1) != Some(&b'\n') => at += 2,
            byte if byte == text[0] => return Some(at + 1),
            _ => at += 1,
        }
    }
}
