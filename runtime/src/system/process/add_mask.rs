//! The line `::add-mask::VALUE`, with which a script for GitHub Actions declares a secret that it has fetched.

use memchr::{memchr, memmem};

use super::conceal::conceal_memory;
use crate::base::{Masker, Secret};

const MARKER: &[u8] = b"::add-mask::";
/// A longer line is not waited for.
const LONGEST_LINE: usize = 16 << 10;

/// Teaches `masker` the secrets that `output` declares. Returns where a declaration starts that may be unfinished,
/// or else the length.
pub(super) fn learn(masker: &Masker, output: &[u8], is_whole: bool) -> usize {
    let mut secrets = Vec::new();
    let mut unfinished = None;
    for start in memmem::find_iter(output, MARKER) {
        let rest = &output[start + MARKER.len()..];
        let rest = &rest[..rest.len().min(LONGEST_LINE)];
        let is_ended = is_whole || rest.len() == LONGEST_LINE;
        match memchr(b'\n', rest).or(is_ended.then_some(rest.len())) {
            _ if !starts_line(output, start) => {}
            Some(end) => secrets
                .push(Secret::new("add-mask", &String::from_utf8_lossy(&rest[..end])).declared()),
            None => unfinished = Some(start),
        }
    }
    if !secrets.is_empty() && masker.learn(secrets) {
        conceal_memory();
    }
    let mut tails = output.len().saturating_sub(MARKER.len())..output.len();
    let cut_marker =
        || tails.find(|&start| MARKER.starts_with(&output[start..]) && starts_line(output, start));
    let held = unfinished.or_else(cut_marker).filter(|_| !is_whole);
    held.unwrap_or(output.len())
}

fn starts_line(output: &[u8], position: usize) -> bool {
    let mut before = output[..position].iter().rev();
    before
        .find(|byte| !b" \t".contains(byte))
        .is_none_or(|&byte| byte == b'\n')
}
