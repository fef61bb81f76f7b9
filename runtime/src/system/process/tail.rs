//! The latest output of a running command, for someone who watches.
//!
//! The command's reader only copies bytes into a small buffer. Lines are made when the watcher asks, so neither a
//! flood of output nor a slow terminal slows the command.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::{Masker, text::printable};

/// At least this much of the output's end is at hand.
const KEPT_BYTES: usize = 16 << 10;

/// Is given the tail of each command that starts.
pub type OnStart = Arc<dyn Fn(Tail) + Send + Sync>;

/// The end of a command's output so far. Its lines are masked, and hold no control characters.
#[derive(Clone)]
pub struct Tail {
    buffer: Arc<Mutex<Buffer>>,
    masker: Arc<Masker>,
}

#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    /// How many bytes were dropped from the front, and never taken.
    lost: usize,
    has_ended: bool,
}

/// The writing end of a [`Tail`], which ends when this is dropped.
pub(super) struct TailWriter(Arc<Mutex<Buffer>>);

impl TailWriter {
    pub fn new(masker: Arc<Masker>, on_start: &OnStart) -> Self {
        let buffer = Arc::<Mutex<Buffer>>::default();
        on_start(Tail {
            buffer: buffer.clone(),
            masker,
        });
        Self(buffer)
    }

    pub fn push(&self, bytes: &[u8]) {
        let mut buffer = self.0.lock();
        let (skipped, bytes) = bytes.split_at(bytes.len().saturating_sub(KEPT_BYTES));
        // Letting it grow to twice the size saves moving all of it for each short line.
        let length = buffer.bytes.len() + bytes.len();
        let must_trim = length > 2 * KEPT_BYTES || !skipped.is_empty();
        let excess = if must_trim { length - KEPT_BYTES } else { 0 };
        buffer.bytes.drain(..excess);
        buffer.bytes.extend_from_slice(bytes);
        buffer.lost += skipped.len() + excess;
    }
}

impl Drop for TailWriter {
    fn drop(&mut self) {
        self.0.lock().has_ended = true;
    }
}

impl Tail {
    pub fn has_ended(&self) -> bool {
        self.buffer.lock().has_ended
    }

    pub fn is_empty(&self) -> bool {
        self.buffer.lock().bytes.is_empty()
    }

    /// The last lines that are not blank, with the one that is still being written.
    pub fn last_lines(&self, most: usize) -> Vec<String> {
        let buffer = self.buffer.lock();
        let bytes = buffer.bytes.clone();
        let is_cut = buffer.lost > 0;
        drop(buffer);
        let mut lines = self.lines(&bytes[whole_lines_start(&bytes, is_cut)..]);
        lines.retain(|line| !line.is_empty());
        lines.split_off(lines.len().saturating_sub(most))
    }

    /// Takes out the lines that have ended. Also gives the number of bytes that were lost before them.
    pub fn take_lines(&self) -> (usize, Vec<String>) {
        let mut buffer = self.buffer.lock();
        let end = match memchr::memrchr(b'\n', &buffer.bytes) {
            _ if buffer.has_ended => buffer.bytes.len(),
            Some(last) => last + 1,
            None => return (0, Vec::new()),
        };
        let bytes: Vec<_> = buffer.bytes.drain(..end).collect();
        let lost = std::mem::take(&mut buffer.lost);
        drop(buffer);
        let start = whole_lines_start(&bytes, lost > 0);
        (lost + start, self.lines(&bytes[start..]))
    }

    fn lines(&self, bytes: &[u8]) -> Vec<String> {
        let text = String::from_utf8_lossy(bytes);
        let plain = anstream::adapter::strip_str(&text).to_string();
        // A colour code may have stood inside a secret.
        let masked = self.masker.mask(&plain);
        let line = |line: &str| {
            // A progress bar draws over its own line.
            let latest = line.trim_end().rsplit('\r').next();
            printable(latest.unwrap_or_default()).into_owned()
        };
        masked.lines().map(line).collect()
    }
}

/// Where the first whole line starts, if there is one after the line that was cut.
fn whole_lines_start(bytes: &[u8], is_cut: bool) -> usize {
    let first_end = memchr::memchr(b'\n', bytes.trim_ascii_end());
    first_end.filter(|_| is_cut).map_or(0, |end| end + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(masker: Masker) -> (TailWriter, Tail) {
        let (sender, tails) = std::sync::mpsc::channel();
        let on_start: OnStart = Arc::new(move |tail| sender.send(tail).unwrap());
        let writer = TailWriter::new(Arc::new(masker), &on_start);
        (writer, tails.recv().unwrap())
    }

    #[test]
    fn every_byte_is_taken_in_a_whole_line_or_counted_as_lost() {
        let mut rng = fastrand::Rng::with_seed(1);
        let text: String = (0..200_000).map(|number| format!("<{number}>\n")).collect();
        let (writer, tail) = open(Masker::default());
        let mut seen = 0;
        let mut take = || {
            let (lost, lines) = tail.take_lines();
            seen += lost;
            for line in lines {
                assert!(text[seen..].starts_with(&line) && line.starts_with('<'));
                seen += line.len() + 1;
            }
        };
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            let most = if rng.bool() { 20 } else { 40_000 };
            let (chunk, later) = rest.split_at(rng.usize(..most).min(rest.len()));
            writer.push(chunk);
            assert!(tail.buffer.lock().bytes.len() <= 2 * KEPT_BYTES);
            rest = later;
            if rng.bool() {
                take();
            }
        }
        drop(writer);
        take();
        assert_eq!(seen, text.len());
    }

    #[test]
    fn lines_are_plain_and_masked() {
        let masker = Masker::default();
        masker.learn([crate::base::Secret::new("KEY", "hunter2hunter2")]);
        let (writer, tail) = open(masker);
        writer.push(b"\x1b]0;title\x07hunter2\x1b[1mhunter2\r\n\n10%\r20%");
        assert_eq!(tail.last_lines(5), ["[secret:KEY]", "20%"]);
    }
}
