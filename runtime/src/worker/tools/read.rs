//! The Read tool.

use std::{
    io::{BufRead, BufReader, Read as _},
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{
    Tool, ToolContext, ToolOutput,
    input::settle_path,
    parse_input, spec,
    tool::{Failure, blocking},
};
use crate::{
    model::{Image, ToolSpec},
    policy::Access,
};

const DEFAULT_LINES: usize = 2000;
const MOST_BYTES: usize = 64_000;
const LONGEST_LINE: usize = 8000;
/// The model services take 5 MB of base64.
const LARGEST_IMAGE: u64 = 3_750_000;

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
            "file_path": {"type": "string", "description": "Absolute, or from the workspace root"},
            "offset": {"type": "integer", "description": "First line, from 1"},
            "limit": {"type": "integer", "description": "Number of lines"},
        });
        spec(
            self.name(),
            "Read a text file, with line numbers added, or an image.",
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
pub(super) fn regular_size(path: &Path, cx: &ToolContext) -> Result<u64, Failure> {
    match path.metadata() {
        Ok(metadata) if metadata.is_file() => Ok(metadata.len()),
        Ok(metadata) if metadata.is_dir() => {
            Err(format!("{} is a folder. Glob lists its files.", cx.show(path)).into())
        }
        Ok(_) => Err(format!("{} is not a regular file.", cx.show(path)).into()),
        Err(cause) => Err(format!("Can't open {}: {cause}", path.display()).into()),
    }
}

fn read(input: &Input, cx: &ToolContext) -> Result<ToolOutput, Failure> {
    let path = &input.file_path;
    let size = regular_size(path, cx)?;
    let mut file = BufReader::new(fs_err::File::open(path)?);
    let start = file.fill_buf()?;
    match image_type(start) {
        Some(_) if size > LARGEST_IMAGE => Err(format!(
            "{} has {size} bytes, and an image may have {LARGEST_IMAGE}.",
            cx.show(path)
        )
        .into()),
        Some(media_type) => {
            let response =
                json!({"type": "image", "file": {"type": media_type, "originalSize": size}});
            Ok(ToolOutput {
                image: image_from(&fs_err::read(path)?),
                ..ToolOutput::with_response(cx.show(path), response)
            })
        }
        None if start.contains(&0) || start.starts_with(b"%PDF-") => Err(format!(
            "{} is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image.",
            cx.show(path)
        )
        .into()),
        None => read_lines(file, input, cx),
    }
}

/// The image in `bytes`, if a model can be shown it.
pub(crate) fn image_from(bytes: &[u8]) -> Option<Image> {
    let media_type = image_type(bytes).filter(|_| bytes.len() as u64 <= LARGEST_IMAGE)?;
    Some(Image {
        media_type,
        base64: STANDARD.encode(bytes),
    })
}

fn image_type(start: &[u8]) -> Option<&'static str> {
    match start {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [
            b'R',
            b'I',
            b'F',
            b'F',
            _,
            _,
            _,
            _,
            b'W',
            b'E',
            b'B',
            b'P',
            ..,
        ] => Some("image/webp"),
        _ => None,
    }
}

fn read_lines(
    mut file: impl BufRead,
    input: &Input,
    cx: &ToolContext,
) -> Result<ToolOutput, Failure> {
    let first = input.offset.unwrap_or(1).max(1);
    let limit = input
        .limit
        .filter(|&limit| limit > 0)
        .unwrap_or(DEFAULT_LINES);
    let mut lines = Vec::new();
    let mut bytes = 0;
    let mut total = 0;
    while !file.fill_buf()?.is_empty() {
        total += 1;
        if total >= first && lines.len() < limit && bytes < MOST_BYTES {
            let line = next_line(&mut file, cx)?;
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

fn next_line(file: &mut impl BufRead, cx: &ToolContext) -> std::io::Result<String> {
    // More is read than is shown, so that the cut can't leave half of a secret unmasked.
    let mut bytes = Vec::new();
    file.take(2 * LONGEST_LINE as u64)
        .read_until(b'\n', &mut bytes)?;
    if !bytes.ends_with(b"\n") {
        file.skip_until(b'\n')?;
    }
    let line = String::from_utf8_lossy(&bytes);
    Ok(shorten(
        line.trim_start_matches('\u{feff}'),
        LONGEST_LINE,
        cx,
    ))
}

/// One line of a file, masked, without its ending, and cut to about `longest` bytes.
pub(super) fn shorten(line: &str, longest: usize, cx: &ToolContext) -> String {
    let line = cx
        .processes
        .masker()
        .mask(line.trim_end_matches(['\n', '\r']));
    if line.len() > longest {
        format!(
            "{}[… the line goes on]",
            &line[..line.floor_char_boundary(longest)]
        )
    } else {
        line.into_owned()
    }
}
