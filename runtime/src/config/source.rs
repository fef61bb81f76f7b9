//! Where a plugin or a marketplace comes from, as one line of text.

use std::{
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use serde::{Deserialize, Serialize};

use crate::base::path::relative;

#[derive(Debug, thiserror::Error)]
#[error("can't use `{text}`: {cause}")]
pub struct SourceError {
    text: String,
    cause: String,
}

impl SourceError {
    pub(crate) fn new(text: impl ToString, cause: impl ToString) -> Self {
        Self {
            text: text.to_string(),
            cause: cause.to_string(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Source {
    At(Location),
    Listed { plugin: String, marketplace: String },
}

/// Written `./folder` or `URL`, then `#REF`, `#REF:SUBFOLDER` or `#:SUBFOLDER`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Location {
    pub base: Base,
    /// Relative and without `..`; empty for the top.
    pub subfolder: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Base {
    /// If relative, then to the workspace.
    Folder(PathBuf),
    /// Without a reference, the default branch.
    Git {
        url: String,
        reference: Option<String>,
    },
}

impl From<Base> for Location {
    fn from(base: Base) -> Self {
        Self {
            base,
            subfolder: PathBuf::new(),
        }
    }
}

impl Location {
    /// `url` may be short for a repository on GitHub.
    pub(crate) fn git(
        url: &str,
        reference: Option<&str>,
        subfolder: &str,
    ) -> Result<Self, SourceError> {
        let refuse = |cause: &str| SourceError::new(url, cause);
        let url = if is_github_shorthand(url) {
            format!("https://github.com/{}.git", url.trim_end_matches(".git"))
        } else if is_git_url(url) {
            url.to_owned()
        } else {
            return Err(refuse(
                "it is no folder here, and no git URL, `owner/repo` or `name@marketplace`",
            ));
        };
        if let Ok(mut parsed) = url::Url::parse(&url)
            && parsed.password().is_some()
            && parsed.set_password(None).is_ok()
        {
            let cause =
                "its password would be saved in skillrun.toml; give it to git's credential helper";
            return Err(SourceError::new(parsed, cause));
        }
        let reference = reference.filter(|reference| !reference.is_empty());
        if reference
            .is_some_and(|name| name.starts_with(['-', '+']) || name.contains([':', '*', ' ']))
        {
            return Err(refuse(
                "its reference is not the name of a branch, a tag or a commit",
            ));
        }
        let base = Base::Git {
            url,
            reference: reference.map(str::to_owned),
        };
        Self::from(base).join(subfolder)
    }

    pub(crate) fn join(&self, subfolder: &str) -> Result<Self, SourceError> {
        let outside = || SourceError::new(subfolder, format!("it is not a folder inside {self}"));
        let inside = relative(self.subfolder.join(subfolder)).ok_or_else(outside)?;
        Ok(Self {
            base: self.base.clone(),
            subfolder: inside,
        })
    }

    /// What a plugin without a manifest is called.
    pub(crate) fn last_name(&self) -> Option<&str> {
        let path = match &self.base {
            _ if self.subfolder.file_name().is_some() => &self.subfolder,
            Base::Folder(path) => path,
            Base::Git { url, .. } => Path::new(url.trim_end_matches(".git").rsplit(':').next()?),
        };
        path.file_name()?.to_str()
    }
}

/// Plugin and marketplace names become folder names and parts of tool names.
pub(crate) fn is_plugin_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.len() <= 128
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

fn is_github_shorthand(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    text.starts_with(char::is_alphanumeric)
        && text
            .split_once('/')
            .is_some_and(|(owner, repository)| is_part(owner) && is_part(repository))
}

/// Leaves out git's `helper::address` form, which can run a command.
fn is_git_url(text: &str) -> bool {
    let Some((start, rest)) = text.split_once(':') else {
        return false;
    };
    let known_scheme =
        ["https", "http", "ssh", "git", "file"].contains(&start) && rest.starts_with("//");
    let like_scp = start.starts_with(char::is_alphanumeric)
        && start.contains(['@', '.'])
        && !rest.starts_with(':');
    (known_scheme || like_scp) && !text.contains(char::is_control)
}

impl FromStr for Location {
    type Err = SourceError;

    fn from_str(text: &str) -> Result<Self, SourceError> {
        if text.starts_with(['.', '/']) {
            let (folder, subfolder) = text.split_once("#:").unwrap_or((text, ""));
            return Self::from(Base::Folder(folder.into())).join(subfolder);
        }
        let (url, fragment) = text.split_once('#').unwrap_or((text, ""));
        let (reference, subfolder) = fragment.split_once(':').unwrap_or((fragment, ""));
        Self::git(url, Some(reference), subfolder)
    }
}

impl FromStr for Source {
    type Err = SourceError;

    fn from_str(text: &str) -> Result<Self, SourceError> {
        match text.split_once('@') {
            Some((plugin, marketplace))
                if is_plugin_name(plugin) && is_plugin_name(marketplace) =>
            {
                Ok(Self::Listed {
                    plugin: plugin.into(),
                    marketplace: marketplace.into(),
                })
            }
            _ => text.parse().map(Self::At),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (base, reference) = match &self.base {
            Base::Folder(path) => (path.display().to_string(), ""),
            Base::Git { url, reference } => (url.clone(), reference.as_deref().unwrap_or_default()),
        };
        match (reference, self.subfolder.display().to_string().as_str()) {
            ("", "") => f.write_str(&base),
            (_, "") => write!(f, "{base}#{reference}"),
            (_, subfolder) => write!(f, "{base}#{reference}:{subfolder}"),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(location) => location.fmt(f),
            Self::Listed {
                plugin,
                marketplace,
            } => write!(f, "{plugin}@{marketplace}"),
        }
    }
}

macro_rules! stored_as_text {
    ($($type:ty),*) => {$(
        impl TryFrom<String> for $type {
            type Error = SourceError;

            fn try_from(text: String) -> Result<Self, SourceError> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }
    )*};
}

stored_as_text!(Source, Location);

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn each_form_is_read() {
        for (written, stored) in [
            ("./tools/ops", "./tools/ops"),
            ("ops@acme", "ops@acme"),
            ("acme/ops", "https://github.com/acme/ops.git"),
            (
                "acme/ops#v2:./plugins/db/",
                "https://github.com/acme/ops.git#v2:plugins/db",
            ),
            (
                "git@example.com:acme/ops.git#main",
                "git@example.com:acme/ops.git#main",
            ),
            ("file:///srv/ops#:db", "file:///srv/ops#:db"),
        ] {
            assert_eq!(written.parse::<Source>().unwrap().to_string(), stored);
        }
    }

    #[test]
    fn what_git_would_take_as_an_option_or_a_command_is_refused() {
        for written in [
            "--upload-pack=x.y:z",
            "ext::sh -c true",
            "acme/ops#--force",
            "acme/ops#:../x",
            "ops",
        ] {
            assert!(written.parse::<Source>().is_err(), "{written}");
        }
    }

    #[test]
    fn a_password_is_refused_and_not_repeated() {
        let error = "https://me:hunter2@example.com/ops.git"
            .parse::<Source>()
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("credential helper") && !error.contains("hunter2"),
            "{error}"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_stored_source_reads_back_the_same(text in "(file://|\\./|a@b\\.c:)?[a-c./@#:-]{0,12}") {
            if let Ok(source) = text.parse::<Source>() {
                prop_assert_eq!(source.to_string().parse::<Source>().ok(), Some(source));
            }
        }
    }
}
