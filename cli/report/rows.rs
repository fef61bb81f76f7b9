//! Fitting text to the terminal's width.

use console::Term;
use skillrun_runtime::base::text::printable;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

/// Longer rows of prose are hard to read.
const WIDEST: usize = 120;

/// The columns that a row on stderr may fill.
pub fn width() -> usize {
    let columns = usize::from(Term::stderr().size().1);
    columns.min(WIDEST).saturating_sub(1)
}

/// Someone's text as printable rows of at most `width` columns. None for an empty text.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    if text.is_empty() {
        return Vec::new();
    }
    fold(&untabbed(&printable(text)), width, 0)
}

/// Breaks a line, which may be coloured, between its words. The rows after the first are indented by `hanging`.
pub fn fold(line: &str, width: usize, hanging: usize) -> Vec<String> {
    let indent = " ".repeat(hanging);
    let options = Options::new(width)
        .subsequent_indent(&indent)
        .wrap_algorithm(WrapAlgorithm::FirstFit)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    let rows = textwrap::wrap(line, options);
    rows.into_iter().map(Into::into).collect()
}

/// A tab's width depends on where it stands, which would throw off any count of columns.
pub fn untabbed(text: &str) -> String {
    text.replace('\t', "    ")
}
