//! The list that a batch works through.

use std::{
    fmt, io,
    path::{Path, PathBuf},
    str::FromStr,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use crate::{
    base::{
        csv,
        file::{hex_hash, read_text},
    },
    manage::delivery::without_logins,
    record::Values,
};

const MOST_MIB: u64 = 500;

/// One entry of the list.
#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Item {
    pub source: Source,
    pub inputs: Values,
    pub args: Vec<String>,
}

/// Where an item's files are.
#[derive(Debug, Clone)]
pub enum Source {
    Dir(PathBuf),
    /// The address of a repository to clone.
    Repo(String),
}

/// An item as a line of JSON has it.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    #[serde(skip_serializing_if = "Option::is_none")]
    dir: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repo: Option<String>,
    #[serde(skip_serializing_if = "Values::is_empty")]
    inputs: Values,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    args: Vec<String>,
}

/// Every `count`th item, starting with the `index`th. Both count from 1.
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    index: usize,
    pub count: usize,
}

/// Checks the whole list, and returns the shard's items. A file named `.csv` or `.tsv` is a table.
pub fn read(path: &Path, shard: Shard) -> io::Result<Vec<Item>> {
    let mut items = Vec::new();
    let mut count = 0;
    let mut add = |item| {
        items.extend((count % shard.count == shard.index - 1).then_some(item));
        count += 1;
    };
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if extension == "csv" || extension == "tsv" {
        each_row(path, add)?;
    } else {
        let example = r#"{"dir": "repos/a", "inputs": {"name": "value"}} or {"repo": "URL"}"#;
        each_line(path, example, |item, _| add(item))?;
    }
    Ok(items)
}

impl Item {
    pub fn repo(&self) -> Option<&str> {
        match &self.source {
            Source::Repo(url) => Some(url),
            Source::Dir(_) => None,
        }
    }

    /// The same for equal items on any machine, and fit for a file's name.
    pub(super) fn key(&self) -> String {
        let mut item = self.clone();
        item.inputs.sort_keys();
        let source = self.source.to_string();
        let last = source
            .trim_end_matches('/')
            .rsplit(['/', ':'])
            .next()
            .unwrap_or_default();
        let letters = last.trim_end_matches(".git").chars();
        let name: String = letters
            .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
            .take(40)
            .collect();
        let hash = hex_hash(json!(item).to_string(), 12);
        format!("{name}-{hash}").trim_start_matches('-').to_owned()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dir(dir) => dir.display().fmt(f),
            Self::Repo(url) => without_logins(url).fmt(f),
        }
    }
}

impl TryFrom<Written> for Item {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let source = match (written.dir, written.repo) {
            (Some(dir), None) => Source::Dir(dir),
            (None, Some(url)) => Source::Repo(url),
            _ => return Err("an item needs either `dir` or `repo`"),
        };
        Ok(Self {
            source,
            inputs: written.inputs,
            args: written.args,
        })
    }
}

impl From<Item> for Written {
    fn from(item: Item) -> Self {
        let (dir, repo) = match item.source {
            Source::Dir(dir) => (Some(dir), None),
            repo @ Source::Repo(_) => (None, Some(repo.to_string())),
        };
        Self {
            dir,
            repo,
            inputs: item.inputs,
            args: item.args,
        }
    }
}

/// An empty cell leaves its input at the default.
fn each_row(path: &Path, mut visit: impl FnMut(Item)) -> io::Result<()> {
    let rows = csv::read(path).map_err(io::Error::other)?;
    if rows.is_empty() {
        return Err(empty(path));
    }
    for csv::Row { line, cells } in rows {
        let mut written = Written::default();
        for (column, cell) in cells.into_iter().filter(|(_, cell)| !cell.is_empty()) {
            match column.to_ascii_lowercase().as_str() {
                "dir" => written.dir = Some(cell.trim().into()),
                "repo" => written.repo = Some(cell.trim().into()),
                _ => drop(written.inputs.insert(column, cell.into())),
            }
        }
        let place = |why| io::Error::other(format!("{}:{line}: {why}", path.display()));
        visit(written.try_into().map_err(place)?);
    }
    Ok(())
}

/// Each line of a file of JSON lines, with its text.
pub(super) fn each_line<T: DeserializeOwned>(
    path: &Path,
    example: &str,
    mut visit: impl FnMut(T, &str),
) -> io::Result<()> {
    let text = read_text(path, MOST_MIB)?;
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Err(empty(path));
    }
    for (line, number) in text
        .lines()
        .zip(1..)
        .filter(|(it, _)| !it.trim().is_empty())
    {
        let value = serde_json::from_str(line).map_err(|error| {
            let cause = error.to_string();
            let (cause, _) = cause.rsplit_once(" at line ").unwrap_or((&cause, ""));
            let place = format!("{}:{number}:{}", path.display(), error.column().max(1));
            io::Error::other(format!("{place}: {cause}; a line is like {example}"))
        })?;
        visit(value, line);
    }
    Ok(())
}

/// A batch that ran nothing must not pass, and a shell empties the file that it redirects to.
fn empty(path: &Path) -> io::Error {
    io::Error::other(format!("{} is empty", path.display()))
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, count: 1 };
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
