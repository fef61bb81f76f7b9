//! Finds a bash that can be trusted with a script. The one that macOS ships is 3.2.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
};

use super::environment::{find_program, find_programs};
use crate::base::shell::old_bash_may_miss_a_failure;

/// From this version on, `set -e` sees every failure and `set -u` accepts an empty array.
const OLDEST_SOUND: (u32, u32) = (4, 4);
/// Where Homebrew and MacPorts put it. These are often missing from `PATH`, or come after `/bin`.
const MAC_FOLDERS: &str = "/opt/homebrew/bin:/usr/local/bin:/opt/local/bin";

#[derive(Default)]
pub(super) struct Bash {
    first: OnceLock<Option<PathBuf>>,
    sound: OnceLock<Option<PathBuf>>,
}

impl Bash {
    /// The first on `path`.
    pub fn any(&self, path: impl FnOnce() -> Option<String>) -> io::Result<&Path> {
        let find = || find_program("bash", path()).or_else(|| find_program("bash", None::<&OsStr>));
        let bash = self.first.get_or_init(find).as_deref();
        bash.ok_or_else(|| super::processes::not_found(Path::new("bash")))
    }

    /// One that stops at the first failure in `script`. Asking for a version costs a process, so that is done
    /// only for a script where it matters.
    pub fn for_strict(&self, script: &str, path: impl Fn() -> Option<String>) -> io::Result<&Path> {
        let first = self.any(&path)?;
        let is_known_sound = self
            .sound
            .get()
            .is_some_and(|sound| sound.as_deref() == Some(first));
        let needs_sound = !is_known_sound && old_bash_may_miss_a_failure(script);
        if !needs_sound && !script.contains("[@]") {
            return Ok(first);
        }
        let find = || {
            let path = path();
            let mut candidates = [first.to_owned()]
                .into_iter()
                .chain(find_programs("bash", path.as_ref()))
                .chain(find_programs("bash", Some(&MAC_FOLDERS)));
            candidates.find(|bash| version(bash).is_some_and(|version| version >= OLDEST_SOUND))
        };
        match self.sound.get_or_init(find) {
            Some(sound) => Ok(sound),
            None if needs_sound => Err(io::Error::other(format!(
                "{} is older than 4.4, and may go on after a failing `[[ ]]`, `(( ))` or `( )`. Install a newer \
                 bash (`brew install bash`), or end each of those with `|| exit`",
                first.display()
            ))),
            None => Ok(first),
        }
    }
}

fn version(bash: &Path) -> Option<(u32, u32)> {
    let output = Command::new(bash)
        .arg("--version")
        .env_clear()
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut numbers = text.split_once("version ")?.1.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
