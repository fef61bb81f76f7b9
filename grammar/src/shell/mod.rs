//! Putting values into shell text so that they stay data.

mod quoting;

use serde_json::Value;

pub use self::quoting::UnsafeSlot;
pub(crate) use self::quoting::{leaves_quote_open, place_slots};
use crate::{Command, Expr, Piece, Quoting, text_of};

/// A command with its values in place.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Script {
    /// For bash. Each value is assigned to a variable first, so this is as long as the values are.
    pub text: String,
    /// The same command with the values quoted in place, for people, hooks and permission rules.
    pub shown: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ShellPiece {
    Shell(String),
    Value(Value),
}

impl Script {
    /// The same command, reading this text. People, hooks and rules see `preview`, one line, in a comment.
    pub fn with_stdin(self, input: &str, preview: &str) -> Script {
        let mut script = Builder::default();
        script.shell("exec < <(printf %s ");
        script.word(input, Quoting::Bare);
        script.shell("); ");
        Script {
            text: script.finish().text + &self.text,
            shown: Self::shown_with_input(&self.shown, preview),
        }
    }

    pub fn shown_with_input(shown: &str, input: &str) -> String {
        let gap = if shown.contains('\n') { "\n" } else { "  " };
        format!("{shown}{gap}# input: {input}")
    }
}

impl Command {
    pub fn slots(&self) -> impl Iterator<Item = &Expr> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Shell(_) => None,
            Piece::Slot(expr, _) => Some(expr),
        })
    }

    /// Takes one value for each of [`Command::slots`].
    pub fn render(&self, values: &[Value]) -> Script {
        let mut values = values.iter();
        let mut script = Builder::default();
        for piece in &self.pieces {
            match piece {
                Piece::Shell(text) => script.shell(text),
                Piece::Slot(_, quoting) => {
                    script.value(values.next().unwrap_or(&Value::Null), *quoting)
                }
            }
        }
        script.finish()
    }
}

/// Does for any shell text what [`Command::render`] does for a checked command.
pub fn bind_shell(pieces: &[ShellPiece]) -> Result<Script, UnsafeSlot> {
    let mut texts = vec![String::new()];
    let mut values = Vec::new();
    for piece in pieces {
        match piece {
            ShellPiece::Shell(text) => texts[values.len()].push_str(text),
            ShellPiece::Value(value) => {
                values.push(value);
                texts.push(String::new());
            }
        }
    }
    let quotings = place_slots(&mut texts)?;
    let mut script = Builder::default();
    script.shell(&texts[0]);
    for ((value, quoting), text) in values.into_iter().zip(quotings).zip(&texts[1..]) {
        script.value(value, quoting);
        script.shell(text);
    }
    Ok(script.finish())
}

#[derive(Default)]
struct Builder {
    prelude: String,
    variables: usize,
    script: Script,
}

impl Builder {
    fn shell(&mut self, text: &str) {
        self.script.text.push_str(text);
        self.script.shown.push_str(text);
    }

    fn value(&mut self, value: &Value, quoting: Quoting) {
        match value {
            Value::Array(items) if quoting == Quoting::Bare => {
                for (index, item) in items.iter().enumerate() {
                    self.shell(if index == 0 { "" } else { " " });
                    self.word(&text_of(item), quoting);
                }
            }
            _ => self.word(&text_of(value), quoting),
        }
    }

    fn word(&mut self, text: &str, quoting: Quoting) {
        let name = format!("__skillrun_{}", self.variables);
        self.variables += 1;
        let in_single_quotes = text.replace('\'', r"'\''");
        if text.contains('\0') {
            self.prelude +=
                "echo 'a value has a NUL byte, which no command can be given' >&2; exit 126; ";
        } else {
            self.prelude += &format!("{name}='{in_single_quotes}'; ");
        }
        let is_plain = !text.is_empty()
            && text
                .chars()
                .all(|c| c.is_alphanumeric() || "_-./:@%+,".contains(c));
        let (reference, shown) = match quoting {
            Quoting::Bare | Quoting::OneWord if is_plain => {
                (format!("\"${{{name}}}\""), text.to_owned())
            }
            Quoting::Bare | Quoting::OneWord => {
                (format!("\"${{{name}}}\""), format!("'{in_single_quotes}'"))
            }
            Quoting::Single => (format!("'\"${{{name}}}\"'"), in_single_quotes),
            Quoting::Double => (format!("${{{name}}}"), escape_in_double_quotes(text)),
        };
        self.script.text += &reference;
        self.script.shown += &shown;
    }

    fn finish(self) -> Script {
        Script {
            text: self.prelude + &self.script.text,
            shown: self.script.shown,
        }
    }
}

fn escape_in_double_quotes(text: &str) -> String {
    text.chars()
        .flat_map(|c| {
            matches!(c, '"' | '$' | '`' | '\\')
                .then_some('\\')
                .into_iter()
                .chain([c])
        })
        .collect()
}
