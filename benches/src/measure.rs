//! The wall time and peak memory of one command.

use std::{
    ffi::OsStr,
    fs,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use serde::{Deserialize, Serialize};
use skillrun_testkit::Project;

pub const SUBCOMMAND: &str = "launch";
const REPORT: &str = "sample.json";

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sample {
    pub ms: f64,
    /// The resident size of the largest single process.
    pub peak_mb: f64,
}

/// Runs a command in the project, where it must succeed.
pub fn sample(project: &Project, program: impl AsRef<OsStr>, arguments: &[&str]) -> Sample {
    let log = project.root().join("sample.log");
    let output = fs::File::create(&log).unwrap();
    let status = launcher(project, &program, arguments)
        .stdin(Stdio::null())
        .stderr(output.try_clone().unwrap())
        .stdout(output)
        .status()
        .unwrap();
    assert!(
        status.success(),
        "{:?} {arguments:?} failed:\n{}",
        program.as_ref(),
        fs::read_to_string(log).unwrap()
    );
    reported(project)
}

/// Runs the command and leaves its sample for [`reported`]. A child's peak starts from its parent's, so a small new
/// process does the launching.
pub fn launcher(project: &Project, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
    let mut launcher = project.program(std::env::current_exe().unwrap());
    launcher
        .arg(SUBCOMMAND)
        .arg(project.root().join(REPORT))
        .arg(program)
        .args(arguments);
    launcher
}

pub fn reported(project: &Project) -> Sample {
    serde_json::from_slice(&fs::read(project.root().join(REPORT)).unwrap()).unwrap()
}

pub fn launch(report: &Path, command: &[&str]) {
    let started = Instant::now();
    let status = Command::new(command[0])
        .args(&command[1..])
        .status()
        .unwrap();
    let ms = started.elapsed().as_secs_f64() * 1e3;
    // SAFETY: all zeroes are a valid `rusage`, and the call only fills it in.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let unit = if cfg!(target_os = "macos") {
        1.0
    } else {
        1024.0
    };
    let sample = Sample {
        ms,
        peak_mb: usage.ru_maxrss as f64 * unit / 1e6,
    };
    fs::write(report, serde_json::to_vec(&sample).unwrap()).unwrap();
    std::process::exit(status.code().unwrap_or(1));
}

pub fn median(samples: &[Sample]) -> Sample {
    let middle = |part: fn(&Sample) -> f64| {
        let mut values: Vec<_> = samples.iter().map(part).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    Sample {
        ms: middle(|sample| sample.ms),
        peak_mb: middle(|sample| sample.peak_mb),
    }
}

/// The median of several rounds, after one that warms the caches.
pub fn repeat(rounds: usize, mut round: impl FnMut() -> Sample) -> Sample {
    round();
    median(&(0..rounds).map(|_| round()).collect::<Vec<_>>())
}
