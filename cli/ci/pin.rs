//! Which skillrun the jobs install.

use std::process::Command;

use skillrun_runtime::{config::Host, system::process::git};

pub(super) const SOURCE: &str = "SKILLRUN_SOURCE";
pub(super) const CHECKSUM: &str = "SKILLRUN_CHECKSUM";

/// Set by the release workflow: the folder that serves this build's files.
const RELEASE_URL: Option<&str> = option_env!("SKILLRUN_RELEASE_URL");

/// A source and its checksum. The jobs take what is missing from the CI system's variables.
pub struct Pin {
    /// The URL of a release's `install.sh` or archive, or of a git repository.
    pub source: Option<String>,
    /// The file's SHA-256, or the repository's commit.
    pub checksum: Option<String>,
}

impl Pin {
    /// The default is this program's own release. A checksum that is not given is asked of the source, once.
    pub fn resolve(host: &Host, source: Option<String>, checksum: Option<String>) -> Self {
        let source = source.or_else(|| RELEASE_URL.map(|url| format!("{url}/install.sh")));
        let checksum = checksum.or_else(|| current_checksum(host, source.as_deref()?));
        Self { source, checksum }
    }

    /// Each variable that the install script reads, with its value if it is known.
    pub(super) fn variables(&self) -> [(&'static str, Option<&str>); 2] {
        [
            (SOURCE, self.source.as_deref()),
            (CHECKSUM, self.checksum.as_deref()),
        ]
    }

    /// What is left to set up.
    pub(super) fn note(&self) -> Option<String> {
        let checksum = format!("{CHECKSUM} to its SHA-256, or for a git URL to a commit");
        match (&self.source, &self.checksum) {
            (Some(_), Some(_)) => None,
            (Some(source), None) => Some(format!(
                "No checksum was found for {source}. Set the variable {checksum}."
            )),
            (None, _) => Some(format!(
                "Set the variable {SOURCE} to the URL of a skillrun release's install.sh, and {checksum}."
            )),
        }
    }
}

pub fn is_checksum(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// From the release's `SHA256SUMS` or from `git ls-remote`. Both print a hash and a name on each line.
fn current_checksum(host: &Host, source: &str) -> Option<String> {
    let (mut command, name) = if source.ends_with(".sh") || source.ends_with(".tar.gz") {
        let (folder, file) = source.rsplit_once('/')?;
        let mut curl = Command::new("curl");
        curl.args(["-fsSL", "--max-time", "20", "--url"])
            .arg(format!("{folder}/SHA256SUMS"));
        (curl, file)
    } else {
        let mut git = git(host, &host.workspace);
        git.args(["ls-remote", "--", source, "HEAD"]);
        (git, "HEAD")
    };
    let listing = String::from_utf8(command.output().ok()?.stdout).ok()?;
    listing
        .lines()
        .filter_map(|line| line.split_once(char::is_whitespace))
        .find(|(hash, listed)| listed.trim() == name && is_checksum(hash))
        .map(|(hash, _)| hash.to_owned())
}
