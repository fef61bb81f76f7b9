//! The bundle as a file: a gzipped tar archive. No name in it is ever used as a path to write to.

use std::{
    collections::BTreeMap,
    io::{self, BufReader, Read},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use serde::Deserialize;

use super::{Bundle, BundleError, FORMAT_VERSION, Result, SKILLS_FILE, damaged};
use crate::system::workspace::{ObjectId, split_paths};

/// Before compression.
pub(super) const MAX_BYTES: u64 = 500_000_000;

const MANIFEST: &str = "manifest.json";
const JOURNAL: &str = "journal.jsonl";
const CHANGED: &str = "changed";
const PACK: &str = "commits.pack";
const SEALS: &str = "seals/";
const OBJECTS: &str = "objects/";

impl Bundle {
    /// The file is for its owner alone, and appears whole or not at all.
    pub fn write(&self, path: &Path) -> Result<()> {
        let manifest = serde_json::to_vec(&self.manifest).map_err(io::Error::from)?;
        let changed: Vec<u8> = self
            .changed
            .iter()
            .flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat())
            .collect();
        let fixed = [
            (MANIFEST, &manifest),
            (JOURNAL, &self.journal),
            (SKILLS_FILE, &self.skills),
            (CHANGED, &changed),
            (PACK, &self.pack),
        ];
        let members = (fixed
            .into_iter()
            .map(|(name, content)| (name.to_owned(), content)))
        .chain(
            self.seals
                .iter()
                .map(|(name, content)| (format!("{SEALS}{name}"), content)),
        )
        .chain(
            self.objects
                .iter()
                .map(|content| (format!("{OBJECTS}{}", ObjectId::of(content)), content)),
        );

        let failed = |error: io::Error| {
            io::Error::new(
                error.kind(),
                format!("can't write {}: {error}", path.display()),
            )
        };
        let file =
            tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))
                .map_err(failed)?;
        let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
        // Each member has a header and is padded to a block, and two blocks end the archive.
        let mut size = 1024;
        for (name, content) in members {
            size += 512 + (content.len() as u64).next_multiple_of(512);
            if size >= MAX_BYTES {
                return Err(BundleError::TooLarge);
            }
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o600);
            archive
                .append_data(&mut header, name, content.as_slice())
                .map_err(failed)?;
        }
        let file = archive
            .into_inner()
            .and_then(GzEncoder::finish)
            .map_err(failed)?;
        file.as_file().sync_all().map_err(failed)?;
        file.persist(path).map_err(|error| failed(error.error))?;
        Ok(())
    }

    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let mut members = members(GzDecoder::new(BufReader::new(fs_err::File::open(path)?)))?;
        let mut member = |name: &str| {
            members
                .remove(name)
                .ok_or_else(|| damaged(format!("it has no {name}")))
        };
        let manifest = member(MANIFEST)?;
        match serde_json::from_slice(&manifest).map_err(damaged)? {
            Header {
                version: FORMAT_VERSION,
            } => {}
            Header { version: 0 } => return Err(damaged("it has no version")),
            Header { version } => return Err(BundleError::TooNew(version)),
        }
        let mut bundle = Self {
            manifest: serde_json::from_slice(&manifest).map_err(damaged)?,
            journal: member(JOURNAL)?,
            skills: member(SKILLS_FILE)?,
            changed: split_paths(&member(CHANGED)?).collect(),
            pack: member(PACK)?,
            seals: BTreeMap::new(),
            objects: Vec::new(),
        };
        for (name, content) in members {
            if let Some(seal) = name.strip_prefix(SEALS) {
                bundle.seals.insert(seal.to_owned(), content);
            } else if name.strip_prefix(OBJECTS) == Some(&ObjectId::of(&content).to_string()) {
                bundle.objects.push(content);
            } else {
                return Err(damaged(format!(
                    "{name:?} doesn't belong in it, or doesn't match its hash"
                )));
            }
        }
        Ok(bundle)
    }
}

fn members(unzipped: impl Read) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut archive = tar::Archive::new(unzipped.take(MAX_BYTES));
    let mut members = BTreeMap::new();
    for member in archive.entries().map_err(damaged)? {
        let mut member = member.map_err(damaged)?;
        if member.raw_file_position().saturating_add(member.size()) > MAX_BYTES {
            return Err(BundleError::TooLarge);
        }
        let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        let is_file = member.header().entry_type().is_file();
        if !is_file || members.contains_key(&name) {
            return Err(damaged(format!(
                "{name:?} is not a plain file, or comes twice"
            )));
        }
        member
            .read_to_end(members.entry(name).or_default())
            .map_err(damaged)?;
    }
    // The checksum is compared only when the end is reached.
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink()).map_err(damaged)?;
    if rest.limit() == 0 {
        Err(BundleError::TooLarge)
    } else {
        Ok(members)
    }
}
