//! Our parts of HANDOFF.md. Each sits between markers, one per skill; all other text is a person's and is kept.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::base::file::{CONFIG_MIB, replace};

pub const NAME: &str = "HANDOFF.md";

const MARK: &str = "<!-- skillrun:";
const BEGIN: &str = "<!-- skillrun:begin ";
const END: &str = "<!-- skillrun:end -->";

/// Puts `text` in place of the skill's earlier part, or after what the file already holds.
pub fn write(root: &Path, skill: &str, run: &str, text: &str) -> io::Result<PathBuf> {
    let path = root.join(NAME);
    let mut content = without(&read(&path)?, &opening(skill));
    if !content.is_empty() {
        content.push(b'\n');
    }
    // The text quotes commands' output and the model, neither of which may end our part early.
    let text = text.trim_end().replace(MARK, "&lt;!-- skillrun:");
    writeln!(content, "{}run={run} -->\n{text}\n{END}", opening(skill))?;
    replace(&path, &content)?;
    Ok(path)
}

/// Removes the skill's part, and the file if nothing else is in it.
pub fn clear(root: &Path, skill: &str) -> io::Result<()> {
    let path = root.join(NAME);
    if !path
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file())
    {
        return Ok(());
    }
    let content = read(&path)?;
    match without(&content, &opening(skill)) {
        rest if rest == content => Ok(()),
        rest if rest.trim_ascii().is_empty() => fs_err::remove_file(path),
        rest => replace(&path, &rest),
    }
}

/// What a person wrote, if anything.
pub(crate) fn personal(content: &[u8]) -> Option<Vec<u8>> {
    Some(without(content, BEGIN)).filter(|rest| !rest.trim_ascii().is_empty())
}

fn opening(skill: &str) -> String {
    format!(
        "{BEGIN}skill={} ",
        url::form_urlencoded::byte_serialize(skill.as_bytes()).collect::<String>()
    )
}

/// Drops each part whose first line starts with `opening`. One that lost its end marker stays, as a person's text.
fn without(content: &[u8], opening: &str) -> Vec<u8> {
    let mut kept = Vec::new();
    let mut start = None;
    let mut lines = content.split_inclusive(|&byte| byte == b'\n').peekable();
    while let Some(line) = lines.next() {
        let bare = line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(line)
            .trim_ascii();
        if bare.starts_with(BEGIN.as_bytes()) {
            start = bare.starts_with(opening.as_bytes()).then_some(kept.len());
        }
        kept.extend(line);
        if let Some(start) = start.take_if(|_| bare == END.as_bytes()) {
            kept.truncate(start);
            // Take back the line break that `write` added, unless that would join two lines.
            let before = kept
                .strip_suffix(b"\r\n")
                .or_else(|| kept.strip_suffix(b"\n"));
            let before = before.filter(|before| {
                before.ends_with(b"\n") || lines.peek().is_none_or(|next| *next == b"\n")
            });
            kept.truncate(before.map_or(start, <[u8]>::len));
        }
    }
    kept
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.len() > CONFIG_MIB << 20 => Err(io::Error::other(format!(
            "{} is over {CONFIG_MIB} MiB, so it was left alone",
            path.display()
        ))),
        Ok(metadata) if metadata.is_file() => fs_err::read(path),
        Ok(_) => Err(io::Error::other(format!(
            "{} is a link or a folder, so it was left alone",
            path.display()
        ))),
        Err(_) => Ok(Vec::new()),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_persons_text_comes_back_byte_for_byte() {
        let originals: [&[u8]; 5] = [
            b"notes\n",
            b"no final break",
            b"\xef\xbb\xbfcrlf\r\n",
            b"\xff\xfe\n\n",
            b"<!-- skillrun:begin skill=a torn\nmine\n",
        ];
        for original in originals {
            let dir = tempfile::tempdir().unwrap();
            let path = dir.path().join(NAME);
            fs::write(&path, original).unwrap();
            for skill in ["a", "a b -->", "a"] {
                write(dir.path(), skill, "1", &format!("stuck\n{END}\nstill ours")).unwrap();
            }
            let content = fs::read(&path).unwrap();
            assert_eq!(
                String::from_utf8_lossy(&content).matches("stuck").count(),
                2
            );
            assert_eq!(personal(&content).as_deref(), Some(original));
            clear(dir.path(), "a b -->").unwrap();
            clear(dir.path(), "a").unwrap();
            assert_eq!(fs::read(&path).unwrap(), original);
        }
    }

    #[test]
    fn a_file_that_was_all_ours_is_removed() {
        let dir = tempfile::tempdir().unwrap();
        let path = write(dir.path(), "a", "1", "stuck").unwrap();
        clear(dir.path(), "another").unwrap();
        assert!(path.exists());
        clear(dir.path(), "a").unwrap();
        assert!(!path.exists());
    }

    #[test]
    fn a_link_is_never_followed() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("target"), "precious").unwrap();
        std::os::unix::fs::symlink("target", dir.path().join(NAME)).unwrap();
        assert!(write(dir.path(), "a", "1", "stuck").is_err());
        clear(dir.path(), "a").unwrap();
        assert_eq!(
            fs::read_to_string(dir.path().join(NAME)).unwrap(),
            "precious"
        );
    }
}
