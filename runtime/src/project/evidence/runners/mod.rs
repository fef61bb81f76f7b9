//! Has the runners behind a test command report each test, and reads those reports.
//!
//! The command runs as written. Variables and stand-ins on `PATH` reach the runner through any `make` or
//! `npm test`, and each runner leaves a file in one folder, whose extension says how to read it.

mod cargo;
mod go;
mod jest;
pub(super) mod junit;
mod records;
mod results;

use std::{
    collections::BTreeSet,
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use skillrun_stdlib::runners as scripts;
use tempfile::TempDir;

pub(super) use self::results::Results;
use crate::{
    base::{
        path::{entries, is_dependency_folder},
        text::shell_word,
    },
    config::Host,
    system::process::find_program,
};

const SHIMMED: [&str; 9] = [
    "cargo", "go", "node", "python", "python3", "pytest", "coverage", "uv", "poetry",
];

const FIXED_VARIABLES: [(&str, &str); 6] = [
    ("INSTA_UPDATE", "no"),
    ("INSTA_FORCE_PASS", "0"),
    ("RUFF_OUTPUT_FORMAT", "concise"),
    // A task that is replayed from a cache starts no runner.
    ("TURBO_FORCE", "true"),
    ("TURBO_ENV_MODE", "loose"),
    ("NX_SKIP_NX_CACHE", "true"),
];

/// The hooks and the report folder of one run of a command.
pub(super) struct Harness {
    dir: TempDir,
    pub variables: Vec<(String, String)>,
}

impl Harness {
    /// With `only`, runners that can do so run just those files.
    pub fn new(host: &Host, scratch: &Path, only: &[PathBuf]) -> io::Result<Self> {
        let dir = tempfile::tempdir_in(scratch)?;
        let hooks = dir.path().display().to_string();
        for folder in ["bin", "python", "reports"] {
            fs_err::create_dir(dir.path().join(folder))?;
        }
        for (name, text) in [
            ("python/sitecustomize.py", scripts::PYTHON_HOOK),
            ("hook.cjs", scripts::NODE_HOOK),
            ("reporter.mjs", scripts::NODE_REPORTER),
        ] {
            fs_err::write(dir.path().join(name), text)?;
        }
        for program in SHIMMED {
            if find_program(program, host.var("PATH")).is_some() {
                write_shim(dir.path(), program)?;
            }
        }

        let before = |name: &str, value: String, separator: &str| {
            let all: Vec<_> = [value.as_str()].into_iter().chain(host.var(name)).collect();
            (name.to_owned(), all.join(separator))
        };
        let report = shell_word(&format!("--junitxml={hooks}/reports/pytest.xml"));
        let pytest =
            format!("{report} -o junit_family=xunit1 --maxfail=0 --continue-on-collection-errors");
        let only: Vec<_> = only.iter().map(|file| host.workspace.join(file)).collect();
        let bytecode = scratch.join(BYTECODE).display().to_string();
        let mut variables = vec![
            before("PATH", format!("{hooks}/bin"), ":"),
            before("PYTHONPATH", format!("{hooks}/python"), ":"),
            before(
                "NODE_OPTIONS",
                format!("--require \"{hooks}/hook.cjs\""),
                " ",
            ),
            before("PYTEST_ADDOPTS", pytest.clone(), " "),
            ("SKILLRUN_PYTEST_OPTIONS".into(), pytest),
            ("SKILLRUN_TEST_REPORTS".into(), format!("{hooks}/reports")),
            ("SKILLRUN_TEST_FILES".into(), serde_json::to_string(&only)?),
            ("PYTHONPYCACHEPREFIX".into(), bytecode),
        ];
        variables.extend(FIXED_VARIABLES.map(|(name, value)| (name.into(), value.into())));
        clear_bytecode(scratch, &host.workspace)?;
        Ok(Self { dir, variables })
    }

    /// The lines that the hooks of all processes added to this file as they ended.
    pub fn notes(&self, name: &str) -> impl Iterator<Item = String> {
        let text = read_report(&self.dir.path().join(name)).unwrap_or_default();
        BTreeSet::from_iter(text.lines().map(String::from)).into_iter()
    }

    /// Reads what the runners reported, in the order in which they started.
    pub fn read(&self, results: &mut Results) -> io::Result<()> {
        let mut files = fs_err::read_dir(self.dir.path().join("reports"))?
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<Vec<_>>>()?;
        files.sort();
        for file in files.iter().filter(|file| file.is_file()) {
            let text = read_report(file)?;
            match file.extension().and_then(|end| end.to_str()) {
                Some("cargo") => cargo::read(&text, results),
                Some("go") => go::read(&text, results),
                Some("jest") => jest::read(&text, results),
                Some("jsonl") => records::read(&text, results),
                Some("xml") => junit::read(&text, results),
                _ => {}
            }
        }
        Ok(())
    }
}

/// Tests may print any bytes.
pub(super) fn read_report(file: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs_err::read(file)?).into_owned())
}

fn write_shim(hooks: &Path, program: &str) -> io::Result<()> {
    let folder = shell_word(&hooks.display().to_string());
    let text = format!(
        "#!/usr/bin/env bash\nprogram={program}\nhooks={folder}\n{}",
        scripts::SHIM
    );
    let mut file = std::fs::File::options()
        .write(true)
        .create_new(true)
        .mode(0o700)
        .open(hooks.join("bin").join(program))?;
    io::Write::write_all(&mut file, text.as_bytes())
}

const BYTECODE: &str = "bytecode";

/// Python trusts bytecode by its source's size and time to the second, which a swap can leave the same.
/// That of libraries is kept, since it takes seconds to make.
fn clear_bytecode(scratch: &Path, root: &Path) -> io::Result<()> {
    let cache = scratch
        .join(BYTECODE)
        .join(root.strip_prefix("/").unwrap_or(root));
    for entry in entries(&cache) {
        if !entry.file_type()?.is_dir() {
            fs_err::remove_file(entry.path())?;
        } else if !is_dependency_folder(&root.join(entry.file_name())) {
            fs_err::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}
