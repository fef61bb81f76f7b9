//! The scratch folder that one scenario is played in. It has its own workspace, home and state folder, and none of
//! the user's variables, so a skill finds no credentials there.

use std::{
    ffi::OsString,
    fs::Permissions,
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::{Scenario, ScenarioError, Suite, stand_in::Shims, suite::FOLDER};
use crate::{
    base::file::{create_parent, remove_if_present},
    config::{self, Host, SandboxConfig},
    project::catalog::SkillFile,
    system::process::{Finished, Job, Processes, Program},
};

/// What tools need in order to find themselves.
const PASSED_ON: [&str; 10] = [
    "PATH",
    "LANG",
    "LC_ALL",
    "TMPDIR",
    "SKILLRUN",
    "RUSTUP_TOOLCHAIN",
    "JAVA_HOME",
    "GOROOT",
    "VIRTUAL_ENV",
    "NODE_PATH",
];
/// Toolchains that look for themselves in the home folder unless a variable says otherwise.
const IN_HOME: [(&str, &str); 5] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
];
const GIT_CONFIG: &str = "[user]\nname = skillrun\nemail = skillrun@localhost\n[init]\ndefaultBranch = main\n[maintenance]\nauto = false\n";

pub(super) struct Stage {
    root: TempDir,
    /// Without the stand-ins on its `PATH`.
    host: Host,
    pub shims: Shims,
    /// The copy of the skill under test.
    pub skill: PathBuf,
}

impl Stage {
    pub async fn build(
        real: &Host,
        suite: &Suite,
        scenario: &Scenario,
    ) -> Result<Self, ScenarioError> {
        let root = tempfile::Builder::new()
            .prefix("skillrun-test-")
            .tempdir()?;
        let top = fs_err::canonicalize(root.path())?;
        let workspace = top.join("workspace");
        let home = top.join("home");
        let shims = top.join("stand-ins");
        fs_err::create_dir(&workspace)?;
        let host = Host::new(&workspace, variables(real, &top, suite, scenario))?;
        write_file(&home.join(".gitconfig"), GIT_CONFIG)?;
        let writable = toml::Value::from(shims.to_string_lossy().as_ref());
        write_file(
            &host.config_dir().join(config::FILE_NAME),
            &format!("[sandbox]\nwritable = [{writable}]\n"),
        )?;

        if let Some(fixture) = &scenario.fixture {
            let fixture = scenario.dir.join(fixture);
            if !fixture.is_dir() {
                return Err(ScenarioError::Invalid(format!(
                    "the fixture {} is not a folder",
                    fixture.display()
                )));
            }
            // A live model must not find the scripted one's work.
            let scenarios = suite.folder.canonicalize().unwrap_or_default();
            copy_tree(&fixture, &workspace, |path| {
                path != scenarios && !top.starts_with(path)
            })?;
        }
        for agents in [
            real.claude_dir().join("agents"),
            real.workspace.join(".claude/agents"),
        ] {
            if agents.is_dir() {
                copy_tree(&agents, &host.claude_dir().join("agents"), |_| true)?;
            }
        }
        let skill = place(&suite.file, real, &host)?;
        for callee in &suite.callees {
            place(callee, real, &host)?;
        }
        for (path, text) in &scenario.files {
            write_staged(&workspace.join(&path.0), text)?;
        }
        let path = host.var("PATH").unwrap_or_default();
        let shims = Shims::install(&scenario.commands, &shims, &workspace, path)?;

        let stage = Self {
            root,
            host,
            shims,
            skill,
        };
        let commit = if scenario.git {
            "git init -q; git add -A; git commit -q --allow-empty -m Fixture\n"
        } else {
            ""
        };
        let setup = format!("{commit}{}", scenario.setup);
        if !setup.is_empty() {
            let Finished { exit, output, .. } = stage.shell(&setup).await?;
            if !exit.success() {
                return Err(ScenarioError::Invalid(format!(
                    "the scenario's `setup` {exit}\n{}",
                    output.trim_end()
                )));
            }
        }
        Ok(stage)
    }

    /// The machine that the run sees.
    pub fn host(&self) -> Host {
        let mut host = self.host.clone();
        let mut path = self.shims.bin().into_os_string();
        path.push(format!(":{}", host.var("PATH").unwrap_or("/usr/bin:/bin")));
        host.set_var("PATH", path);
        host
    }

    pub fn workspace(&self) -> &Path {
        &self.host.workspace
    }

    /// Runs a script of the scenario's own, with the real programs.
    pub async fn shell(&self, script: &str) -> io::Result<Finished> {
        let processes = Processes::new(&self.host, &SandboxConfig::default(), &[]);
        processes
            .run(Job::new(Program::Strict(script.into()), self.workspace()))
            .await
    }

    pub fn keep(self) -> PathBuf {
        self.root.keep()
    }
}

