//! The files that a command reaches through a folder that it names. Finding them means reading folders.

use std::path::{Path, PathBuf};

use super::{
    search::{ENTRIES, PASSED_OVER},
    written::Transfer,
};
use crate::{
    base::{
        path::entries,
        shell::{Simple, Use, Word, has_any, operands},
        wildcard::Wildcard,
    },
    policy::paths::Place,
    system::workspace::{Repository, Tracked},
};

impl Simple {
    pub fn reached_through_folders(&self, home: &Path) -> Vec<(Use, Place)> {
        let places = |word: &Word| {
            let touches = self.operand_touches(Use::List, word, home).into_iter();
            touches.filter_map(|touch| touch.place)
        };
        let mut reached = Vec::new();
        if let Some(transfer) = self.transfer() {
            for target in places(&transfer.target) {
                for word in &transfer.sources {
                    reached
                        .extend(places(word).flat_map(|source| {
                            self.transferred(&transfer, word, &source, &target)
                        }));
                }
            }
        } else if let Some(arguments) = self.removed().filter(|it| is_recursive(it)) {
            for folder in operands(arguments, &[]).into_iter().flat_map(places) {
                reached
                    .extend(contents(&folder.written).map(|it| (Use::Write, inside(&folder, &it))));
            }
        } else if let Some(arguments) = self.git_action("grep") {
            let valued = ["-e", "-f", "-A", "-B", "-C", "-m"];
            let patterns = usize::from(!has_any(arguments, &valued[..2]));
            let paths = operands(arguments, &valued).into_iter().skip(patterns);
            let mut starts = Vec::from_iter(paths.flat_map(places).filter(|it| it.real.exists()));
            if starts.is_empty() {
                starts.extend(places(&Word::literal(".")));
            }
            let files = starts.iter().flat_map(|start| self.searched(&start.real));
            let repository = starts.first().and_then(|it| Repository::around(&it.real));
            let only_tracked = !has_any(arguments, &["--no-index", "--untracked"]);
            let tracked = repository.filter(|_| only_tracked).map(Tracked::new);
            let files = files.filter_map(|touch| Some((touch.purpose, touch.place?)));
            reached.extend(
                files.filter(|(_, file)| tracked.as_ref().is_none_or(|it| it.holds(&file.written))),
            );
        } else if self.program() == Some("find") && self.use_of_found() != Use::List {
            // Its tests decide which files it takes, so only the folders that it starts at are sure.
            let is_link_option = |word: &&Word| matches!(word.text.as_str(), "-H" | "-L" | "-P");
            let starts = self
                .arguments()
                .iter()
                .skip_while(is_link_option)
                .take_while(|word| !word.is_option());
            reached.extend(starts.flat_map(places).map(|it| (self.use_of_found(), it)));
        }
        reached
    }

    /// What is taken from one source, and where it lands.
    fn transferred(
        &self,
        transfer: &Transfer,
        word: &Word,
        source: &Place,
        target: &Place,
    ) -> Vec<(Use, Place)> {
        let only_contents = word.text == "."
            || word.text.ends_with("/.")
            || self.program() == Some("rsync") && word.text.ends_with('/');
        let landing = match source.written.file_name() {
            Some(name) if !only_contents && target.real.is_dir() => {
                Place::of(&target.written.join(name))
            }
            _ => target.clone(),
        };
        let is_excluded = |path: &PathBuf| {
            let mut patterns = excluded(self.arguments());
            patterns.any(|pattern| {
                path.iter()
                    .any(|name| pattern.matches(&name.to_string_lossy()))
            })
        };
        let mut reached = Vec::new();
        if transfer.moves || is_recursive(self.arguments()) {
            for path in contents(&source.real).filter(|path| !is_excluded(path)) {
                reached.push((Use::Read, inside(source, &path)));
                reached.extend(transfer.moves.then(|| (Use::Write, inside(source, &path))));
                reached.push((Use::Write, inside(&landing, &path)));
            }
        }
        reached.push((Use::Write, landing));
        reached
    }
}

/// The names that rsync is told to leave out.
fn excluded(arguments: &[Word]) -> impl Iterator<Item = Wildcard> {
    let apart = arguments
        .windows(2)
        .filter(|pair| pair[0].text == "--exclude");
    let joined = arguments
        .iter()
        .filter_map(|word| word.text.strip_prefix("--exclude="));
    let patterns = apart.map(|pair| pair[1].text.as_str()).chain(joined);
    patterns.map(|pattern| Wildcard::new(pattern.trim_end_matches('/')))
}

fn is_recursive(arguments: &[Word]) -> bool {
    has_any(arguments, &["-r", "-R", "-a", "--recursive", "--archive"])
}

fn inside(folder: &Place, path: &Path) -> Place {
    Place {
        written: folder.written.join(path),
        real: folder.real.join(path),
    }
}

/// The paths in a folder, from that folder. A link holds none.
fn contents(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_opened =
        |dir: &Path| !dir.is_symlink() && !PASSED_OVER.iter().any(|name| dir.ends_with(name));
    // Level by level, so that one large folder can't use up the limit before its neighbours are seen.
    let mut found = vec![folder.to_owned()];
    let mut next = 0;
    while let Some(dir) = found.get(next).cloned().filter(|_| found.len() < ENTRIES) {
        if is_opened(&dir) {
            found.extend(entries(&dir).take(ENTRIES).map(|entry| entry.path()));
        }
        next += 1;
    }
    found
        .into_iter()
        .skip(1)
        .filter_map(move |path| Some(path.strip_prefix(folder).ok()?.to_owned()))
}
