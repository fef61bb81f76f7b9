//! Writes a Seatbelt profile. Paths go in parameters, so that no name can change what the text means.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

use indexmap::IndexSet;

use crate::{config::SandboxConfig, system::sandbox::layout::Region};

pub(super) struct Profile {
    text: String,
    /// The values of the parameters `P0`, `P1` and so on.
    paths: IndexSet<PathBuf>,
}

impl Profile {
    pub fn new(writable: &[Region], readable: &[Region], config: &SandboxConfig) -> Self {
        let mut profile = Self {
            text: include_str!("base.sb").into(),
            paths: IndexSet::new(),
        };
        profile.allow("file-read*", readable);
        profile.allow("file-write*", writable);
        profile.pin_closed_paths(writable, readable);
        if config.network {
            profile.text.push_str(include_str!("network.sb"));
        }
        match &config.denied.unix_sockets_except {
            None => profile.allow_sockets(Path::new("/")),
            Some(allowed) => allowed.iter().for_each(|path| profile.allow_sockets(path)),
        }
        profile
    }

    /// What `sandbox-exec` takes before the command.
    pub fn arguments(&self) -> Vec<OsString> {
        let mut arguments = vec!["-p".into(), self.text.clone().into()];
        for (index, path) in self.paths.iter().enumerate() {
            let mut definition = OsString::from(format!("-DP{index}="));
            definition.push(path);
            arguments.push(definition);
        }
        arguments.push("--".into());
        arguments
    }

    fn parameter(&mut self, path: &Path) -> String {
        let (index, _) = self.paths.insert_full(path.to_owned());
        format!("(param \"P{index}\")")
    }

    fn allow(&mut self, operation: &str, regions: &[Region]) {
        self.text.push('\n');
        for region in regions {
            let mut filters = format!("(subpath {})", self.parameter(&region.root));
            for closed in &region.except {
                filters += &format!("\n  (require-not (subpath {}))", self.parameter(closed));
            }
            self.text += &format!("(allow {operation} (require-all {filters}))\n");
        }
    }

    /// Rules go by path, so moving a closed file, or a folder above it, would uncover it. The last rule that
    /// matches wins.
    fn pin_closed_paths(&mut self, writable: &[Region], readable: &[Region]) {
        let closed = writable
            .iter()
            .chain(readable)
            .flat_map(|region| &region.except);
        let pinned: BTreeSet<_> = closed
            .flat_map(|path| path.ancestors())
            .filter(|path| writable.iter().any(|region| region.contains(path)))
            .collect();
        self.text.push('\n');
        for path in pinned {
            let is_hidden = !readable.iter().any(|region| region.contains(path));
            let holds_work = writable.iter().any(|region| region.root.starts_with(path));
            let filter = if is_hidden && !holds_work {
                "subpath"
            } else {
                "literal"
            };
            let path = self.parameter(path);
            self.text += &format!("(deny file-write-unlink ({filter} {path}))\n");
        }
    }

    fn allow_sockets(&mut self, under: &Path) {
        let under = self.parameter(under);
        self.text += &format!(
            "\n(allow system-socket (socket-domain AF_UNIX))\n\
             (allow network-bind network-inbound (local unix-socket (subpath {under})))\n\
             (allow network-outbound (remote unix-socket (subpath {under})))\n"
        );
    }
}
