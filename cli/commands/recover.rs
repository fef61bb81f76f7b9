use std::{path::PathBuf, process::ExitCode};

use anyhow::Context as _;
use skillrun_runtime::base::text::{printable, some_of};

use crate::{context::Context, host::require_person, report::output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun recover                                     List what has been saved
  skillrun recover 20270114-093012-5dc7/lost           Bring back its files, branches and stashes
  skillrun recover 20270114-093012-5dc7/lost drafts    Only the files in one folder
  skillrun recover 20270114-093012-5dc7/lost --discard")]
pub struct Args {
    /// A saved set's id [default: list them]
    set: Option<String>,

    /// Bring back only these files or folders
    paths: Vec<PathBuf>,

    /// Delete the set for good
    #[arg(long, requires = "set", conflicts_with = "paths")]
    discard: bool,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let runner = context.runner();
    let sets = runner.saved()?;
    let Some(id) = args.set else {
        for set in &sets {
            output::print(&printable(&format!(
                "{}  {}\n",
                set.id(),
                some_of(&set.contents()?)
            )))?;
        }
        if sets.is_empty() {
            output::tell("Nothing has been saved in this workspace.");
        }
        return Ok(ExitCode::SUCCESS);
    };
    let set = sets.into_iter().find(|set| set.id() == id);
    let set = set.with_context(|| {
        format!("nothing is saved as `{id}`; `skillrun recover` lists the sets")
    })?;
    if args.discard {
        require_person(&context.host, "recover --discard")?;
        set.discard()?;
        return Ok(ExitCode::SUCCESS);
    }
    let recovery = runner.recover(&set, &args.paths)?;
    output::tell(&printable(&format!(
        "Brought back {}.",
        some_of(&recovery.restored)
    )));
    if let Some(replaced) = recovery.replaced {
        output::tell(&format!(
            "The files that this replaced are saved as {replaced}."
        ));
    }
    Ok(ExitCode::SUCCESS)
}
