//! Prose that arrives in pieces, broken into rows between its words.

use skillrun_runtime::base::text::printable;

use crate::report::rows::{untabbed, wrap};

/// The text that has not yet been given out as rows.
#[derive(Default)]
pub struct Paragraph {
    text: String,
    has_given_rows: bool,
}

impl Paragraph {
    pub fn push(&mut self, text: &str) {
        self.text += &untabbed(&printable(text));
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// Takes out the rows that more text can't change. Blank ones wait until words follow them.
    pub fn take_rows(&mut self, width: usize) -> Vec<String> {
        if !self.has_given_rows {
            self.text = self.text.trim_start_matches('\n').to_owned();
        }
        let mut rows = wrap(self.text.trim_end(), width);
        let last = rows.pop().unwrap_or_default();
        let start = self.text.trim_end().rfind(&last).unwrap_or_default();
        self.text.drain(..start);
        self.has_given_rows |= !rows.is_empty();
        rows
    }

    /// What [`Self::take_rows`] has left.
    pub fn open_row(&self) -> Option<&str> {
        self.text.lines().next()
    }

    pub fn finish(mut self, width: usize) -> Vec<String> {
        let rows = self.take_rows(width);
        [rows, wrap(self.text.trim_end(), width)].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_word_is_lost_and_no_row_is_too_wide_however_the_text_arrives() {
        let mut rng = fastrand::Rng::with_seed(7);
        let words = [
            "a",
            "word",
            "漢字漢字",
            "é",
            " ",
            " ",
            " ",
            "\n",
            "\n\n",
            "  ",
        ];
        for _ in 0..500 {
            let text: String = (0..60).filter_map(|_| rng.choice(words)).collect();
            let width = rng.usize(4..30);
            let chars: Vec<_> = text.chars().collect();
            let mut paragraph = Paragraph::default();
            let mut rows = Vec::new();
            for piece in chars.chunks(rng.usize(1..9)) {
                paragraph.push(&String::from_iter(piece));
                rows.extend(paragraph.take_rows(width));
            }
            rows.extend(paragraph.finish(width));
            let letters = |text: &str| text.split_whitespace().collect::<String>();
            assert_eq!(letters(&rows.concat()), letters(&text));
            assert!(
                rows.iter()
                    .all(|row| console::measure_text_width(row) <= width)
            );
        }
    }

    #[test]
    fn code_keeps_its_lines_and_indentation() {
        let mut paragraph = Paragraph::default();
        let mut rows = Vec::new();
        for c in "\nSo:\n\ndef f():\n\treturn 1\n\n".chars() {
            paragraph.push(&c.to_string());
            rows.extend(paragraph.take_rows(40));
        }
        rows.extend(paragraph.finish(40));
        assert_eq!(rows, ["So:", "", "def f():", "    return 1"]);
    }
}
