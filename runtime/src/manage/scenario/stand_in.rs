//! Stand-ins for commands: small scripts that come first on `PATH`.
//!
//! A key such as `git push` stands in for every call that starts with those words. Other calls of the same
//! program go to the real one.

use std::{
    cmp::Reverse,
    fmt::Write,
    io,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{
    format::{Inside, Series},
    stage::write_staged,
};
use crate::{base::wildcard::Wildcard, system::process::find_program};

pub(super) type StandIns = IndexMap<String, Series<StandIn>>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub(super) enum StandIn {
    /// For bash, with the call's arguments.
    Script(String),
    Result {
        #[serde(default, skip_serializing_if = "String::is_empty")]
        stdout: String,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        stderr: String,
        #[serde(default)]
        exit: u8,
    },
}

/// The shell runs these itself, so a stand-in would never be called.
pub(super) const BUILTINS: [&str; 20] = [
    ":", ".", "[", "[[", "cd", "command", "echo", "eval", "exec", "exit", "export", "false",
    "kill", "printf", "pwd", "read", "set", "source", "test", "true",
];

/// `watched` are the commands that the scenario expects to be called, or not.
pub(super) fn check<'a>(
    stand_ins: &StandIns,
    mut watched: impl Iterator<Item = &'a String>,
) -> Result<(), String> {
    for (key, series) in stand_ins {
        let (program, _) = split(key);
        if BUILTINS.contains(&program)
            || program.contains('*')
            || Inside::try_from(program.to_owned()).is_err()
        {
            return Err(format!(
                "commands: `{key}` must start with a program on PATH or a script in the workspace"
            ));
        }
        if series.items().is_empty() {
            return Err(format!("commands: `{key}` has an empty list"));
        }
    }
    match watched.find(|command| stand_ins.keys().all(|key| split(key).0 != split(command).0)) {
        Some(command) => Err(format!(
            "expect: calls of `{command}` are only seen if its program is under `commands`"
        )),
        None => Ok(()),
    }
}

pub(super) struct Shims {
    dir: PathBuf,
}

impl Shims {
    /// Writes the scripts into `dir`. `path` is where the real programs are.
    pub fn install(
        stand_ins: &StandIns,
        dir: &Path,
        workspace: &Path,
        path: &str,
    ) -> io::Result<Self> {
        let shims = Self {
            dir: dir.to_owned(),
        };
        fs_err::create_dir_all(shims.bin())?;
        let mut keys: Vec<_> = stand_ins.iter().enumerate().collect();
        keys.sort_by_key(|(_, (key, _))| Reverse(key.len()));
        let mut cases = IndexMap::<&str, String>::new();
        // This is how the runner itself starts every command.
        let own_shell = |program| match program {
            "bash" => "'--norc '*) ;;\n".to_owned(),
            _ => String::new(),
        };
        for (number, (key, series)) in keys {
            let (program, arguments) = split(key);
            *cases.entry(program).or_insert_with(|| own_shell(program)) +=
                &shims.case(number, arguments, series.items(), path);
        }
        for (program, cases) in cases {
            let is_script = program.contains('/');
            let otherwise = match find_program(program, Some(path)).filter(|_| !is_script) {
                Some(real) => format!("exec {} \"$@\"", quote(real.display())),
                None => "echo \"no stand-in covers: $program $*\" >&2; exit 127".into(),
            };
            let name = quote(program);
            let log = quote(shims.log().display());
            let script = format!(
                "#!/bin/sh\nprogram={name}\nprintf '%s\\0' \"$program $*\" >> {log}\ncase \"$* \" in\n{cases}esac\n{otherwise}\n"
            );
            let folder = if is_script { workspace } else { &shims.bin() };
            write_staged(&folder.join(program), &script)?;
        }
        Ok(shims)
    }

    pub fn bin(&self) -> PathBuf {
        self.dir.join("bin")
    }

    /// Whether a program that has a stand-in was called with these first words.
    pub fn was_called(&self, command: &str) -> bool {
        let words = command.trim().replace('\\', r"\\");
        let patterns = [Wildcard::new(&words), Wildcard::new(&format!("{words} *"))];
        let log = fs_err::read(self.log()).unwrap_or_default();
        String::from_utf8_lossy(&log)
            .split('\0')
            .any(|call| patterns.iter().any(|pattern| pattern.matches(call)))
    }

    fn log(&self) -> PathBuf {
        self.dir.join("calls")
    }

    fn case(&self, number: usize, arguments: &str, series: &[StandIn], path: &str) -> String {
        let pattern = match arguments {
            "" => "*".to_owned(),
            _ => format!("{arguments} *")
                .split('*')
                .map(quote)
                .collect::<Vec<_>>()
                .join("*"),
        };
        let counter = quote(self.dir.join(number.to_string()).display());
        let mut case = format!(
            "{pattern})\nn=0; [ -e {counter} ] && read n < {counter}; echo $((n + 1)) > {counter}\ncase $n in\n"
        );
        for (position, stand_in) in series.iter().enumerate() {
            let action = match stand_in {
                StandIn::Script(script) => {
                    let [path, script] = [path, script].map(quote);
                    format!("PATH={path}; exec bash -euo pipefail -c {script} \"$program\" \"$@\"")
                }
                StandIn::Result {
                    stdout,
                    stderr,
                    exit,
                } => {
                    let [stdout, stderr] = [stdout, stderr].map(quote);
                    format!("printf %s {stdout}; printf %s {stderr} >&2; exit {exit}")
                }
            };
            let turn = if position + 1 == series.len() {
                "*".to_owned()
            } else {
                position.to_string()
            };
            let _ = writeln!(case, "{turn}) {action};;");
        }
        case + "esac;;\n"
    }
}

/// The program and its first arguments.
fn split(key: &str) -> (&str, &str) {
    key.trim().split_once(' ').unwrap_or((key.trim(), ""))
}

fn quote(text: impl ToString) -> String {
    format!("'{}'", text.to_string().replace('\'', r"'\''"))
}
