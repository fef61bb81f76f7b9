//! The same work for each runner, in turn, round after round.

use std::{fs::File, path::Path};

use skillrun_testkit::Traffic;

use crate::{
    counts::size,
    measure::median,
    peers::Racer,
    work::{self, Work},
};

const ROUNDS: usize = 7;

pub fn run(programs: &Path, names: &[&str]) {
    let (racers, missing): (Vec<_>, _) = Racer::ALL
        .into_iter()
        .partition(|racer| racer.is_installed(programs));
    for racer in missing {
        eprintln!("{} is not installed, so it is skipped.", racer.name());
    }
    forget_pages(&crate::skillrun());
    println!(
        "| Work | Runner | Wall time | Peak memory | Sent | Of which new |\n|---|---|--:|--:|--:|--:|"
    );
    for work in work::RACED
        .iter()
        .filter(|work| crate::is_wanted(work.title, names))
    {
        race(work, &racers, programs);
    }
}

/// A file that the linker has just written is cached in huge pages, and is mapped in larger pieces than an installed
/// program's would be. So it is read from the disk again, in the round that warms up.
fn forget_pages(program: &Path) {
    let file = File::open(program).unwrap();
    file.sync_all().unwrap();
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and the call only gives advice.
    unsafe {
        libc::posix_fadvise(
            std::os::fd::AsRawFd::as_raw_fd(&file),
            0,
            0,
            libc::POSIX_FADV_DONTNEED,
        );
    }
}

fn race(work: &Work, racers: &[Racer], programs: &Path) {
    // Each keeps its project and home, so the first round warms whatever it caches there.
    let mut lanes: Vec<_> = racers
        .iter()
        .filter(|racer| racer.can_do(work))
        .map(|racer| (racer, Some(work.project()), Vec::new(), Traffic::default()))
        .collect();
    for round in 0..=ROUNDS {
        for (racer, project, samples, traffic) in &mut lanes {
            let model = work.model();
            let cleared = project.take().unwrap().file("log", "");
            let (used, sample) = racer.run(work, cleared, &model, programs);
            work.assert_done(project.insert(used), &model, racer.name());
            samples.extend((round > 0).then_some(sample));
            *traffic = model.traffic();
        }
    }
    let mut title = work.title;
    for (racer, _, samples, Traffic { sent, new, .. }) in lanes {
        let sample = median(&samples);
        println!(
            "| {} | {} | {:.1} ms | {:.1} MB | {} | {} |",
            std::mem::take(&mut title),
            racer.name(),
            sample.ms,
            sample.peak_mb,
            size(sent),
            size(new)
        );
    }
}
