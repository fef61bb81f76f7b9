//! Keeps what hooks tell the model short: repeats shrink to a line, and long text goes to a file.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    base::{
        file::hex_hash,
        text::{clip, one_line},
    },
    system::process::Processes,
};

const REPEAT_WINDOW: Duration = Duration::from_secs(5 * 60);
const LONGEST: usize = 10_000;
const PREVIEW: usize = 2_000;

pub(super) struct Feedback {
    processes: Arc<Processes>,
    /// Where long text is kept.
    folder: PathBuf,
    repeats: Mutex<Repeats>,
}

impl Feedback {
    pub fn new(processes: Arc<Processes>, folder: PathBuf) -> Self {
        Self {
            processes,
            folder,
            repeats: Mutex::default(),
        }
    }

    /// The text, masked. If it is long, a preview and the path of a file that has it all.
    pub fn fit(&self, text: &str) -> String {
        let text = self.processes.masker().mask(text);
        if text.chars().count() <= LONGEST {
            return text.into_owned();
        }
        let name = format!("hook-{}.txt", hex_hash(&*text, 12));
        let file = self.folder.join(name);
        match fs_err::create_dir_all(&self.folder).and_then(|()| fs_err::write(&file, &*text)) {
            Ok(()) => format!(
                "{}\nThe whole text is in {}",
                clip(&text, PREVIEW),
                file.display()
            ),
            Err(_) => clip(&text, LONGEST).into_owned(),
        }
    }

    /// As [`Self::fit`], but one line if the model was told the same lately.
    pub fn tell(&self, text: &str) -> String {
        let text = self.fit(text);
        self.repeats
            .lock()
            .shrink(&text, Instant::now())
            .unwrap_or(text)
    }

    pub fn forget(&self) {
        *self.repeats.lock() = Repeats::default();
    }
}

/// When each text was last shown in full, and how often it has come since.
#[derive(Default)]
struct Repeats(HashMap<blake3::Hash, (Instant, u32)>);

impl Repeats {
    fn shrink(&mut self, text: &str, now: Instant) -> Option<String> {
        self.0
            .retain(|_, (shown, _)| now.duration_since(*shown) < REPEAT_WINDOW);
        let (_, count) = self
            .0
            .entry(blake3::hash(text.as_bytes()))
            .or_insert((now, 0));
        *count += 1;
        let first = text.lines().next().unwrap_or_default();
        (*count > 1).then(|| {
            format!(
                "{} (same as before, {count} times now)",
                one_line(first, 160)
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_is_one_line_until_five_minutes_have_passed() {
        let mut repeats = Repeats::default();
        let start = Instant::now();
        let mut at = |seconds, text| repeats.shrink(text, start + Duration::from_secs(seconds));
        assert_eq!(at(0, "lint failed\ndetails"), None);
        assert_eq!(at(1, "something else"), None);
        assert_eq!(
            at(2, "lint failed\ndetails").unwrap(),
            "lint failed (same as before, 2 times now)"
        );
        assert_eq!(
            at(299, "lint failed\ndetails").unwrap(),
            "lint failed (same as before, 3 times now)"
        );
        assert_eq!(at(300, "lint failed\ndetails"), None);
    }
}
