//! What a tool is given besides its input.

use std::{
    borrow::Cow,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{background::BackgroundJob, seen::SeenFiles};
use crate::{
    base::text::clip,
    system::{
        process::{LONG_BYTES, OnStart, Processes, create_spill_file},
        sandbox::Sandbox,
    },
};

#[derive(Clone)]
pub struct ToolContext {
    /// The workspace, or the worktree of an isolated step.
    pub root: PathBuf,
    pub shell: Arc<ShellState>,
    pub(crate) directory: ShellDirectory,
    pub processes: Arc<Processes>,
    pub sandbox: Option<Arc<Sandbox>>,
    /// The folder that keeps long outputs whole.
    pub spill: PathBuf,
    /// For the `on_start` of a job that the call waits for.
    pub show_output: Option<OnStart>,
    /// Searches pass over the files that this refuses.
    pub may_read: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    /// What the sandbox opens for this command alone, such as its login.
    pub opened_for: OpenedFor,
    /// Whether a rule names this host, which may then be at a private address.
    pub names_host: Arc<dyn Fn(&url::Url) -> bool + Send + Sync>,
}

type OpenedFor = Arc<dyn Fn(&str) -> Vec<PathBuf> + Send + Sync>;

/// What lasts from one tool call to the next.
#[derive(Default)]
pub struct ShellState {
    pub(super) seen: SeenFiles,
    pub(super) jobs: Mutex<Vec<Arc<BackgroundJob>>>,
}

/// Where a conversation's last `cd` led. None stands for the root.
#[derive(Clone, Default)]
pub(crate) struct ShellDirectory(pub(super) Arc<Mutex<Option<PathBuf>>>);

impl ShellDirectory {
    /// For a conversation that takes the shell over.
    pub fn describe(&self) -> String {
        match &*self.0.lock() {
            Some(dir) => format!("Your shell is in {}.", dir.display()),
            None => "Your shell is in the workspace's top folder.".into(),
        }
    }
}

impl ToolContext {
    /// `text` as a model gets it: masked, and if long, clipped and kept whole in a file.
    pub fn fit(&self, text: &str) -> String {
        let text = self.processes.masker().mask(text);
        let keep = || {
            let (mut file, path) = create_spill_file(&self.spill).ok()?;
            file.write_all(text.as_bytes()).ok().map(|()| path)
        };
        self.clipped(
            &text,
            (text.len() > LONG_BYTES).then(keep).flatten().as_deref(),
        )
    }

    /// Drops a masked text's colour codes and clips it, saying which file has all of it.
    pub(super) fn clipped(&self, text: &str, whole: Option<&Path>) -> String {
        let mut text = Cow::from(text);
        if text.contains('\x1b') {
            // A colour code may have stood inside a secret.
            let mut plain = anstream::adapter::strip_str(&text).to_string();
            self.processes.masker().mask_in_place(&mut plain);
            text = plain.into();
        }
        let shown = clip(&text, LONG_BYTES);
        match whole.filter(|_| text.len() > LONG_BYTES) {
            Some(path) => format!(
                "{}\n[The whole output is in {}]",
                shown.trim_end(),
                path.display()
            ),
            None => shown.into_owned(),
        }
    }

    /// A path as the model sees it: short, if it is in the workspace.
    pub(super) fn show(&self, path: &Path) -> String {
        let relative = path
            .strip_prefix(&self.root)
            .ok()
            .filter(|rest| !rest.as_os_str().is_empty());
        relative.unwrap_or(path).display().to_string()
    }
}
