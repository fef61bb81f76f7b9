//! A Python project's test and lint commands, in the environment that its developers use.

use std::path::{Path, PathBuf};

use super::kinds::{Candidate, find_upwards, read};
use crate::{base::path::entries, config::Host};

const MANIFESTS: [&str; 6] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pytest.ini",
    "requirements.txt",
    "tox.ini",
];
/// Each lock file, and the program that runs commands in its environment.
const MANAGERS: [(&str, &str); 4] = [
    ("uv.lock", "uv"),
    ("poetry.lock", "poetry"),
    ("pdm.lock", "pdm"),
    ("Pipfile.lock", "pipenv"),
];
/// The files that show that a project uses a linter, each with what it must hold.
const RUFF_SIGNS: &[(&str, &str)] = &[
    ("ruff.toml", ""),
    (".ruff.toml", ""),
    ("pyproject.toml", "[tool.ruff"),
];
const FLAKE8_SIGNS: &[(&str, &str)] = &[(".flake8", ""), ("setup.cfg", "[flake8]")];

/// The project's virtual environment, from the workspace root.
pub(super) fn virtual_environment(host: &Host) -> Option<String> {
    [".venv", "venv"].iter().find_map(|name| {
        let settings = find_upwards(host, &format!("{name}/pyvenv.cfg"))?;
        let above = host
            .workspace
            .strip_prefix(settings.ancestors().nth(2)?)
            .ok()?;
        Some("../".repeat(above.iter().count()) + name)
    })
}

pub(super) fn commands(host: &Host) -> Vec<(&'static str, Candidate)> {
    let root = &host.workspace;
    let manifests: Vec<_> = MANIFESTS
        .iter()
        .map(|name| root.join(name))
        .filter(|it| it.exists())
        .collect();
    let tests = test_files(root);
    let mut commands = Vec::new();
    if let Some(marker) = manifests.first().or(tests.first()) {
        let needs_pytest = |file: &PathBuf| {
            let text = read(file);
            text.contains("pytest") || text.lines().any(|line| line.starts_with("def test"))
        };
        let uses_unittest = tests.iter().any(|file| read(file).contains("unittest"))
            && !manifests.iter().chain(&tests).any(needs_pytest)
            && !root.join("pytest.ini").exists();
        let folder = tests.first().and_then(|file| file.parent());
        let command = match folder.filter(|_| uses_unittest) {
            None => in_environment(host, marker, "pytest", "", "python3 -m pytest"),
            Some(folder) => {
                let mut arguments = " -m unittest".to_owned();
                if folder != root && !folder.join("__init__.py").exists() {
                    let name = folder.file_name().unwrap_or_default();
                    arguments += &format!(" discover -s {}", name.display());
                }
                in_environment(host, marker, "python", &arguments, "python3")
            }
        };
        commands.push(("test", command));
    }
    for (linter, arguments, signs) in [
        ("ruff", " check --no-fix .", RUFF_SIGNS),
        ("flake8", "", FLAKE8_SIGNS),
    ] {
        let files = signs.iter().map(|(name, text)| (root.join(name), text));
        let mut files = files.filter(|(file, text)| file.exists() && read(file).contains(*text));
        if let Some((marker, _)) = files.next() {
            let command = in_environment(host, &marker, linter, arguments, linter);
            commands.push(("lint", command));
        }
    }
    commands
}

/// Through the lock file's manager, else from the virtual environment, else as `bare`.
fn in_environment(
    host: &Host,
    marker: &Path,
    tool: &str,
    arguments: &str,
    bare: &str,
) -> Candidate {
    let is_linter = bare == tool;
    let managed = MANAGERS.iter().find_map(|(lock, manager)| {
        let lock = find_upwards(host, lock)?;
        // A linter may be installed apart from the project.
        let has_it = !is_linter
            || std::fs::read_to_string(&lock).is_ok_and(|it| it.contains(&format!("\"{tool}\"")));
        has_it.then(|| Candidate {
            is_locked: true,
            ..Candidate::new(format!("{manager} run {tool}{arguments}"), &lock)
        })
    });
    let folder = virtual_environment(host);
    let folder = folder.filter(|it| host.workspace.join(it).join("bin").join(tool).exists());
    let local = folder.map(|folder| match tool {
        // As a module, it finds the packages in the workspace.
        "pytest" => format!("{folder}/bin/python -m pytest"),
        _ => format!("{folder}/bin/{tool}{arguments}"),
    });
    match (managed, local) {
        (Some(managed), local) if local.is_none() || managed.is_installed(host) => managed,
        (_, local) => Candidate::new(local.unwrap_or(format!("{bare}{arguments}")), marker),
    }
}

/// The test modules in the usual folders.
fn test_files(root: &Path) -> Vec<PathBuf> {
    let folders = ["tests", "test", ""].map(|folder| entries(&root.join(folder)));
    let is_test = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("test") && name.ends_with(".py") || name == "conftest.py"
    };
    folders
        .into_iter()
        .flatten()
        .map(|entry| entry.path())
        .filter(is_test)
        .collect()
}
