//! A host's JSON settings file, changed in place and saved as the person had it.

use std::{
    io,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Serializer, Value, ser::PrettyFormatter, value::RawValue};

use super::Edit;
use crate::{
    base::file::{read_text, saved_like},
    worker::host::parse_host_json,
};

/// Claude Code's file of projects can grow large.
const MOST_MIB: u64 = 256;

pub(super) struct JsonFile {
    path: PathBuf,
    text: String,
    before: Value,
    pub root: Value,
}

impl JsonFile {
    /// A missing or empty file is an empty object.
    pub fn read(path: &Path) -> io::Result<Self> {
        let text = read_or_empty(path, MOST_MIB)?;
        let json = text.trim_start_matches('\u{feff}');
        let root = match json.trim() {
            "" => Map::new(),
            _ => parse_host_json(json.as_bytes()).map_err(|error| invalid(path, error))?,
        };
        Ok(Self {
            path: path.to_owned(),
            before: root.clone().into(),
            root: root.into(),
            text,
        })
    }

    /// Lets `change` edit the list or object under `keys`, which is empty if it is missing. If the change
    /// empties it, it goes, with the objects that held nothing else.
    pub fn edit<T>(&mut self, keys: &[&str], change: impl FnOnce(&mut T)) -> io::Result<()>
    where
        T: Default + DeserializeOwned + Into<Value>,
    {
        let empty: Value = T::default().into();
        let mut old = Some(&self.root);
        for (depth, key) in keys.iter().enumerate() {
            old = old
                .and_then(|outer| outer.get(key))
                .filter(|inner| !inner.is_null());
            let (kind, fits) = match depth + 1 == keys.len() && empty.is_array() {
                true => ("a list", old.is_none_or(Value::is_array)),
                false => ("an object", old.is_none_or(Value::is_object)),
            };
            if !fits {
                let place = keys[..=depth].join(".");
                return Err(invalid(&self.path, format!("`{place}` is not {kind}")));
            }
        }
        let old = old.unwrap_or(&empty);
        let mut typed = T::deserialize(old)?;
        change(&mut typed);
        let new = typed.into();
        if new == *old {
            return Ok(());
        }
        if new == empty {
            remove(&mut self.root, keys);
        } else {
            *keys
                .iter()
                .fold(&mut self.root, |outer, key| &mut outer[*key]) = new;
        }
        Ok(())
    }

    pub fn error(&self, cause: &str) -> io::Error {
        invalid(&self.path, cause)
    }

    /// None if nothing has changed. The file keeps its indentation, line ends and byte order mark.
    pub fn into_edit(self) -> Option<Edit> {
        if self.root == self.before {
            return None;
        }
        let plain = self
            .text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n");
        let written = serde_json::from_str(&plain).ok();
        let second_line = self.text.lines().nth(1).unwrap_or_default();
        let indent = &second_line[..second_line.len() - second_line.trim_start().len()];
        let indent = if indent.is_empty() { "  " } else { indent };
        let mut bytes = Vec::new();
        let formatter = PrettyFormatter::with_indent(indent.as_bytes());
        Saved::of(&self.root, &self.before, written)
            .serialize(&mut Serializer::with_formatter(&mut bytes, formatter))
            .expect("JSON values can be written to memory");
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if self.text.is_empty() || self.text.ends_with('\n') {
            text.push('\n');
        }
        Some(Edit::write(self.path, saved_like(&self.text, &text)))
    }
}

/// A value in which what has not changed keeps its text. Reading and writing could alter a number or a string.
#[derive(Serialize)]
#[serde(untagged)]
enum Saved<'a> {
    Unchanged(&'a RawValue),
    Object(IndexMap<&'a str, Saved<'a>>),
    New(&'a Value),
}

impl<'a> Saved<'a> {
    /// `written` is the text of `old`.
    fn of(new: &'a Value, old: &Value, written: Option<&'a RawValue>) -> Self {
        match (new, written) {
            (_, Some(written)) if new == old => Self::Unchanged(written),
            (Value::Object(fields), Some(written)) => {
                let texts: IndexMap<String, &RawValue> =
                    serde_json::from_str(written.get()).unwrap_or_default();
                let saved = fields.iter().map(|(key, new)| {
                    (
                        key.as_str(),
                        Self::of(new, &old[key], texts.get(key).copied()),
                    )
                });
                Self::Object(saved.collect())
            }
            _ => Self::New(new),
        }
    }
}

fn remove(object: &mut Value, keys: &[&str]) {
    let (Some(object), [key, rest @ ..]) = (object.as_object_mut(), keys) else {
        return;
    };
    let Some(inner) = object.get_mut(*key) else {
        return;
    };
    remove(inner, rest);
    if rest.is_empty() || inner.as_object().is_some_and(Map::is_empty) {
        object.shift_remove(*key);
    }
}

pub(super) fn invalid(path: &Path, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{}: {cause}. No file was changed", path.display()))
}

/// The file exactly as it is, since it will be saved in the same way.
pub(super) fn read_or_empty(path: &Path, most_mib: u64) -> io::Result<String> {
    match read_text(path, most_mib) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        text => text,
    }
}
