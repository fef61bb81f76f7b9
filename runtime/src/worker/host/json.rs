//! The JSON that a host writes. JavaScript can cut a string inside a character, and then escapes the half that is left.

use std::ops::Range;

use serde::de::DeserializeOwned;

const HIGH_SURROGATES: Range<u16> = 0xd800..0xdc00;
const LOW_SURROGATES: Range<u16> = 0xdc00..0xe000;
const REPLACEMENT: &[u8] = br"\ufffd";

/// Reads half a character as U+FFFD, which is also what the host gives a command or a file for it.
pub fn parse_host_json<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(json).or_else(|_| serde_json::from_slice(&without_lone_surrogates(json)))
}

fn without_lone_surrogates(json: &[u8]) -> Vec<u8> {
    let is_escape_of = |units: Range<u16>, at: usize| {
        let escape = json.get(at..at + REPLACEMENT.len());
        let digits = escape.and_then(|escape| str::from_utf8(escape).ok()?.strip_prefix(r"\u"));
        let unit = digits.and_then(|digits| u16::from_str_radix(digits, 16).ok());
        unit.is_some_and(|unit| units.contains(&unit))
    };
    let mut mended = json.to_vec();
    let mut at = 0;
    while at < json.len() {
        let next = at + REPLACEMENT.len();
        if json[at] != b'\\' {
            at += 1;
        } else if is_escape_of(HIGH_SURROGATES, at) && is_escape_of(LOW_SURROGATES, next) {
            at = next + REPLACEMENT.len();
        } else if is_escape_of(HIGH_SURROGATES, at) || is_escape_of(LOW_SURROGATES, at) {
            mended[at..next].copy_from_slice(REPLACEMENT);
            at = next;
        } else {
            // What is escaped may be another backslash.
            at += 2;
        }
    }
    mended
}
