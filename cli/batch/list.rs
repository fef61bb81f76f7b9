//! The list that a batch works through.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{anyhow, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use skillrun_runtime::{base::file::read_text, record::Values};

const MOST_MIB: u64 = 500;

/// One line of the list.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Item {
    pub dir: PathBuf,
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub inputs: Values,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
}

/// Every `count`th item, starting with the `index`th. Both count from 1.
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    index: usize,
    pub count: usize,
}

/// Checks the whole list, and returns the shard's items.
pub fn items(path: &Path, shard: Shard) -> anyhow::Result<Vec<Item>> {
    let mut items = Vec::new();
    let mut count = 0;
    each_line(
        path,
        r#"{"dir": "repos/a", "inputs": {"name": "value"}}"#,
        |item, _| {
            items.extend((count % shard.count == shard.index - 1).then_some(item));
            count += 1;
        },
    )?;
    Ok(items)
}

impl Item {
    pub(super) fn key(&self) -> String {
        let mut inputs = self.inputs.clone();
        inputs.sort_keys();
        format!("{:?} {inputs:?} {:?}", self.dir, self.args)
    }
}

/// An empty file is refused: a batch that ran nothing must not pass, and a shell empties the file that it redirects to.
pub(super) fn each_line<T: DeserializeOwned>(
    path: &Path,
    example: &str,
    mut visit: impl FnMut(T, &str),
) -> anyhow::Result<()> {
    let text = read_text(path, MOST_MIB)?;
    let text = text.trim_start_matches('\u{feff}');
    ensure!(!text.trim().is_empty(), "{} is empty", path.display());
    for (index, line) in text
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty())
    {
        let value = serde_json::from_str(line).map_err(|error| {
            let cause = error.to_string();
            let cause = cause
                .rsplit_once(" at line ")
                .map_or(cause.as_str(), |(cause, _)| cause);
            anyhow!(
                "{}:{}:{}: {cause}; a line is like {example}",
                path.display(),
                index + 1,
                error.column()
            )
        })?;
        visit(value, line);
    }
    Ok(())
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let shard = numbers.map(|(index, count)| Self { index, count });
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("write it as I/N, with I from 1 to N")
    }
}
