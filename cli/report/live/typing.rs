//! Reads advice from the keyboard while the board is shown.

use anstyle_parse::Parser;
use console::Style;

use super::{draft::Draft, key_mode};
use crate::report::{keyboard::Keyboard, output::Ink};

const ESCAPE: &[u8] = b"\x1b";

/// The line for advice.
pub struct Typing {
    /// None once input has ended.
    keyboard: Option<Keyboard>,
    parser: Parser,
    draft: Draft,
    is_listening: bool,
    /// Advice has been given that no model has heard yet.
    pub has_unheard: bool,
    /// A question waits until the line is ended, so that no part of the line can answer it.
    pub holds_up_question: bool,
}

impl Typing {
    pub fn new() -> Self {
        Self {
            keyboard: Keyboard::open(),
            parser: Parser::default(),
            draft: Draft::default(),
            is_listening: false,
            has_unheard: false,
            holds_up_question: false,
        }
    }

    /// Takes the keyboard if it is free, and the keys that have been pressed.
    pub fn read(&mut self) {
        self.is_listening = self.keyboard.is_some() && key_mode::enter();
        while self.is_listening
            && let Some(keyboard) = &mut self.keyboard
            && Keyboard::has_input()
        {
            let Some(bytes) = keyboard.read() else {
                self.keyboard = None;
                return self.let_go();
            };
            // Another key's sequence comes whole. After Esc itself, the parser would swallow the words that follow.
            for &byte in bytes.strip_suffix(ESCAPE).unwrap_or(&bytes) {
                if matches!(byte, b'\n' | b'\r') {
                    self.parser = Parser::default();
                }
                self.parser.advance(&mut self.draft, byte);
            }
        }
    }

    /// Gives the terminal back its own mode, until the next [`Self::read`].
    pub fn let_go(&mut self) {
        self.is_listening = false;
        self.holds_up_question = false;
        key_mode::leave();
    }

    pub fn is_listening(&self) -> bool {
        self.is_listening
    }

    /// The line that has been begun and not ended.
    pub fn unsent(&self) -> Option<String> {
        Some(self.draft.text()).filter(|text| !text.trim().is_empty())
    }

    /// The lines that were ended since the last call, as one text.
    pub fn take_sent(&mut self) -> Option<String> {
        let lines = std::mem::take(&mut self.draft.sent);
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    pub fn draw(&self, width: usize, ink: Ink) -> Vec<String> {
        if !self.is_listening {
            return Vec::new();
        }
        let hint = match (self.draft.text().is_empty(), self.has_unheard) {
            (false, _) => "",
            (true, true) => "The model hears that with its next request",
            (true, false) => "Type to advise the model",
        };
        let line = format!(
            "{} {}{}",
            ink.paint(Style::new().magenta().bold(), "›"),
            self.draft.draw(width.saturating_sub(2)),
            ink.dim(hint)
        );
        let warning = self
            .holds_up_question
            .then(|| ink.warning("? A question waits. End this line, or clear it with Ctrl-U."));
        warning.into_iter().chain([line]).collect()
    }
}
