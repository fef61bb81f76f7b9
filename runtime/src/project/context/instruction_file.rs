//! The text of one instruction file, and what it imports.

use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag};

use super::attachment;

const INDEX_LINES: usize = 200;
const INDEX_BYTES: usize = 25_000;

#[derive(Debug, Default, PartialEq)]
pub(super) struct InstructionFile {
    /// Without its block comments, which are notes for people.
    pub text: String,
    /// Each `@path` outside code and comments, without the `@`.
    pub mentions: Vec<String>,
}

impl InstructionFile {
    pub fn parse(markdown: &str) -> Self {
        let mut file = Self::default();
        let mut prose = String::new();
        let mut kept_to = 0;
        let mut scanned_to = 0;
        for (event, range) in Parser::new(markdown).into_offset_iter() {
            let hidden = match event {
                Event::Start(Tag::CodeBlock(_)) | Event::Code(_) => range,
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                    let html = markdown[range.clone()].trim_start();
                    let Some(end) = html.find("-->").filter(|_| html.starts_with("<!--")) else {
                        continue;
                    };
                    let comment = range.end - html.len()..range.end - html.len() + end + 3;
                    if matches!(event, Event::Start(_)) {
                        file.text += markdown.get(kept_to..comment.start).unwrap_or_default();
                        kept_to = comment.end;
                    }
                    comment
                }
                _ => continue,
            };
            prose.extend([
                markdown.get(scanned_to..hidden.start).unwrap_or_default(),
                " ",
            ]);
            scanned_to = hidden.end;
        }
        file.text += &markdown[kept_to..];
        prose += &markdown[scanned_to..];
        let mentions = prose
            .split_whitespace()
            .filter_map(|word| word.trim_start_matches(['(', '*']).strip_prefix('@'));
        file.mentions = mentions.map(str::to_owned).collect();
        file
    }
}

/// The start of a `MEMORY.md`. The rest, and the files that it points to, are read on demand.
pub(crate) fn memory_index(path: &Path) -> Option<String> {
    let text = attachment::contents(path)
        .ok()
        .filter(|text| !text.is_empty())?;
    let mut index = text
        .lines()
        .take(INDEX_LINES)
        .collect::<Vec<_>>()
        .join("\n");
    let is_cut = index.len() > INDEX_BYTES || text.lines().nth(INDEX_LINES).is_some();
    index.truncate(index.floor_char_boundary(INDEX_BYTES));
    Some(if is_cut {
        index + attachment::CUT
    } else {
        index
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::InstructionFile;

    #[test]
    fn code_and_comments_import_nothing() {
        let markdown = "See @a.md (@b.md) me@c.md `@d.md`\n\n<!-- @e.md\n\nnote --> kept\n\n```\n@f.md\n<!-- code -->\n```\n";
        assert_eq!(
            InstructionFile::parse(markdown),
            InstructionFile {
                text: markdown.replace("<!-- @e.md\n\nnote -->", ""),
                mentions: vec!["a.md".into(), "b.md)".into()]
            }
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn only_comments_are_dropped(markdown in "(<!--|-->|```|`|\n|\n\n|> |- |@é|  |字){0,24}") {
            let text = InstructionFile::parse(&markdown).text;
            prop_assert!(text == markdown || (markdown.contains("<!--") && text.len() < markdown.len()));
        }
    }
}
