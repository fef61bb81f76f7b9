//! Keeps a command's output within fixed bounds, in memory and on disk.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use encoding_rs::UTF_8;

use super::{Exit, Finished, Job, Streams, add_mask, job::Unmasked, tail::TailWriter};
use crate::base::{Masker, text::gap};

/// Output up to this size is kept whole in memory.
pub const KEPT_BYTES: usize = 4 << 20;
/// Output past this size is also written to a file, and is clipped for a model.
pub const LONG_BYTES: usize = 30_000;
/// The file stops growing at this size.
pub const SPILL_BYTES: usize = 64 << 20;
/// What stays of each end of an output that outgrew memory.
const END_BYTES: usize = 32 << 10;

/// All the bytes while they fit in `limit`, and after that the two ends.
#[derive(Clone)]
pub(super) struct Kept {
    limit: usize,
    head: Vec<u8>,
    tail: Vec<u8>,
    total: usize,
}

impl Kept {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            head: Vec::new(),
            tail: Vec::new(),
            total: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let was_whole = self.is_whole();
        self.total = self.total.saturating_add(bytes.len());
        if was_whole {
            &mut self.head
        } else {
            &mut self.tail
        }
        .extend_from_slice(bytes);
        let end = END_BYTES.min(self.limit / 2);
        if was_whole && !self.is_whole() {
            self.tail = self.head[self.head.len() - end..].to_vec();
            self.head = self.head[..end].to_vec();
        }
        self.tail.drain(..self.tail.len().saturating_sub(end));
    }

    fn is_whole(&self) -> bool {
        self.total <= self.limit
    }

    pub fn text(&self) -> String {
        let decode = |bytes| UTF_8.decode_without_bom_handling(bytes).0;
        let head = decode(&self.head);
        if self.is_whole() {
            return head.into_owned();
        }
        let gap = gap(self.total - self.head.len() - self.tail.len());
        [head, gap.into(), decode(&self.tail)].concat()
    }

    fn take(&mut self) -> String {
        std::mem::replace(self, Self::new(self.limit)).text()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Stream {
    Out,
    Err,
}

pub(super) struct Capture {
    masker: Arc<Masker>,
    /// Whether the output may declare secrets. A model could hide its work that way.
    may_add_masks: bool,
    streams: Streams,
    /// For each stream, the bytes that may yet turn out to be a secret.
    pending: [Vec<u8>; 2],
    apart: [Kept; 2],
    output: Kept,
    /// Standard output and both streams, before masking. Until there is a secret, the masked ones are the same.
    unmasked: Option<[Kept; 2]>,
    spill: Spill,
    watched: Option<TailWriter>,
}

impl Capture {
    pub fn new(masker: Arc<Masker>, job: &Job) -> Self {
        let streams = job.streams;
        let watch = |on_start| TailWriter::new(masker.clone(), on_start);
        Self {
            unmasked: None,
            watched: job.on_start.as_ref().map(watch),
            masker,
            may_add_masks: !job.withholds_credentials(),
            streams,
            pending: Default::default(),
            apart: [Kept::new(KEPT_BYTES), Kept::new(KEPT_BYTES)],
            // Merged output is only ever shown, never parsed, so its ends are enough.
            output: Kept::new(if streams == Streams::Apart {
                KEPT_BYTES
            } else {
                2 * END_BYTES
            }),
            spill: job.spill.clone().map_or(Spill::Off, Spill::Waiting),
        }
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        if let Some([stdout, output]) = &mut self.unmasked {
            output.push(bytes);
            if matches!(stream, Stream::Out) {
                stdout.push(bytes);
            }
        }
        self.pending[stream as usize].extend_from_slice(bytes);
        self.keep(stream, false);
    }

    fn keep(&mut self, stream: Stream, end: bool) {
        let (apart, together) = match (self.streams, stream) {
            (Streams::Apart, _) => (true, true),
            (Streams::Aside, Stream::Err) => (true, false),
            (Streams::Aside | Streams::Merged, _) => (false, true),
        };
        let pending = &self.pending[stream as usize];
        let settled = match self.may_add_masks {
            true => add_mask::learn(&self.masker, pending, end),
            false => pending.len(),
        };
        if self.unmasked.is_none() && self.streams == Streams::Apart && !self.masker.is_empty() {
            self.unmasked = Some(self.so_far());
        }
        let pending = &mut self.pending[stream as usize];
        let declaration = pending.split_off(settled);
        self.masker.drain(pending, end, |bytes| {
            if apart {
                self.apart[stream as usize].push(bytes);
            }
            if together {
                self.spill.push(&self.output.head, bytes);
                self.output.push(bytes);
                self.watched.iter().for_each(|tail| tail.push(bytes));
            }
        });
        pending.extend(declaration);
    }

    /// Standard output and both streams, with what is pending.
    fn so_far(&self) -> [Kept; 2] {
        let [mut stdout, mut output] = [self.apart[0].clone(), self.output.clone()];
        stdout.push(&self.pending[0]);
        self.pending.iter().for_each(|bytes| output.push(bytes));
        [stdout, output]
    }

    /// The output since the last call, and the file that holds it if it is long.
    pub fn take_output(&mut self) -> (String, Option<PathBuf>) {
        (self.output.take(), self.spill.path())
    }

    pub fn finish(&mut self, exit: Exit, duration: Duration) -> Finished {
        self.keep(Stream::Out, true);
        self.keep(Stream::Err, true);
        let unmasked = self.unmasked.take();
        let truncated =
            !self.output.is_whole() || unmasked.iter().flatten().any(|kept| !kept.is_whole());
        let unmasked = unmasked.filter(|[_, output]| !truncated && output.head != self.output.head);
        let unmasked = unmasked.map(|[stdout, output]| Unmasked {
            stdout: stdout.text(),
            output: output.text(),
        });
        let [stdout, stderr] = self.apart.each_mut().map(Kept::take);
        let (output, spilled) = self.take_output();
        Finished {
            exit,
            stdout,
            stderr,
            output,
            truncated,
            spilled,
            duration,
            unmasked,
            hints: Vec::new(),
        }
    }
}

enum Spill {
    Off,
    /// No file is made in this folder until the output is long.
    Waiting(PathBuf),
    Open {
        file: File,
        path: PathBuf,
        room: usize,
    },
    Full(PathBuf),
}

impl Spill {
    /// A full disk loses the file, but not the command's result.
    fn push(&mut self, earlier: &[u8], bytes: &[u8]) {
        if self.try_push(earlier, bytes).is_err() {
            *self = Self::Off;
        }
    }

    fn try_push(&mut self, earlier: &[u8], bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Waiting(folder) if earlier.len() + bytes.len() > LONG_BYTES => {
                let (file, path) = create_in(folder)?;
                *self = Self::Open {
                    file,
                    path,
                    room: SPILL_BYTES,
                };
                self.try_push(&[], earlier)?;
                self.try_push(&[], bytes)?;
            }
            Self::Open { file, room, .. } if bytes.len() <= *room => {
                file.write_all(bytes)?;
                *room -= bytes.len();
            }
            Self::Open { file, path, .. } => {
                writeln!(
                    file,
                    "\n[… the rest is left out: this file is limited to {} MB …]",
                    SPILL_BYTES >> 20
                )?;
                *self = Self::Full(std::mem::take(path));
            }
            Self::Off | Self::Waiting(_) | Self::Full(_) => {}
        }
        Ok(())
    }

    fn path(&self) -> Option<PathBuf> {
        match self {
            Self::Open { path, .. } | Self::Full(path) => Some(path.clone()),
            Self::Off | Self::Waiting(_) => None,
        }
    }
}

