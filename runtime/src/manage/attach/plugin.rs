//! skillrun as a Claude Code plugin. Claude Code passes on only the names that it knows, so each skill that it
//! can't see gets a stub there.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::Edit;
use crate::{
    base::{file::read_optional, path::entries},
    config::Host,
    project::catalog::{Listed, Origin},
};

const MANIFEST: &str = ".claude-plugin/plugin.json";
const STUB_BODY: &str = "\
This skill is run by skillrun, whose hook has added its first step to this conversation.
If there is no such step, do nothing: tell the user to install skillrun and run `skillrun attach claude` in this project.
";

/// Stubs that are there already stay, since another project may have the skill.
pub(super) fn add_stubs(host: &Host, skills: &[Listed]) -> io::Result<Vec<Edit>> {
    let dir = stubs_dir(host);
    if dir.join("SKILL.md").exists() {
        let message = format!(
            "{} is a skill of yours; rename it. No file was changed",
            dir.display()
        );
        return Err(io::Error::other(message));
    }
    let mut edits = Vec::new();
    for (path, text) in stubs(skills) {
        let path = dir.join(path);
        if read_optional(&path)?.as_ref() != Some(&text) {
            edits.push(Edit::write(path, text));
        }
    }
    Ok(edits)
}

pub(super) fn remove_stubs(host: &Host) -> io::Result<Vec<Edit>> {
    let dir = stubs_dir(host);

    let mut edits = Vec::new();
    for path in entries(&dir.join("skills")).map(|folder| folder.path().join("SKILL.md")) {
        if read_optional(&path)?.is_some_and(|text| text.ends_with(STUB_BODY)) {
            edits.push(Edit { path, text: None });
        }
    }
    let (path, text) = manifest();
    let path = dir.join(path);
    if read_optional(&path)? == Some(text) {
        edits.push(Edit { path, text: None });
    }
    Ok(edits)
}

/// Claude Code takes a folder with a manifest here for a plugin, but only among the user's skills.
fn stubs_dir(host: &Host) -> PathBuf {
    host.claude_dir().join("skills/skillrun")
}

/// Whether Claude Code doesn't find this skill itself.
pub fn needs_stub(scope: Origin, path: Option<&Path>) -> bool {
    let mut folders = path.into_iter().flatten();
    matches!(scope, Origin::Plugin | Origin::Shipped) || folders.any(|name| name == ".agents")
}

/// The manifest, and a stub for each skill that needs one.
fn stubs(skills: &[Listed]) -> Vec<(PathBuf, String)> {
    let mut files = vec![manifest()];
    for skill in skills
        .iter()
        .filter(|skill| skill.user_invocable)
        .filter(|skill| needs_stub(skill.scope, skill.path.as_deref()))
    {
        let name = skill.name.rsplit(':').next().unwrap_or_default();
        let path = PathBuf::from(format!("skills/{name}/SKILL.md"));
        let description = Value::from(skill.description.as_str());
        // Without `name`, Claude Code knows it only with the plugin's prefix.
        let label = Value::from(name);
        let text = format!(
            "---\nname: {label}\ndescription: {description}\ndisable-model-invocation: true\n---\n\n{STUB_BODY}"
        );
        if files.iter().all(|(known, _)| *known != path) {
            files.push((path, text));
        }
    }
    files
}

fn manifest() -> (PathBuf, String) {
    let description =
        "Runs the skills that you type as checked procedures. Needs the skillrun program.";
    let manifest = json!({"name": "skillrun", "description": description});
    (MANIFEST.into(), format!("{manifest:#}\n"))
}
