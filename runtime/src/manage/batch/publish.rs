//! Publishes the bundles that a batch exported. The list says where each goes, and no bundle does.

use std::{io, path::Path};

use futures_util::FutureExt;

use super::{
    Clones, Line, Outcome, Reporter, bundle_path, clones,
    list::{Item, Source},
    pool,
};
use crate::{
    engine::{Runner, StartError},
    manage::delivery::{PassedBundle, Publication},
    record::State,
};

/// One item at a time, since forges limit how quickly requests are opened.
pub fn publish(
    runner: &Runner,
    items: Vec<Item>,
    bundles: &Path,
    publication: &Publication,
    reporter: &dyn Reporter,
) -> io::Result<()> {
    let clones = Clones::new(&runner.host, None);
    pool::for_each(vec![items], 1, async |item| {
        let outcome = if runner.interrupt.raised().now_or_never().is_some() {
            Outcome::NotRun {
                why: "the batch was interrupted",
                run: None,
            }
        } else {
            let bundle = bundle_path(bundles, &item);
            let published = publish_item(runner, &clones, &item, &bundle, publication).await;
            Outcome::of(published, None)
        };
        let line = Line {
            item: &item,
            outcome,
            clone: None,
        };
        reporter.report(line, 0.0);
    })
}

async fn publish_item(
    runner: &Runner,
    clones: &Clones,
    item: &Item,
    bundle: &Path,
    publication: &Publication,
) -> Result<State, StartError> {
    if !bundle.exists() {
        return Err(StartError::Usage(
            "it has no bundle, since its run never started or could not be exported".into(),
        ));
    }
    let passed = PassedBundle::read(&runner.host, bundle)?;
    let host = match &item.source {
        Source::Dir(dir) => runner.host.at(dir)?,
        Source::Repo(url) => clones.fetch(runner, item, url).await?,
    };
    let runner = Runner {
        host,
        ..runner.clone()
    };
    let published = passed.publish(&runner, publication).await;
    // The bundle still holds the change.
    if item.repo().is_some() {
        clones::remove(&runner.host);
    }
    Ok(published?)
}
