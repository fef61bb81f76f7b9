//! Started by `benches/run`. Prints Markdown tables.

mod counts;
mod features;
mod first_run;
mod floor;
mod hooks;
mod library;
mod measure;
mod order;
mod peers;
mod race;
mod replay;
mod repositories;
mod scale;
mod streaming;
mod work;

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use skillrun_testkit::Project;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments
        .iter()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .as_slice()
    {
        ["scale", names @ ..] => scale::run(names),
        ["counts", names @ ..] => counts::run(names),
        ["first-run"] => first_run::run(),
        [floor::SUBCOMMAND, title, model_url] => {
            let mut works = work::RACED.iter();
            floor::run(works.find(|work| work.title == *title).unwrap(), model_url)
        }
        ["order", list] => order::run(Path::new(list)),
        ["streaming", arguments @ ..] => streaming::run(arguments),
        ["replay", arguments @ ..] => replay::run(arguments),
        ["race", programs, names @ ..] => race::run(
            &Path::new(programs)
                .canonicalize()
                .expect("the peers are installed"),
            names,
        ),
        [measure::SUBCOMMAND, report, command @ ..] => measure::launch(Path::new(report), command),
        _ => panic!("start this with benches/run"),
    }
}

/// What to start in place of the binary that was built beside this one.
static STAND_IN: OnceLock<PathBuf> = OnceLock::new();

fn skillrun() -> PathBuf {
    let built = || std::env::current_exe().unwrap().with_file_name("skillrun");
    STAND_IN.get().cloned().unwrap_or_else(built)
}

fn project() -> Project {
    Project::new(skillrun())
}

/// With no names given, everything is wanted.
fn is_wanted(title: &str, names: &[&str]) -> bool {
    names.is_empty() || names.iter().any(|name| title.contains(name))
}
