use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use super::content::{MAX_BYTES, MAX_FILES};
use crate::project::catalog::Nearest;

#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{}: {cause}", path.display())]
    Invalid { path: PathBuf, cause: String },
    #[error(
        "`{0}` can't be a name: use letters, digits and hyphens, starting with a letter or a digit"
    )]
    Name(String),
    #[error(transparent)]
    Source(#[from] crate::config::SourceError),
    #[error("{what} is ruled out by the managed setting `{key}`")]
    Forbidden { what: String, key: &'static str },
    #[error("can't fetch {url}: {cause}")]
    Git { url: String, cause: String },
    #[error(
        "{0} is not a plugin: it has no .claude-plugin/plugin.json, and no skills, commands, agents, hooks or servers"
    )]
    NotAPlugin(String),
    #[error(
        "{text} is a marketplace. Run `skillrun plugin marketplace add {text}`, then `skillrun plugin add PLUGIN@{name}`"
    )]
    IsMarketplace { text: String, name: String },
    #[error("the plugin's {} is a link to somewhere outside it, so it was not installed", .0.display())]
    LinkOutside(PathBuf),
    #[error("the plugin is over the limit of {} MiB, {MAX_FILES} files or 32 levels of folders", MAX_BYTES >> 20)]
    TooLarge,
    #[error(
        "there is no marketplace `{name}`.{hint} Add one with `skillrun plugin marketplace add SOURCE`"
    )]
    UnknownMarketplace { name: String, hint: Nearest },
    #[error(
        "the marketplace `{marketplace}` has no plugin `{plugin}`.{hint} `skillrun plugin marketplace list {marketplace}` shows what it has"
    )]
    NotListed {
        plugin: String,
        marketplace: String,
        hint: Nearest,
    },
    #[error("`{name}` is already added, from {other}. Remove that one first")]
    Taken { name: String, other: String },
    #[error(
        "the plugin `{0}` is in skillrun.toml, but skillrun.lock doesn't pin that source. Run `skillrun plugin update {0}`"
    )]
    NotLocked(String),
    #[error("the plugin `{0}` is not installed on this machine. Run `skillrun plugin install`")]
    NotInstalled(String),
    #[error("the files of the plugin `{name}` in {} don't match the hash in skillrun.lock. Run `skillrun plugin install` to put them back", dir.display())]
    Altered { name: String, dir: PathBuf },
    #[error(
        "the files at {location} don't match the hash that skillrun.lock has for `{name}`, so they were not installed. To review and take them, run `skillrun plugin update {name}`"
    )]
    Mismatch { name: String, location: String },
    #[error(
        "skillrun.lock has `{name}` from {pinned}, which is not where its marketplace has it, and managed settings limit where plugins come from. Run `skillrun plugin update {name}`"
    )]
    Moved { name: String, pinned: String },
}

impl PluginError {
    pub(super) fn invalid(path: impl Into<PathBuf>, cause: impl fmt::Display) -> Self {
        Self::Invalid {
            path: path.into(),
            cause: cause.to_string(),
        }
    }

    /// Names a file by its source, and not by the scratch folder that it was read in.
    pub(super) fn within(self, scratch: &Path, source: &impl fmt::Display) -> Self {
        let Self::Invalid { path, cause } = self else {
            return self;
        };
        let inside = scratch
            .canonicalize()
            .ok()
            .and_then(|scratch| path.strip_prefix(scratch).ok());
        Self::invalid(
            format!("{source}: {}", inside.unwrap_or(&path).display()),
            cause,
        )
    }
}
