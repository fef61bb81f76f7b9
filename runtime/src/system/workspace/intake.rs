//! Takes a batch of content into the store in the cheapest form: a file for each of a few objects, a pack for many,
//! and no copy at all of much that git has packed.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{
    borrowed::{BlobHasher, Lender},
    error::Result,
    pack::{Pack, PackWriter},
    store::{MAX_KEPT_BYTES, ObjectId, Store},
};

/// So many objects of a batch get files of their own.
const MAX_LOOSE: u64 = 16;
/// So much of a batch is copied before git is looked to. A borrowed pack stays on the disk until a sweep.
const MAX_COPIED_BYTES: u64 = 1 << 20;
/// Larger files are streamed.
const MAX_BUFFERED_BYTES: u64 = 1 << 20;

/// One batch, which any number of threads may add to.
pub(super) struct Intake<'a> {
    store: &'a Store,
    count: AtomicU64,
    copied_bytes: AtomicU64,
    earlier: OnceLock<Vec<Arc<Pack>>>,
    lender: OnceLock<Option<Lender>>,
    writer: OnceLock<io::Result<PackWriter>>,
}

impl Store {
    /// What `work` adds can be read once this has returned. The caller holds the store.
    pub(super) fn take_in<T>(&self, work: impl FnOnce(&Intake) -> Result<T>) -> Result<T> {
        let intake = Intake {
            store: self,
            count: AtomicU64::new(0),
            copied_bytes: AtomicU64::new(0),
            earlier: OnceLock::new(),
            lender: OnceLock::new(),
            writer: OnceLock::new(),
        };
        let result = work(&intake)?;
        if let Some(writer) = intake.writer.into_inner() {
            writer?.finish()?;
        }
        Ok(result)
    }
}

impl Intake<'_> {
    pub fn put(&self, bytes: &[u8]) -> Result<ObjectId> {
        let id = ObjectId::of(bytes);
        let size = bytes.len() as u64;
        if self.is_stored(id, size) {
            return Ok(id);
        }
        if self.count.fetch_add(1, Relaxed) < MAX_LOOSE {
            return self.store.put(bytes);
        }
        if let Some(lender) = self.lender(size) {
            let mut blob = BlobHasher::new(size);
            blob.update(bytes);
            if self.borrow(lender, id, blob)? {
                return Ok(id);
            }
        }
        self.copied_bytes.fetch_add(size, Relaxed);
        self.writer()?.add(id, bytes)?;
        Ok(id)
    }

    pub fn put_file(&self, mut file: File, size: u64) -> Result<ObjectId> {
        if size <= MAX_BUFFERED_BYTES {
            let mut bytes = Vec::with_capacity(size as usize + 1);
            file.take(MAX_KEPT_BYTES).read_to_end(&mut bytes)?;
            return self.put(&bytes);
        }
        if size > MAX_KEPT_BYTES {
            return Ok(ObjectId::of_reader(file)?);
        }
        if let Some(lender) = self.lender(size) {
            let (id, blob) = hash_both_ways(&file, size)?;
            if self.is_stored(id, size) || self.borrow(lender, id, blob)? {
                return Ok(id);
            }
            file.rewind()?;
        }
        self.store.put_copy(file)
    }

    /// Has the batch take no other pack's content as stored. Call it first.
    pub fn rely_on(&self, packs: Vec<Arc<Pack>>) {
        self.earlier.get_or_init(|| packs);
    }

    fn is_stored(&self, id: ObjectId, size: u64) -> bool {
        let earlier = self.earlier.get_or_init(|| self.store.packs.all());
        earlier.iter().any(|pack| pack.can_give(id)) || self.store.has_loose(id, size)
    }

    /// Nothing while `size` more bytes may still be copied.
    fn lender(&self, size: u64) -> Option<&Lender> {
        if self.copied_bytes.load(Relaxed) + size > MAX_COPIED_BYTES {
            self.lender
                .get_or_init(|| Lender::around(&self.store.workspace));
        }
        self.lender.get()?.as_ref()
    }

    fn borrow(&self, lender: &Lender, id: ObjectId, blob: BlobHasher) -> Result<bool> {
        let writer = self.writer()?;
        let lent = blob
            .finish()
            .filter(|blob| lender.lend(*blob, writer.dir()));
        Ok(lent.map(|blob| writer.add_borrowed(id, blob)).is_some())
    }

    fn writer(&self) -> io::Result<&PackWriter> {
        let writer = self.writer.get_or_init(|| self.store.packs.create());
        writer
            .as_ref()
            .map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }
}

/// In one pass, so that both are of the same content even if the file is changing.
fn hash_both_ways(file: &File, size: u64) -> io::Result<(ObjectId, BlobHasher)> {
    let mut reader = BufReader::with_capacity(1 << 16, file);
    let mut ours = blake3::Hasher::new();
    let mut gits = BlobHasher::new(size);
    while let chunk @ [_, ..] = reader.fill_buf()? {
        ours.update(chunk);
        gits.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok((ObjectId(ours.finalize().into()), gits))
}
