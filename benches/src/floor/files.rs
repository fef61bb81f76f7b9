//! The floor's snapshots: each file is hashed, and new content is kept.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

pub const STORE: &str = "../floor-objects";

/// The hash of the workspace's files, all of which would survive a power cut.
pub fn snapshot() -> String {
    fs::create_dir_all(STORE).unwrap();
    keep_folder(Path::new("."))
}

fn keep_folder(folder: &Path) -> String {
    let mut listing = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let path = entry.path();
        let hash = match entry.file_type().unwrap().is_dir() {
            true if path.ends_with(".git") => continue,
            true => keep_folder(&path),
            false => keep(&fs::read(&path).unwrap()),
        };
        listing.push(format!("{hash} {}\n", path.display()));
    }
    listing.sort();
    keep(listing.concat().as_bytes())
}

fn keep(content: &[u8]) -> String {
    let hash = blake3::hash(content).to_string();
    if let Ok(mut file) = File::create_new(Path::new(STORE).join(&hash)) {
        file.write_all(content).unwrap();
        file.sync_all().unwrap();
    }
    hash
}
