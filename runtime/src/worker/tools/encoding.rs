//! Changing a file's text without changing how it is stored.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use memchr::{memchr_iter, memmem};

use super::tool::ToolError;

const BOM: &str = "\u{feff}";

/// How a file's bytes stand for text.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Charset {
    Utf8,
    /// It starts with a byte order mark.
    Utf16(&'static Encoding),
    /// Such as GBK or Latin-1. Nothing in the file says which, so only its ASCII can be relied on.
    Unknown,
}

impl Charset {
    /// A file's charset, and its content as UTF-8. Unknown bytes stay as they are.
    pub fn decode(bytes: &[u8]) -> (Self, Cow<'_, [u8]>) {
        let encoding = Encoding::for_bom(bytes).map_or(UTF_8, |(encoding, _)| encoding);
        match encoding.decode_without_bom_handling_and_without_replacement(bytes) {
            None => (Self::Unknown, bytes.into()),
            Some(_) if encoding == UTF_8 => (Self::Utf8, bytes.into()),
            Some(text) => (Self::Utf16(encoding), text.into_owned().into_bytes().into()),
        }
    }

    /// The reverse of [`Self::decode`].
    pub fn encode(self, content: &[u8]) -> Cow<'_, [u8]> {
        let Self::Utf16(encoding) = self else {
            return content.into();
        };
        let bytes_of = if encoding == UTF_16BE {
            u16::to_be_bytes
        } else {
            u16::to_le_bytes
        };
        let text = String::from_utf8_lossy(content);
        text.encode_utf16().flat_map(bytes_of).collect()
    }

    /// Fails unless `text` can go into the file `name`.
    pub fn admit(self, text: &str, name: &str) -> Result<(), ToolError> {
        if self == Self::Unknown && !text.is_ascii() {
            return Err(format!(
                "{name} is not UTF-8, and its encoding can't be told, so it was left untouched. \
                 Change only ASCII text with Edit, or use a command that is told the encoding, such as iconv."
            )
            .into());
        }
        Ok(())
    }

    /// Whether the byte at `index` looks like ASCII but may be half of a character, as in GBK and Shift JIS.
    pub fn may_split_character(self, content: &[u8], index: usize) -> bool {
        let follows_lead = index > 0 && !content[index - 1].is_ascii();
        self == Self::Unknown && follows_lead && content[index] >= b'@'
    }
}

/// `text` with the byte order mark and the usual line ending of `old`. Read shows neither.
pub(super) fn in_style_of(old: &[u8], text: &str) -> String {
    let crlf_lines = memmem::find_iter(old, b"\r\n").count();
    let mut text = if 2 * crlf_lines > memchr_iter(b'\n', old).count() {
        text.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        text.to_owned()
    };
    if old.starts_with(BOM.as_bytes()) && !text.starts_with(BOM) {
        text.insert_str(0, BOM);
    }
    text
}
