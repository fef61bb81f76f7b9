//! Masks secrets of several lines, for a reader that takes a text apart into lines.

use std::{
    collections::VecDeque,
    io::{self, Read},
};

use super::Masker;

const CHUNK_BYTES: u64 = 64 << 10;

struct AcrossLines<'a, R> {
    masker: &'a Masker,
    source: R,
    pending: Vec<u8>,
    masked: VecDeque<u8>,
    has_ended: bool,
}

impl Masker {
    /// Each line of such a secret becomes its label, so lines keep their numbers. Other secrets pass.
    pub(crate) fn across_lines<'a>(&'a self, source: impl Read + 'a) -> Box<dyn Read + 'a> {
        let forms = self.0.read_recursive();
        if !forms.labels.keys().any(|form| form.contains('\n')) {
            return Box::new(source);
        }
        Box::new(AcrossLines {
            masker: self,
            source,
            pending: Vec::new(),
            masked: VecDeque::new(),
            has_ended: false,
        })
    }
}

impl<R: Read> Read for AcrossLines<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.masked.is_empty() && !self.has_ended {
            let mut chunk = self.source.by_ref().take(CHUNK_BYTES);
            self.has_ended = chunk.read_to_end(&mut self.pending)? == 0;
            let keep = |text: &[u8], label: Option<&str>| match label {
                Some(label) if text.contains(&b'\n') => {
                    let lines = text.split(|&byte| byte == b'\n').count();
                    self.masked.extend(vec![label; lines].join("\n").bytes());
                }
                _ => self.masked.extend(text),
            };
            self.masker
                .drain_pieces(&mut self.pending, self.has_ended, keep);
        }
        self.masked.read(buffer)
    }
}
