//! The least that a runner with skillrun's promises must do for a work. No goal for wall time can lie below it.

mod files;
mod model;

use std::{
    fs::File,
    io::{self, Read, Write},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use self::model::Model;
use crate::work::{Kind, Work};

pub const SUBCOMMAND: &str = "floor";

pub fn run(work: &Work, model_url: &str) {
    let mut journal = Journal::create();
    journal.write(json!({"files": files::snapshot()}));
    if work.kind == Kind::Commands {
        for command in work.commands() {
            execute(&command, &mut journal);
        }
        journal.write(json!({"files": files::snapshot()}));
    } else {
        confine_writes();
        let mut model = Model::at(model_url);
        for _ in 0..work.steps {
            do_step(&mut model, &mut journal);
            journal.write(json!({"files": files::snapshot()}));
        }
    }
    journal.sync();
}

/// The model hears of nothing but its own step's calls.
fn do_step(model: &mut Model, journal: &mut Journal) {
    model.start_over();
    loop {
        let calls = model.ask();
        journal.write(json!({"calls": calls}));
        for call in calls {
            let Some(command) = call.input["command"].as_str() else {
                return;
            };
            model.tell(&call, &execute(command, journal));
        }
    }
}

/// In a process group of its own, so that it could be stopped whole.
fn execute(command: &str, journal: &mut Journal) -> String {
    journal.write(json!({"started": command}));
    journal.sync();
    let (mut reader, writer) = io::pipe().unwrap();
    let mut child = Command::new("bash")
        .args(["--norc", "-c", command])
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    let mut output = String::new();
    reader.read_to_string(&mut output).unwrap();
    assert!(child.wait().unwrap().success());
    journal.write(json!({"output": output}));
    output
}

#[cfg(target_os = "linux")]
fn confine_writes() {
    use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

    let write = AccessFs::from_write(ABI::V3);
    let rules = path_beneath_rules([".", files::STORE, "/dev/null"], write);
    let ruleset = Ruleset::default().handle_access(write).unwrap();
    let ruleset = ruleset.create().unwrap().add_rules(rules).unwrap();
    ruleset.restrict_self().unwrap();
}

#[cfg(not(target_os = "linux"))]
fn confine_writes() {}

struct Journal(File);

impl Journal {
    /// A new file, whose entry in its folder would survive a power cut.
    fn create() -> Self {
        let file = File::create(format!("../floor-{}.log", std::process::id())).unwrap();
        File::open("..").unwrap().sync_all().unwrap();
        Self(file)
    }

    fn write(&mut self, event: Value) {
        self.0.write_all(format!("{event}\n").as_bytes()).unwrap();
    }

    fn sync(&self) {
        self.0.sync_data().unwrap();
    }
}
