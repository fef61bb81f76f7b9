//! The Edit tool. It works on bytes, so whatever it doesn't replace stays exactly as it was.

use std::{ops::Range, path::Path};

use async_trait::async_trait;
use memchr::{memchr, memmem, memrchr};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{
    Tool, ToolContext, ToolOutput,
    encoding::Charset,
    file_change::{Extent, change_file},
    input::settle_path,
    parse_input, spec,
    tool::ToolError,
};
use crate::{model::ToolSpec, policy::Access};

pub struct Edit;

#[derive(Deserialize)]
struct Input<'a> {
    file_path: &'a str,
    old_string: &'a str,
    new_string: &'a str,
    replace_all: Option<bool>,
}

#[async_trait]
impl Tool for Edit {
    fn name(&self) -> &str {
        "Edit"
    }

    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "file_path": {"type": "string"},
            "old_string": {"type": "string"},
            "new_string": {"type": "string"},
            "replace_all": {"type": "boolean"},
        });
        let description = "Replace exact text, given without line numbers. It must occur once, unless replace_all.";
        spec(
            self.name(),
            description,
            properties,
            &["file_path", "old_string", "new_string"],
        )
    }

    fn prepare(&self, input: &mut Json, cx: &ToolContext) -> Result<Access, String> {
        let edit: Input = parse_input(input)?;
        if edit.old_string == edit.new_string {
            return Err(
                "`old_string` and `new_string` are the same, so there is nothing to change.".into(),
            );
        }
        let text = edit.new_string.to_owned();
        Ok(Access::Write {
            path: settle_path(input, "file_path", cx)?,
            text,
        })
    }

    async fn call(&self, input: Json, cx: &ToolContext) -> ToolOutput {
        edit(&input, cx).into()
    }
}

fn edit(input: &Json, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
    let input: Input = parse_input(input)?;
    let path = Path::new(input.file_path);
    let shown = cx.show(path);
    let changed = change_file(path, Extent::Part, cx, |content, charset| match content {
        None | Some([]) if input.old_string.is_empty() => Ok(input.new_string.into()),
        None => Err(format!("{shown} does not exist. Write creates a file.").into()),
        Some(content) => input.apply(content, charset, &shown),
    })?;
    let response = changed.describe(json!({
        "filePath": input.file_path,
        "oldString": input.old_string,
        "newString": input.new_string,
        "userModified": false,
        "replaceAll": input.replace_all == Some(true),
    }));
    Ok(ToolOutput::with_response(
        format!("Edited {shown}."),
        response,
    ))
}

impl Input<'_> {
    /// The content of the file `name` after the edit.
    fn apply(&self, content: &[u8], charset: Charset, name: &str) -> Result<Vec<u8>, ToolError> {
        if self.old_string.is_empty() {
            return Err(format!("`old_string` is empty, but {name} is not.").into());
        }
        charset.admit(self.old_string, name)?;
        charset.admit(self.new_string, name)?;
        let found = occurrences(content, self.old_string);
        let is_doubtful = |place: &Range<usize>| charset.may_split_character(content, place.start);
        let fault = match found.len() {
            0 if self.old_string.contains("[secret:") => {
                "A `[secret:…]` marker is not in the file. Edit the text around it.".into()
            }
            0 => format!("`old_string` is not in {name}. Read the file and copy the text exactly."),
            count @ 2.. if self.replace_all != Some(true) => format!(
                "`old_string` occurs {count} times in {name}. Add the lines around it, or set `replace_all`."
            ),
            _ if found.iter().any(is_doubtful) => format!(
                "{name} is not UTF-8, and `old_string` may start inside one of its characters. Start it elsewhere."
            ),
            _ => return Ok(substitute(content, &found, self.new_string)),
        };
        Err(fault.into())
    }
}

/// Where `text` is in `content`, with either line ending matching the other.
fn occurrences(content: &[u8], text: &str) -> Vec<Range<usize>> {
    let mut plain = Vec::with_capacity(content.len());
    let mut dropped = Vec::new();
    let mut done = 0;
    for at in memmem::find_iter(content, b"\r\n") {
        plain.extend_from_slice(&content[done..at]);
        dropped.push(plain.len());
        done = at + 1;
    }
    plain.extend_from_slice(&content[done..]);
    let original = |at: usize| at + dropped.partition_point(|&dropped| dropped < at);
    let text = text.replace("\r\n", "\n");
    memmem::find_iter(&plain, &text)
        .map(|at| original(at)..original(at + text.len()))
        .collect()
}

/// Each replacement takes the line ending of the line that it starts on.
fn substitute(content: &[u8], places: &[Range<usize>], text: &str) -> Vec<u8> {
    let lf = text.replace("\r\n", "\n");
    let crlf = lf.replace('\n', "\r\n");
    let is_crlf = |at: usize| {
        let end = memchr(b'\n', &content[at..])
            .map(|n| at + n)
            .or_else(|| memrchr(b'\n', content));
        end.is_some_and(|end| content[..end].ends_with(b"\r"))
    };
    let mut edited = Vec::with_capacity(content.len());
    let mut done = 0;
    for place in places {
        edited.extend_from_slice(&content[done..place.start]);
        let takes_crlf = crlf != lf && is_crlf(place.start);
        edited.extend(if takes_crlf { &crlf } else { &lf }.bytes());
        done = place.end;
    }
    edited.extend_from_slice(&content[done..]);
    edited
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(content: &[u8], old: &str, new: &str) -> Vec<u8> {
        substitute(content, &occurrences(content, old), new)
    }

    #[test]
    fn keeps_mixed_endings_and_bytes_that_are_not_utf8() {
        assert_eq!(
            edited(b"a\r\nb\xe9\na\nend", "a", "x\ny"),
            b"x\r\ny\r\nb\xe9\nx\ny\nend"
        );
    }

    #[test]
    fn editing_a_crlf_file_equals_editing_its_lf_twin() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut text = |len| {
                (0..len)
                    .filter_map(|_| rng.choice(['a', 'é', '\n']))
                    .collect::<String>()
            };
            let content = text(20) + "\n";
            let old = text(2);
            let new = text(3);
            let expected = content.replace(&old, &new).replace('\n', "\r\n");
            assert_eq!(
                edited(content.replace('\n', "\r\n").as_bytes(), &old, &new),
                expected.as_bytes()
            );
        }
    }
}
