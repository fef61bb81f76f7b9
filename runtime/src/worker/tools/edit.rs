//! The Edit tool. It works on bytes, so whatever it doesn't replace stays exactly as it was.

use std::{ops::Range, path::Path};

use async_trait::async_trait;
use memchr::{memchr, memmem, memrchr};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{
    Tool, ToolContext, ToolOutput, file_change::change_file, input::settle_path, parse_input, spec,
    tool::Failure,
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
            "old_string": {"type": "string", "description": "Exact text from the file, without line numbers"},
            "new_string": {"type": "string"},
            "replace_all": {"type": "boolean"},
        });
        let description =
            "Replace old_string with new_string in a file. It must occur once, unless replace_all.";
        spec(
            self.name(),
            description,
            properties,
            &["file_path", "old_string", "new_string"],
        )
    }

    fn prepare(&self, input: &mut Json, cx: &ToolContext) -> Result<Access, String> {
        let Input {
            old_string,
            new_string,
            ..
        } = parse_input(input)?;
        if old_string == new_string {
            return Err(
                "`old_string` and `new_string` are the same, so there is nothing to change.".into(),
            );
        }
        let text = new_string.to_owned();
        Ok(Access::Write {
            path: settle_path(input, "file_path", cx)?,
            text,
        })
    }

    async fn call(&self, input: Json, cx: &ToolContext) -> ToolOutput {
        edit(&input, cx).into()
    }
}

fn edit(input: &Json, cx: &ToolContext) -> Result<ToolOutput, Failure> {
    let Input {
        file_path,
        old_string,
        new_string,
        replace_all,
    } = parse_input(input)?;
    let path = Path::new(file_path);
    let replace_all = replace_all.unwrap_or(false);
    let shown = cx.show(path);
    let changed = change_file(path, cx, |content| {
        match content {
        None | Some([]) if old_string.is_empty() => Ok(new_string.into()),
        None => Err(format!("{shown} does not exist. Write creates a file.").into()),
        Some(_) if old_string.is_empty() => Err(format!("`old_string` is empty, but {shown} is not.").into()),
        Some(content) => match occurrences(content, old_string).as_slice() {
            [] if old_string.contains("[secret:") => {
                Err("A `[secret:…]` marker is not in the file. Edit the text around it.".to_owned().into())
            }
            [] => {
                Err(format!("`old_string` is not in {shown}. Read the file and copy the text exactly.")
                    .into())
            }
            found @ [_, _, ..] if !replace_all => Err(format!(
                "`old_string` occurs {} times in {shown}. Add the lines around it, or set `replace_all`.",
                found.len()
            )
            .into()),
            found => Ok(substitute(content, found, new_string)),
        },
    }
    })?;
    let response = changed.describe(json!({
        "filePath": file_path,
        "oldString": old_string,
        "newString": new_string,
        "userModified": false,
        "replaceAll": replace_all,
    }));
    Ok(ToolOutput::with_response(
        format!("Edited {shown}."),
        response,
    ))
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
        edited.extend_from_slice(
            if crlf != lf && is_crlf(place.start) {
                &crlf
            } else {
                &lf
            }
            .as_bytes(),
        );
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
