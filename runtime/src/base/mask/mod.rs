//! Replaces secrets with their names, in whole texts and in streams.

mod lines;

use std::{
    borrow::Cow,
    fmt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use indexmap::{IndexMap, IndexSet};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tracing::level_filters::LevelFilter;

use super::text::without_colours;

/// Masking anything shorter would garble ordinary text, and give the value away by doing so.
const SHORTEST: usize = 4;
/// One line of a longer secret, such as a private key, is masked alone from this length.
const SHORTEST_LINE: usize = 16;

/// A value to mask, and the name that stands for it.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Secret {
    name: String,
    value: String,
    /// If set, the value is masked only with this text before and after it, but then at any length.
    between: Option<(String, String)>,
    file: Option<PathBuf>,
    /// A command printed it, and it is kept nowhere.
    #[serde(default)]
    is_declared: bool,
}

impl Secret {
    pub fn new(name: &str, value: &str) -> Self {
        Self {
            name: name.into(),
            value: value.trim().into(),
            between: None,
            file: None,
            is_declared: false,
        }
    }

    pub fn only_between(self, before: &str, after: &str) -> Self {
        Self {
            between: Some((before.into(), after.into())),
            ..self
        }
    }

    pub fn found_in(self, file: &Path) -> Self {
        Self {
            file: Some(file.to_owned()),
            ..self
        }
    }

    pub(crate) fn declared(self) -> Self {
        Self {
            is_declared: true,
            ..self
        }
    }

    /// Whether a later process could not find it again.
    fn is_lost(&self) -> bool {
        let holds_it = |file: &PathBuf| {
            super::file::read_text(file, 1).is_ok_and(|text| text.contains(&self.value))
        };
        self.is_declared || !self.file.iter().all(holds_it)
    }

    /// Each form that it may be printed in, and the text that replaces that.
    fn forms(&self) -> Vec<(String, String)> {
        let label = format!("[secret:{}]", self.name);
        match &self.between {
            Some((before, after)) => vec![(
                format!("{before}{}{after}", self.value),
                format!("{before}{label}{after}"),
            )],
            None => printed_forms(&self.value)
                .into_iter()
                .map(|form| (form, label.clone()))
                .collect(),
        }
    }
}

/// Knows a run's secrets. It can learn more as the run goes on.
#[derive(Default)]
pub struct Masker(RwLock<Forms>);

#[derive(Default)]
struct Forms {
    /// Each form that a secret may be printed in, and the text that replaces it.
    labels: IndexMap<String, String>,
    searcher: OnceLock<Option<AhoCorasick>>,
    /// The secrets that come from no variable.
    found: IndexSet<Secret>,
}

impl Masker {
    /// Says whether any of them was new. A value keeps the first name that it was given.
    pub(crate) fn learn(&self, secrets: impl IntoIterator<Item = Secret>) -> bool {
        let mut secrets = Vec::from_iter(secrets);
        let new: Vec<_> = secrets.iter().flat_map(Secret::forms).collect();
        secrets.retain(|secret| secret.file.is_some() || secret.is_declared);
        self.0.write().found.extend(secrets);
        if LevelFilter::current() != LevelFilter::OFF {
            Self::for_log().add(new.clone());
        }
        self.add(new)
    }

