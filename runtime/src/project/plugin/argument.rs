//! A plugin's source as it is typed on the command line.

use std::path::Path;

use super::{PluginError, Scope};
use crate::config::{Base, Host, Source};

/// Reads a command-line argument, where a folder that exists needs no `./`.
pub fn source_from_argument(text: &str, host: &Host, scope: Scope) -> Result<Source, PluginError> {
    let path = host.workspace.join(text);
    if text.is_empty() || !path.is_dir() {
        return Ok(text.parse()?);
    }
    let path = fs_err::canonicalize(path)?;
    let base = if path.join("HEAD").is_file() && path.join("objects").is_dir() {
        Base::Git {
            url: format!("file://{}", path.display()),
            reference: None,
        }
    } else {
        Base::Folder(match (scope, path.strip_prefix(&host.workspace)) {
            (Scope::Project, Ok(inside)) => Path::new(".").join(inside),
            (Scope::Project, Err(_)) if text.starts_with("..") => text.into(),
            _ => path,
        })
    };
    Ok(Source::At(base.into()))
}