fn variables(
    real: &Host,
    top: &Path,
    suite: &Suite,
    scenario: &Scenario,
) -> Vec<(OsString, OsString)> {
    let passed = PASSED_ON
        .into_iter()
        .filter_map(|name| Some((name.into(), real.var(name)?.into())));
    let toolchains = IN_HOME.into_iter().filter_map(|(name, folder)| {
        let folder = real
            .var(name)
            .map_or_else(|| real.home.join(folder), PathBuf::from);
        folder.is_dir().then(|| (name.into(), folder.into()))
    });
    let secrets = suite
        .secrets()
        .into_iter()
        .map(|name| (name.into(), format!("made-up-value-of-{name}").into()));
    let given = scenario
        .env
        .iter()
        .map(|(name, value)| (name.into(), value.into()));
    let own = [
        ("HOME", top.join("home")),
        ("SKILLRUN_STATE_DIR", top.join("state")),
        ("GIT_CEILING_DIRECTORIES", top.into()),
    ];
    passed
        .chain(toolchains)
        .chain(secrets)
        .chain(given)
        .chain(own.map(|(name, path)| (name.into(), path.into())))
        .collect()
}

/// Copies a skill to the stage and says where its file is. A project's own skill keeps its place in the workspace,
/// since its commands may name that. Any other goes to the home, so that the workspace holds only the fixture.
fn place(skill: &SkillFile, real: &Host, stage: &Host) -> io::Result<PathBuf> {
    let path = skill.path.as_deref().unwrap_or(Path::new(&skill.name));
    let (Some(dir), Some(file), None) = (&skill.dir, path.file_name(), &skill.plugin) else {
        return Ok(path.to_owned());
    };
    let has_folder = file.eq_ignore_ascii_case("SKILL.md");
    let own = dir
        .strip_prefix(&real.workspace)
        .ok()
        .filter(|dir| dir.starts_with(".claude") || dir.starts_with(".agents"));
    let target = match own {
        Some(relative) => stage.workspace.join(relative),
        None if has_folder => stage.claude_dir().join("skills").join(&skill.name),
        None => stage.claude_dir().join("skills"),
    };
    own_folders(&target)?;
    if has_folder {
        copy_tree(dir, &target, |path| path != dir.join(FOLDER))?;
    }
    write_file(&target.join(file), skill.source.text())?;
    Ok(target.join(file))
}

/// As [`write_file`], for a path on the stage.
pub(super) fn write_staged(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), own_folders)?;
    write_file(path, text)
}

/// A fixture's links may lead to the user's real folders, so those on the way to `dir` become copies.
fn own_folders(dir: &Path) -> io::Result<()> {
    for folder in Vec::from_iter(dir.ancestors())
        .into_iter()
        .rev()
        .filter(|folder| folder.is_symlink())
    {
        let real = folder
            .canonicalize()
            .ok()
            .filter(|real| real.is_dir() && !folder.starts_with(real));
        fs_err::remove_file(folder)?;
        real.map(|real| copy_tree(&real, folder, |_| true))
            .transpose()?;
    }
    Ok(())
}

/// A file that starts with `#!` is made executable.
pub(super) fn write_file(path: &Path, text: &str) -> io::Result<()> {
    make_room(path)?;
    fs_err::write(path, text)?;
    if text.starts_with("#!") {
        fs_err::set_permissions(path, Permissions::from_mode(0o755))?;
    }
    Ok(())
}

/// Leaves out `.git` and what the folder's own `.gitignore` files name. Returns how many files it copied.
pub(super) fn copy_tree(
    from: &Path,
    to: &Path,
    wanted: impl Fn(&Path) -> bool,
) -> io::Result<usize> {
    let from = fs_err::canonicalize(from)?;
    let mut walk = ignore::WalkBuilder::new(&from);
    walk.standard_filters(false)
        .git_ignore(true)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git");
    let mut copied = 0;
    for entry in walk.build() {
        let entry = entry.map_err(io::Error::other)?;
        let (Ok(relative), Some(kind)) = (entry.path().strip_prefix(&from), entry.file_type())
        else {
            continue;
        };
        if !entry.path().ancestors().take(entry.depth()).all(&wanted) {
            continue;
        }
        let target = to.join(relative);
        if kind.is_dir() {
            if entry.depth() > 0 && target.is_symlink() {
                make_room(&target)?;
            }
            fs_err::create_dir_all(&target)?;
        } else if kind.is_symlink() {
            make_room(&target)?;
            fs_err::os::unix::fs::symlink(fs_err::read_link(entry.path())?, &target)?;
        } else if kind.is_file() {
            make_room(&target)?;
            fs_err::copy(entry.path(), &target)?;
            copied += 1;
        }
    }
    Ok(copied)
}

/// What is there already may be a link to a real file, which must not be written through.
fn make_room(path: &Path) -> io::Result<()> {
    create_parent(path)?;
    remove_if_present(path).map(drop)
}