    /// Knows the secrets of every run in this process, from the time that a `tracing` subscriber was set.
    /// Pass each line of a log through it.
    pub fn for_log() -> &'static Self {
        static ALL: OnceLock<Masker> = OnceLock::new();
        ALL.get_or_init(Self::default)
    }

    fn add(&self, new: Vec<(String, String)>) -> bool {
        let mut forms = self.0.write();
        let known = forms.labels.len();
        for (form, label) in new {
            forms.labels.entry(form).or_insert(label);
        }
        let has_grown = forms.labels.len() > known;
        if has_grown {
            forms.searcher.take();
        }
        has_grown
    }

    /// A masker that replaces exactly these texts, each with the one beside it.
    pub(crate) fn replacing(pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(RwLock::new(Forms {
            labels: pairs.into_iter().collect(),
            ..Forms::default()
        }))
    }

    /// Those that a later process could not find again.
    pub(crate) fn lost_secrets(&self) -> Vec<Secret> {
        let mut found = Vec::from_iter(self.0.read_recursive().found.iter().cloned());
        found.retain(Secret::is_lost);
        found
    }

    /// Each text that it masks, and what replaces that.
    pub(crate) fn pairs(&self) -> Vec<(String, String)> {
        self.0.read_recursive().labels.clone().into_iter().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.read_recursive().labels.is_empty()
    }

    /// A text in which a colour code stands inside a secret, as `grep --color` can put it, also loses its colours.
    /// Whatever dropped them later would otherwise join the secret up.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let forms = self.0.read_recursive();
        if !forms.labels.is_empty() && text.contains('\x1b') {
            let plain = without_colours(text);
            if forms.covered_bytes(&plain) > forms.covered_bytes(text) {
                return Cow::Owned(forms.replace(&plain).into_owned());
            }
        }
        forms.replace(text)
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    /// Masks every string in `value`, keys included.
    pub fn mask_json(&self, value: &mut Value) {
        match value {
            _ if self.is_empty() => {}
            Value::String(text) => self.mask_in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.mask_json(field));
                if fields
                    .keys()
                    .any(|key| matches!(self.mask(key), Cow::Owned(_)))
                {
                    let unmasked = std::mem::take(fields).into_iter();
                    *fields = unmasked
                        .map(|(key, field)| (self.mask(&key).into_owned(), field))
                        .collect();
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// Passes on the masked front of `pending`, and leaves in it what may be the start of a secret.
    /// At the `end` of the stream nothing is left.
    pub(crate) fn drain(&self, pending: &mut Vec<u8>, end: bool, mut emit: impl FnMut(&[u8])) {
        self.drain_pieces(pending, end, |text, label| {
            emit(label.map_or(text, str::as_bytes))
        });
    }

    /// Gives each piece as it is, with its label if it is a secret.
    fn drain_pieces(
        &self,
        pending: &mut Vec<u8>,
        end: bool,
        mut emit: impl FnMut(&[u8], Option<&str>),
    ) {
        let forms = self.0.read_recursive();
        let undecided = |from| {
            if end {
                pending.len()
            } else {
                forms.undecided_from(pending, from)
            }
        };
        let mut done = 0;
        let mut held = undecided(0);
        for (start, stop, label) in forms.find(pending) {
            if start >= held {
                break;
            }
            emit(&pending[done..start], None);
            emit(&pending[start..stop], Some(label));
            done = stop;
            if done > held {
                held = undecided(done);
            }
        }
        emit(&pending[done..held], None);
        pending.drain(..held);
    }
}

impl Forms {
    fn replace<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut found = self.find(text.as_bytes()).peekable();
        if found.peek().is_none() {
            return Cow::Borrowed(text);
        }
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for (start, end, label) in found {
            masked.push_str(&text[done..start]);
            masked.push_str(label);
            done = end;
        }
        Cow::Owned(masked + &text[done..])
    }

    /// How much of the text is secret.
    fn covered_bytes(&self, text: &str) -> usize {
        let found = self.find(text.as_bytes());
        found.map(|(start, end, _)| end - start).sum()
    }

    /// The first place, from `from` on, where the rest of `bytes` is an unfinished secret.
    fn undecided_from(&self, bytes: &[u8], from: usize) -> usize {
        let starts = self.labels.keys().filter_map(|form| {
            let first = (bytes.len() + 1).saturating_sub(form.len()).max(from);
            (first..bytes.len()).find(|&start| form.as_bytes().starts_with(&bytes[start..]))
        });
        starts.min().unwrap_or(bytes.len())
    }

    fn find<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = (usize, usize, &'a str)> {
        // Short output is the usual case, and needs no searcher built.
        let may_match = self.labels.keys().any(|form| form.len() <= bytes.len());
        let searcher = may_match.then(|| self.searcher()).flatten();
        let found = searcher
            .into_iter()
            .flat_map(move |searcher| searcher.find_iter(bytes));
        found.map(|found| {
            (
                found.start(),
                found.end(),
                self.labels[found.pattern().as_usize()].as_str(),
            )
        })
    }

    fn searcher(&self) -> Option<&AhoCorasick> {
        // Building fails only past two thousand million states, far more than an environment holds.
        let build = || {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .kind(Some(AhoCorasickKind::NoncontiguousNFA))
                .build(self.labels.keys())
                .ok()
        };
        self.searcher.get_or_init(build).as_ref()
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}

/// The value as it is, and as programs commonly print it: in JSON, in a URL, in base64, line by line.
fn printed_forms(value: &str) -> Vec<String> {
    if value.len() < SHORTEST {
        return Vec::new();
    }
    let quoted = Value::from(value).to_string();
    let mut forms = vec![
        value.to_owned(),
        quoted[1..quoted.len() - 1].to_owned(),
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
    ];
    // Only whole groups of three bytes encode the same whatever follows them.
    let encoded = STANDARD_NO_PAD.encode(&value.as_bytes()[..value.len() / 3 * 3]);
    forms.extend((encoded.len() >= 2 * SHORTEST).then_some(encoded));
    forms.extend(
        value
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= SHORTEST_LINE)
            .map(String::from),
    );
    forms.sort();
    forms.dedup();
    forms
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn masker(values: &[&str]) -> Masker {
        let masker = Masker::default();
        let secret = |(n, value): (usize, &&str)| Secret::new(&format!("S{n}"), value);
        masker.learn(values.iter().enumerate().map(secret));
        masker
    }

    #[test]
    fn masks_the_forms_that_programs_print() {
        let masker = masker(&["p@ss \"word\"!\n"]);
        for form in [
            "p@ss \"word\"!",
            r#"p@ss \"word\"!"#,
            "p%40ss+%22word%22%21",
            "cEBzcyAid29yZCIh",
        ] {
            assert_eq!(masker.mask(&format!("é{form}é")), "é[secret:S0]é");
        }
    }

    #[test]
    fn masks_keys_and_values_in_json() {
        let mut value = json!({"a": ["x hunter2"], "hunter2": 1});
        masker(&["hunter2"]).mask_json(&mut value);
        assert_eq!(value, json!({"a": ["x [secret:S0]"], "[secret:S0]": 1}));
    }

    #[test]
    fn leaves_very_short_values() {
        assert!(masker(&["", "1", "yes"]).is_empty());
    }

    #[test]
    fn any_split_of_a_stream_gives_the_same_text() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut word = |len| (0..len).map(|_| rng.char('a'..='b')).collect::<String>();
            let masker = masker(&[&word(4), &word(5), &word(9)]);
            let text = word(60);
            let mut pending = Vec::new();
            let mut streamed = Vec::new();
            for chunk in text.as_bytes().chunks(rng.usize(1..12)) {
                pending.extend(chunk);
                masker.drain(&mut pending, false, |bytes| streamed.extend(bytes));
            }
            masker.drain(&mut pending, true, |bytes| streamed.extend(bytes));
            assert_eq!(String::from_utf8(streamed).unwrap(), masker.mask(&text));
        }
    }
}
