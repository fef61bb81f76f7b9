//! Makes CommonMark see what the author meant, by changing the starts of lines in a copy of the text.
//! Every offset stays as it was, and all text is read from the original.

use std::borrow::Cow;

/// What may follow the number of a list item.
pub(super) const NUMBER_MARKS: [char; 5] = ['.', ')', '、', '．', '）'];

pub(super) fn preprocess(text: &str) -> Cow<'_, str> {
    let mut disguised = Cow::Borrowed(text);
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        end += line.len();
        let line = line.trim_start_matches([' ', '\t']);
        if let Some(start) = hidden_tag(line).or_else(|| plain_marker(line)) {
            let at = end - line.len();
            disguised
                .to_mut()
                .replace_range(at..at + start.len(), &start);
        }
    }
    disguised
}

/// Prompts use tags such as `<task>`, after which CommonMark sees no lists or fences until a blank line.
fn hidden_tag(line: &str) -> Option<String> {
    let tag =
        Some(line.trim_end()).filter(|tag| tag.starts_with('<') && !tag.starts_with("<!--"))?;
    let is_alone = tag.len() >= 3 && tag.find('>') == Some(tag.len() - 1);
    Some(if is_alone {
        "_".repeat(tag.len())
    } else {
        "x".to_owned()
    })
}

/// `1、打包`, `1.打包`, `##步骤`, and a marker before a no-break space.
fn plain_marker(line: &str) -> Option<String> {
    let is_heading = line.starts_with('#');
    let rest = line.trim_start_matches(|c: char| {
        if is_heading {
            c == '#'
        } else {
            c.is_ascii_digit()
        }
    });
    let marker =
        Some(&line[..line.len() - rest.len()]).filter(|marker| (1..=6).contains(&marker.len()))?;
    let mut after = rest.chars();
    let (mark, replaced) = match (after.next()?, after.next()) {
        (next, _) if is_heading => (
            "",
            (!next.is_ascii() && (marker.len() > 1 || next.is_whitespace()))
                .then(|| next.len_utf8())?,
        ),
        ('.' | ')', Some(next)) if !next.is_ascii() => (".", 1 + next.len_utf8()),
        (mark, Some(next))
            if !mark.is_ascii() && NUMBER_MARKS.contains(&mark) && !next.is_ascii_digit() =>
        {
            (".", mark.len_utf8())
        }
        _ => return None,
    };
    Some(format!("{marker}{:x<replaced$}", format!("{mark} ")))
}
