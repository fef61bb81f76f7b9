//! The line that a person is typing, and the keys that edit it.

use anstyle_parse::{Params, Perform};
use console::{Style, measure_text_width};
use skillrun_runtime::base::text::is_unprintable;

#[derive(Default)]
pub struct Draft {
    /// The text on each side of the cursor.
    before: String,
    after: String,
    /// The next letter names a key, as in `ESC O H`.
    is_in_escape: bool,
    /// The lines that were ended with Enter.
    pub sent: Vec<String>,
}

impl Draft {
    pub fn text(&self) -> String {
        format!("{}{}", self.before, self.after)
    }

    /// The text with its cursor, moved left until the cursor is within `width` columns.
    pub fn draw(&self, width: usize) -> String {
        let mut room = width.saturating_sub(3);
        let fits = |c: &char| {
            let left = room.checked_sub(measure_text_width(c.encode_utf8(&mut [0; 4])));
            room = left.unwrap_or_default();
            left.is_some()
        };
        let shown: Vec<_> = self.before.chars().rev().take_while(fits).collect();
        let before: String = shown.into_iter().rev().collect();
        let mut after = self.after.chars();
        let cursor = Style::new().reverse().force_styling(true);
        let cursor = cursor.apply_to(after.next().unwrap_or(' '));
        format!("{before}{cursor}{}", after.as_str())
    }

    /// `key` is the letter that ends the key's escape sequence.
    fn move_cursor(&mut self, key: char) {
        match key {
            'D' => {
                if let Some(c) = self.before.pop() {
                    self.after.insert(0, c);
                }
            }
            'C' if !self.after.is_empty() => self.before.push(self.after.remove(0)),
            'H' => self.after.insert_str(0, &std::mem::take(&mut self.before)),
            'F' => self.before += &std::mem::take(&mut self.after),
            _ => {}
        }
    }
}

/// The byte that a letter gives with Ctrl.
const fn control(letter: u8) -> u8 {
    letter & 0x1f
}

impl Perform for Draft {
    fn print(&mut self, c: char) {
        match c {
            _ if std::mem::take(&mut self.is_in_escape) => self.move_cursor(c),
            '\x7f' => _ = self.before.pop(),
            _ if is_unprintable(c) => {}
            _ => self.before.push(c),
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' | b'\r' => {
                self.move_cursor('F');
                let line = std::mem::take(&mut self.before);
                if !line.trim().is_empty() {
                    self.sent.push(line.trim_end().to_owned());
                }
            }
            b'\t' => self.before.push(' '),
            0x08 | 0x7f => _ = self.before.pop(),
            _ if byte == control(b'A') => self.move_cursor('H'),
            _ if byte == control(b'E') => self.move_cursor('F'),
            _ if byte == control(b'U') => self.before.clear(),
            _ if byte == control(b'K') => self.after.clear(),
            _ if byte == control(b'W') => {
                let kept = self.before.trim_end().trim_end_matches(|c| c != ' ');
                self.before.truncate(kept.len());
            }
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, _: &[u8], _: bool, byte: u8) {
        self.is_in_escape = byte == b'O';
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        match (action, params.iter().next()) {
            (b'~', Some([3])) if !self.after.is_empty() => _ = self.after.remove(0),
            (b'~', Some([1 | 7])) => self.move_cursor('H'),
            (b'~', Some([4 | 8])) => self.move_cursor('F'),
            _ => self.move_cursor(action.into()),
        }
    }
}
