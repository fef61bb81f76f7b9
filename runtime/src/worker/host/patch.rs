//! Codex's `apply_patch` format, read only as far as the gate needs it.

/// One file that a patch adds, changes, removes, or moves another to.
#[derive(Debug, Default, PartialEq)]
pub(super) struct PatchedFile {
    pub path: String,
    pub removed: String,
    pub added: String,
}

const HEADERS: [&str; 4] = [
    "*** Add File:",
    "*** Update File:",
    "*** Delete File:",
    "*** Move to:",
];

pub(super) fn files(patch: &str) -> Vec<PatchedFile> {
    let mut files: Vec<PatchedFile> = Vec::new();
    for line in patch.lines() {
        // Codex accepts a header with white space around it.
        let mut headers = HEADERS.iter();
        if let Some(path) = headers.find_map(|header| line.trim().strip_prefix(header)) {
            files.push(PatchedFile {
                path: path.trim().to_owned(),
                ..PatchedFile::default()
            });
            continue;
        }
        let Some(file) = files.last_mut() else {
            continue;
        };
        match line.split_at_checked(1) {
            Some(("+", text)) => file.added.extend([text, "\n"]),
            Some(("-", text)) => file.removed.extend([text, "\n"]),
            _ => {}
        }
    }
    files
}

#[test]
fn every_path_of_a_patch_is_found() {
    let patch = "*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@\n-old\n+new\n same\n  *** Delete File: c d \n*** End Patch";
    let found = files(patch);
    let paths: Vec<_> = found.iter().map(|file| file.path.as_str()).collect();
    assert_eq!(paths, ["a", "b", "c d"]);
    assert_eq!((&*found[1].removed, &*found[1].added), ("old\n", "new\n"));
}