/// A new file in `folder` for one long output.
pub(crate) fn create_in(folder: &Path) -> io::Result<(File, PathBuf)> {
    fs_err::create_dir_all(folder)?;
    Ok(tempfile::Builder::new()
        .prefix("output-")
        .suffix(".txt")
        .tempfile_in(folder)?
        .keep()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{base::text::clip, system::process::Program};

    #[test]
    fn clipping_keeps_both_ends_within_the_limit() {
        let text = format!("start{}end", "漢字é".repeat(100));
        for limit in 0..text.len() + 2 {
            let clipped = clip(&text, limit);
            assert!(clipped.len() <= limit);
            assert!(limit < 60 || (clipped.starts_with("start") && clipped.ends_with("end")));
        }
    }

    #[test]
    fn a_declared_secret_is_masked_wherever_the_output_is_cut() {
        let printed = "a:\n  ::add-mask::swordfish\r\nit is swordfish\n::add-mask::last-one";
        let masked = printed
            .replace("swordfish", "[secret:add-mask]")
            .replace("last-one", "[secret:add-mask]");
        for size in 1..=printed.len() {
            let job = Job::new(Program::Bash(String::new()), "/");
            let mut capture = Capture::new(Arc::default(), &job);
            for chunk in printed.as_bytes().chunks(size) {
                capture.push(Stream::Out, chunk);
            }
            let finished = capture.finish(Exit::Code(0), Duration::ZERO);
            assert_eq!(finished.stdout, masked, "{size}");
            assert_eq!(finished.unmask().stdout, printed);
        }
    }

    #[test]
    fn past_its_limit_a_buffer_keeps_the_ends_and_counts_the_rest() {
        for size in [1, 3, 26] {
            let mut kept = Kept::new(10);
            b"abcdefghijklmnopqrstuvwxyz"
                .chunks(size)
                .for_each(|chunk| kept.push(chunk));
            assert_eq!(kept.text(), "abcde\n[… 16 bytes left out …]\nvwxyz");
        }
    }
}
