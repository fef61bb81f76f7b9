//! Reading a file that a person wrote.

use std::{
    io::{self, Read},
    path::Path,
};

/// Far above any settings file.
pub(crate) const CONFIG_MIB: u64 = 16;

/// Refuses a huge file without reading it all.
pub fn read_text(path: &Path, most_mib: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    fs_err::File::open(path)?.take((most_mib << 20) + 1).read_to_end(&mut bytes)?;
    let refuse = |cause: &str| io::Error::other(format!("{}: {cause}", path.display()));
    if bytes.len() as u64 > most_mib << 20 {
        return Err(refuse(&format!("the file is over {most_mib} MiB")));
    }
    String::from_utf8(bytes).map_err(|_| refuse("the file is not UTF-8 text; save it as UTF-8"))
}
