//! Many objects in one folder of a few files, which is far quicker to write and sync than a file for each.
//!
//! `data` holds content end to end. `index` says where each object is: there, or in one of git's packs beside it.

use std::{
    collections::HashMap,
    fs,
    io::{self, BufWriter, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::{
    borrowed::{BlobId, Borrowed},
    store::ObjectId,
};
use crate::base::{file::replace_durably, path::entries};

const HEADER: &[u8] = b"skillrun pack 1\n";
const INDEX: &str = "index";
const DATA: &str = "data";
/// An id, a tag, and the twenty bytes of a [`Place`].
const RECORD_BYTES: usize = 53;

/// Where a pack holds an object.
#[derive(Clone, Copy)]
enum Place {
    Data { offset: u64, length: u64 },
    Git(BlobId),
}

impl Place {
    fn encode(self, id: ObjectId) -> Vec<u8> {
        match self {
            Self::Data { offset, length } => {
                let (offset, length) = (offset.to_le_bytes(), length.to_le_bytes());
                [&id.0[..], b"d", &offset, &length, &[0; 4]].concat()
            }
            Self::Git(blob) => [&id.0[..], b"g", &blob].concat(),
        }
    }

    fn decode(record: &[u8; RECORD_BYTES]) -> Option<Self> {
        match record[size_of::<ObjectId>()..].split_first()? {
            (b'd', rest) => {
                let (offset, rest) = rest.split_first_chunk()?;
                Some(Self::Data {
                    offset: u64::from_le_bytes(*offset),
                    length: u64::from_le_bytes(*rest.first_chunk()?),
                })
            }
            (b'g', blob) => Some(Self::Git(blob.try_into().ok()?)),
            _ => None,
        }
    }
}

/// A finished pack. It never changes.
pub(super) struct Pack {
    pub dir: PathBuf,
    index: Vec<u8>,
    borrowed: OnceLock<Borrowed>,
}

impl Pack {
    /// Nothing for a folder whose writer has not finished.
    fn open(dir: &Path) -> Option<Self> {
        let index = fs::read(dir.join(INDEX)).ok()?;
        index.starts_with(HEADER).then(|| Self {
            dir: dir.to_owned(),
            index,
            borrowed: OnceLock::new(),
        })
    }

    /// The index goes first, so that half a pack is never taken for a whole one.
    pub fn remove(dir: &Path) -> io::Result<()> {
        fs::remove_file(dir.join(INDEX)).ok();
        fs_err::remove_dir_all(dir)
    }

    fn records(&self) -> &[[u8; RECORD_BYTES]] {
        self.index[HEADER.len()..].as_chunks().0
    }

    pub fn ids(&self) -> impl Iterator<Item = ObjectId> {
        let ids = self
            .records()
            .iter()
            .flat_map(|record| record.first_chunk());
        ids.copied().map(ObjectId)
    }

    pub fn has(&self, id: ObjectId) -> bool {
        self.place(id).is_some()
    }

    /// Whether it has the object, and not in a pack of git's that has been spoilt since.
    pub fn can_give(&self, id: ObjectId) -> bool {
        match self.place(id) {
            Some(Place::Git(blob)) => self.borrowed().has(blob),
            place => place.is_some(),
        }
    }

    fn borrowed(&self) -> &Borrowed {
        self.borrowed.get_or_init(|| Borrowed::open(&self.dir))
    }

    fn place(&self, id: ObjectId) -> Option<Place> {
        let records = self.records();
        let found = records.binary_search_by_key(&&id.0[..], |record| &record[..id.0.len()]);
        Place::decode(&records[found.ok()?])
    }

    /// The caller checks the content against its id.
    pub fn read(&self, id: ObjectId) -> Option<Vec<u8>> {
        match self.place(id)? {
            Place::Data { offset, length } => {
                let data = fs::File::open(self.dir.join(DATA)).ok()?;
                let mut bytes = vec![0; length.min(data.metadata().ok()?.len()) as usize];
                data.read_exact_at(&mut bytes, offset).ok()?;
                Some(bytes)
            }
            Place::Git(blob) => self.borrowed().read(blob),
        }
    }
}

/// The folder of a store's packs.
pub(super) struct Packs {
    dir: PathBuf,
    opened: Mutex<HashMap<PathBuf, Arc<Pack>>>,
}

impl Packs {
    pub fn new(dir: PathBuf) -> Self {
        Self {
            dir,
            opened: Mutex::default(),
        }
    }

    /// Finished or not.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        entries(&self.dir).map(|folder| folder.path())
    }

    /// The folder is listed each time, since another process may have added a pack or swept one away.
    pub fn all(&self) -> Vec<Arc<Pack>> {
        let mut opened = self.opened.lock();
        let mut open = |dir: PathBuf| {
            let known = opened.remove(&dir);
            let pack = known.or_else(|| Pack::open(&dir).map(Arc::new))?;
            Some((dir, pack))
        };
        *opened = self.folders().filter_map(&mut open).collect();
        opened.values().cloned().collect()
    }

    pub fn create(&self) -> io::Result<PackWriter> {
        fs_err::create_dir_all(&self.dir)?;
        let dir = tempfile::Builder::new().prefix("").tempdir_in(&self.dir)?;
        let data = BufWriter::new(fs_err::File::create(dir.path().join(DATA))?);
        Ok(PackWriter {
            dir,
            written: Mutex::new(Written {
                data,
                length: 0,
                places: HashMap::new(),
            }),
        })
    }
}

/// A pack that is being written, by any number of threads. Dropped unfinished, it leaves nothing.
pub(super) struct PackWriter {
    dir: TempDir,
    written: Mutex<Written>,
}

struct Written {
    data: BufWriter<fs_err::File>,
    length: u64,
    places: HashMap<ObjectId, Place>,
}

impl PackWriter {
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn add(&self, id: ObjectId, bytes: &[u8]) -> io::Result<()> {
        let written = &mut *self.written.lock();
        if !written.places.contains_key(&id) {
            written.data.write_all(bytes)?;
            let place = Place::Data {
                offset: written.length,
                length: bytes.len() as u64,
            };
            written.places.insert(id, place);
            written.length += bytes.len() as u64;
        }
        Ok(())
    }

    /// The pack of git's that holds the blob must have been linked into [`Self::dir`].
    pub fn add_borrowed(&self, id: ObjectId, blob: BlobId) {
        let places = &mut self.written.lock().places;
        places.entry(id).or_insert(Place::Git(blob));
    }

    /// Returns when the pack would survive a power cut.
    pub fn finish(self) -> io::Result<()> {
        let Written { data, places, .. } = self.written.into_inner();
        if places.is_empty() {
            return Ok(());
        }
        data.into_inner()?.sync_all()?;
        let mut places = Vec::from_iter(places);
        places.sort_unstable_by_key(|(id, _)| *id);
        let mut index = HEADER.to_vec();
        for (id, place) in places {
            index.extend(place.encode(id));
        }
        replace_durably(&self.dir.path().join(INDEX), &index)?;
        let dir = self.dir.keep();
        fs_err::File::open(dir.parent().unwrap_or(&dir))?.sync_all()
    }
}
