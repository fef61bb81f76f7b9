//! The Read tool.

use std::{
    io::{BufRead, BufReader, Read as _},
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{
    Tool, ToolContext, ToolOutput,
    image::{self, image_from},
    input::settle_path,
    parse_input, spec,
    tool::{ToolError, blocking},
};
use crate::{model::ToolSpec, policy::Access};

/// The largest file that Write and Edit change, and whose content is therefore noted.
pub(super) const LARGEST_FILE: u64 = 16 << 20;
const DEFAULT_LINES: usize = 2000;
const MOST_BYTES: usize = 64_000;
const LONGEST_LINE: usize = 8000;
const GOES_ON: &str = "[… the line goes on]";

pub struct Read;

#[derive(Deserialize)]
struct Input {
    file_path: PathBuf,
    offset: Option<usize>,
    limit: Option<usize>,
}

#[async_trait]
impl Tool for Read {
    fn name(&self) -> &str {
        "Read"
    }

    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "file_path": {"type": "string"},
            "offset": {"type": "integer"},
            "limit": {"type": "integer"},
        });
        spec(
            self.name(),
            "Read an image, or `limit` numbered lines from line `offset`. Paths may be relative.",
            properties,
            &["file_path"],
        )
    }

    fn prepare(&self, input: &mut Json, cx: &ToolContext) -> Result<Access, String> {
        parse_input::<Input>(input)?;
        settle_path(input, "file_path", cx).map(Access::Read)
    }

    async fn call(&self, input: Json, cx: &ToolContext) -> ToolOutput {
        blocking(cx, move |cx| read(&parse_input(&input)?, cx)).await
    }
}

/// The size of a file that is safe to open. A pipe or a device could block for ever.
pub(super) fn regular_size(path: &Path, cx: &ToolContext) -> Result<u64, ToolError> {
    match path.metadata() {
        Ok(metadata) if metadata.is_file() => Ok(metadata.len()),
        Ok(metadata) if metadata.is_dir() => {
            Err(format!("{} is a folder. Glob lists its files.", cx.show(path)).into())
        }
        Ok(_) => Err(format!("{} is not a regular file.", cx.show(path)).into()),
        Err(cause) => Err(format!("Can't open {}: {cause}", path.display()).into()),
    }
}

fn read(input: &Input, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
    let path = &input.file_path;
    let size = regular_size(path, cx)?;
    let shown = cx.show(path);
    if size <= LARGEST_FILE {
        cx.shell.seen.note(path, &fs_err::read(path)?);
    }
    let mut file = BufReader::new(fs_err::File::open(path)?);
    if let Some(media_type) = image::media_type(file.fill_buf()?) {
        let mut bytes = Vec::new();
        file.take(image::LARGEST_BYTES + 1)
            .read_to_end(&mut bytes)?;
        let image = image_from(&bytes).map_err(|fault| format!("{shown} {fault}."))?;
        let response = json!({"type": "image", "file": {"type": media_type, "originalSize": size}});
        return Ok(ToolOutput {
            image: Some(image),
            ..ToolOutput::with_response(shown, response)
        });
    }
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file);
    let mut text = BufReader::new(cx.processes.masker().across_lines(decoded));
    let start = text.fill_buf()?;
    if start.contains(&0) || start.starts_with(b"%PDF-") {
        return Err(format!("{shown} is neither text nor a PNG, JPEG, GIF or WebP image.").into());
    }
    read_lines(text, input, cx)
}

fn read_lines(
    mut file: impl BufRead,
    input: &Input,
    cx: &ToolContext,
) -> Result<ToolOutput, ToolError> {
    let first = input.offset.unwrap_or(1).max(1);
    let limit = input
        .limit
        .filter(|&limit| limit > 0)
        .unwrap_or(DEFAULT_LINES);
    let longest = if limit == 1 { MOST_BYTES } else { LONGEST_LINE };
    let mut lines = Vec::new();
    let mut bytes = 0;
    let mut total = 0;
    while !file.fill_buf()?.is_empty() {
        total += 1;
        if total >= first && lines.len() < limit && bytes < MOST_BYTES {
            let line = next_line(&mut file, longest, cx)?;
            bytes += line.len() + 1;
            lines.push(line);
        } else {
            file.skip_until(b'\n')?;
        }
    }

    let mut text: String = lines
        .iter()
        .zip(0..)
        .map(|(line, n)| format!("{}\t{line}\n", first + n))
        .collect();
    match first.saturating_add(lines.len()) {
        _ if lines.is_empty() => text = format!("(The file has {total} lines.)"),
        next if next <= total => {
            text += &format!("(The file has {total} lines. Read on with offset {next}.)")
        }
        _ => drop(text.pop()),
    }
    if limit > 1 && lines.iter().any(|line| line.ends_with(GOES_ON)) {
        text += "\n(With limit 1, more of a long line is shown.)";
    }
    if text.contains(char::REPLACEMENT_CHARACTER) {
        text += "\n(\u{fffd} may stand for bytes that are not UTF-8.)";
    }
    let file = json!({
        "filePath": input.file_path.to_string_lossy(),
        "content": lines.join("\n"),
        "numLines": lines.len(),
        "startLine": first,
        "totalLines": total,
    });
    Ok(ToolOutput::with_response(
        text,
        json!({"type": "text", "file": file}),
    ))
}

fn next_line(file: &mut impl BufRead, longest: usize, cx: &ToolContext) -> std::io::Result<String> {
    // More is read than is shown, so that the cut can't leave half of a secret unmasked.
    let mut bytes = Vec::new();
    file.take(2 * longest as u64)
        .read_until(b'\n', &mut bytes)?;
    if !bytes.ends_with(b"\n") {
        file.skip_until(b'\n')?;
    }
    let line = String::from_utf8_lossy(&bytes);
    let line = cx.processes.masker().mask(&line);
    Ok(shorten(&line, 0, longest))
}

/// About `longest` bytes of a line, without its ending, that include the offset `focus`.
pub(super) fn shorten(line: &str, focus: usize, longest: usize) -> String {
    let line = line.trim_end_matches(['\n', '\r']);
    let latest_start = line.len().saturating_sub(longest);
    let start = line.floor_char_boundary(focus.saturating_sub(longest / 2).min(latest_start));
    let end = line.ceil_char_boundary(start + longest);
    let before = if start > 0 { "[…]" } else { "" };
    let after = if end < line.len() { GOES_ON } else { "" };
    [before, &line[start..end], after].concat()
}
