//! Reading the files that people write, and replacing a file in one step.

use std::{
    fs::Permissions,
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

/// Far above any settings file.
pub(crate) const CONFIG_MIB: u64 = 16;

/// Refuses a huge file without reading it all.
pub(crate) fn read_bytes(path: &Path, most_mib: u64) -> io::Result<Vec<u8>> {
    let bytes = first_bytes(path, (most_mib << 20) + 1)?;
    if bytes.len() as u64 > most_mib << 20 {
        return Err(unreadable(
            path,
            &format!("the file is over {most_mib} MiB"),
        ));
    }
    Ok(bytes)
}

/// A file that must be UTF-8, exactly as it is.
pub fn read_text(path: &Path, most_mib: u64) -> io::Result<String> {
    // UTF-16 without its mark can be valid UTF-8, with a zero byte beside each letter.
    let text = String::from_utf8(read_bytes(path, most_mib)?)
        .ok()
        .filter(|text| !text.contains('\0'));
    text.ok_or_else(|| unreadable(path, "the file is not UTF-8 text; save it as UTF-8"))
}

/// The start of a text file, to look through: without a byte order mark, and with what is not UTF-8 replaced.
pub(crate) fn read_start(path: &Path, most_bytes: u64) -> io::Result<String> {
    // Opening a named pipe would wait for ever.
    if !path.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let bytes = first_bytes(path, most_bytes)?;
    if bytes.contains(&0) {
        return Err(io::Error::other("it is not text"));
    }
    Ok(encoding_rs::UTF_8.decode_with_bom_removal(&bytes).0.into())
}

fn first_bytes(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs_err::File::open(path)?
        .take(most)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn unreadable(path: &Path, cause: &str) -> io::Error {
    io::Error::other(format!("{}: {cause}", path.display()))
}

/// A settings file, if there is one, without a byte order mark and with `\n` line ends.
pub(crate) fn read_optional(path: &Path) -> io::Result<Option<String>> {
    match read_text(path, CONFIG_MIB) {
        Err(error) if is_missing(&error) => Ok(None),
        text => Ok(Some(
            text?.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
        )),
    }
}

/// Whether there is nothing at the path, also because a file stands where it has a folder.
pub(crate) fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Says whether there was a file to remove.
pub(crate) fn remove_if_present(path: &Path) -> io::Result<bool> {
    match fs_err::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true),
    }
}

/// Makes the folders that lead to a file.
pub(crate) fn create_parent(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs_err::create_dir_all)
}

/// For a person's file. It keeps its mode, and a link in its place is not followed.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let permissions = path
        .symlink_metadata()
        .map_or(Permissions::from_mode(0o666), |old| old.permissions());
    let file = written_beside(path, bytes, permissions)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

/// For a file of our own.
pub(crate) fn replace_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    Ok(written_beside(path, bytes, Permissions::from_mode(0o600))?
        .persist(path)
        .map(drop)?)
}

/// For a file of our own that the journal is about to rely on. It would survive a power cut.
pub(crate) fn replace_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = written_beside(path, bytes, Permissions::from_mode(0o600))?;
    file.persist(path)?.sync_all()?;
    fs_err::File::open(path.parent().unwrap_or(path))?.sync_all()
}

fn written_beside(
    path: &Path,
    bytes: &[u8],
    permissions: Permissions,
) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::Builder::new()
        .permissions(permissions)
        .tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    Ok(file)
}

/// `text` with the byte order mark and the line ends that `original` has.
pub fn saved_like(original: &str, text: &str) -> String {
    let mark = if original.starts_with('\u{feff}') {
        "\u{feff}"
    } else {
        ""
    };
    let line_end = if original.contains("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    format!("{mark}{}", text.replace('\n', line_end))
}

/// A file name that stands for these bytes.
pub fn short_hash(bytes: &[u8]) -> String {
    hex_hash(bytes, 16)
}

/// The first digits of the hash of some bytes.
pub(crate) fn hex_hash(bytes: impl AsRef<[u8]>, digits: usize) -> String {
    blake3::hash(bytes.as_ref()).to_hex()[..digits].to_owned()
}

/// When a file's content or status last changed. Unlike its modification time, that can't be set.
pub(crate) fn change_time(file: &std::fs::Metadata) -> SystemTime {
    UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
}
