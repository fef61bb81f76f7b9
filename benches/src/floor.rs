//! The smallest runner that could resume after a power cut. No goal for wall time can lie below it.

use std::{fs::File, io::Write, process::Command};

pub const SUBCOMMAND: &str = "floor";

pub fn run(commands: &[&str]) {
    let mut journal = File::create("../floor.log").unwrap();
    let mut record = |line: &str| {
        journal.write_all(format!("{line}\n").as_bytes()).unwrap();
        journal.sync_data().unwrap();
    };
    for command in commands {
        record(command);
        let status = Command::new("bash").args(["-c", command]).status();
        assert!(status.unwrap().success());
    }
    record("passed");
}
