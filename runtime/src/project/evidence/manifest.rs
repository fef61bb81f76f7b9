//! The settings of test runners and linters inside manifests, whose other parts belong to the source.

use std::path::Path;

use serde_json::Value;

use crate::base::globs::Globs;

/// Whose settings are meant.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tool {
    Tests,
    Lint,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manifest {
    Cargo,
    Package,
    Pyproject,
    SetupCfg,
}

impl Manifest {
    pub const ALL: [(&str, Self); 4] = [
        ("Cargo.toml", Self::Cargo),
        ("package.json", Self::Package),
        ("pyproject.toml", Self::Pyproject),
        ("setup.cfg", Self::SetupCfg),
    ];

    pub fn at(path: &Path) -> Option<Self> {
        let found = Self::ALL.iter().find(|(name, _)| path.ends_with(name));
        found.map(|(_, manifest)| *manifest)
    }

    /// Where the tool's settings are, as JSON pointers.
    #[rustfmt::skip]
    fn places(self, tool: Tool) -> &'static [&'static str] {
        match (self, tool) {
            (Self::Cargo, Tool::Tests) => &["/package/autotests", "/lib/test", "/lib/doctest", "/lib/harness", "/test", "/profile/test", "/profile/dev/overflow-checks", "/profile/dev/debug-assertions"],
            (Self::Cargo, Tool::Lint) => &["/lints", "/workspace/lints"],
            (Self::Package, Tool::Tests) => &["/jest", "/mocha", "/ava", "/c8", "/nyc", SCRIPTS],
            (Self::Package, Tool::Lint) => &["/eslintConfig", "/eslintIgnore", "/prettier", "/xo", SCRIPTS],
            (Self::Pyproject, Tool::Tests) => &["/tool/pytest", "/tool/coverage"],
            (Self::Pyproject, Tool::Lint) => &["/tool/ruff", "/tool/mypy", "/tool/pylint", "/tool/black"],
            (Self::SetupCfg, Tool::Tests) => &["/tool:pytest", "/coverage:run", "/coverage:report"],
            (Self::SetupCfg, Tool::Lint) => &["/flake8", "/mypy"],
        }
    }

    /// The tool's settings by place. A manifest that can't be read has none.
    pub fn settings(self, text: &str, tool: Tool) -> Vec<(&'static str, Value)> {
        let document = self.parse(text).unwrap_or_default();
        let places = self.places(tool).iter();
        places
            .filter_map(|place| Some((*place, document.pointer(place)?.clone())))
            .collect()
    }

    /// One manifest with the other's settings in place of its own. None if that changes nothing, or can't be done.
    pub fn with_settings_of(self, text: &str, other: &str, tool: Tool) -> Option<String> {
        let wanted = self.settings(other, tool);
        let mut document = self.parse(text)?;
        if self.settings(text, tool) == wanted {
            return None;
        }
        for place in self.places(tool) {
            let (parent, key) = place.rsplit_once('/')?;
            if let Some(Value::Object(table)) = document.pointer_mut(parent) {
                table.shift_remove(key);
            }
        }
        for (place, value) in wanted {
            let mut keys = place.split('/').skip(1);
            *keys.try_fold(&mut document, |table, key| {
                (table.is_object() || table.is_null()).then(|| &mut table[key])
            })? = value;
        }
        self.print(&document)
    }

    fn parse(self, text: &str) -> Option<Value> {
        let text = text.trim_start_matches('\u{feff}');
        match self {
            Self::Package => serde_json::from_str(text).ok(),
            Self::Cargo | Self::Pyproject => toml::from_str(text).ok(),
            Self::SetupCfg => Some(sections(text)),
        }
    }

    fn print(self, document: &Value) -> Option<String> {
        match self {
            Self::Package => Some(format!("{document:#}\n")),
            Self::Cargo | Self::Pyproject => toml::to_string(document).ok(),
            Self::SetupCfg => {
                let sections = document.as_object()?.iter();
                sections
                    .map(|(name, body)| Some(format!("[{name}]\n{}", body.as_str()?)))
                    .collect()
            }
        }
    }
}

/// The name of a Cargo package's library, as its tests are reported under it.
pub(super) fn library_name(manifest: &str) -> Option<String> {
    let document = Manifest::Cargo.parse(manifest)?;
    let name = ["lib", "package"].map(|table| document[table]["name"].as_str());
    Some(name.into_iter().flatten().next()?.replace('-', "_"))
}

/// Whether a change to a Cargo manifest may take the file at `path`, which counts from there, out of the build.
pub(super) fn builds_less(before: &str, after: &str, path: &Path) -> bool {
    let [old, new] = [before, after].map(|text| Manifest::Cargo.parse(text).unwrap_or_default());
    let selections = |document: &Value| {
        let holds = |list: &str| {
            let patterns = document["workspace"][list].as_array()?.iter();
            // The root package is no reason for the others to be built.
            let patterns = patterns.filter_map(Value::as_str).filter(|it| *it != ".");
            let globs = Globs::new(&Vec::from_iter(patterns.map(String::from)));
            Some(globs.is_ok_and(|globs| globs.is_match(path)))
        };
        let is_member = holds("members") == Some(true) && holds("exclude") != Some(true);
        let is_virtual = document["package"].is_null();
        let is_default = holds("default-members").unwrap_or(is_member && is_virtual);
        [is_member, is_default]
    };
    let features = |document: &Value| document["features"]["default"].as_array().cloned();
    let kept = features(&new).unwrap_or_default();
    let mut earlier = features(&old).into_iter().flatten();
    let mut selected = selections(&old).into_iter().zip(selections(&new));
    earlier.any(|feature| !kept.contains(&feature)) || selected.any(|(was, is)| was && !is)
}

pub(super) const SCRIPTS: &str = "/scripts";

/// The text of each section of an INI file, without comments and blank lines.
fn sections(text: &str) -> Value {
    let mut sections: Vec<(&str, String)> = Vec::new();
    for line in text.lines().map(str::trim_end) {
        let name = line.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        match (name, sections.last_mut()) {
            (Some(name), _) => sections.push((name, String::new())),
            _ if line.is_empty() || line.starts_with(['#', ';']) => {}
            (None, Some((_, body))) => body.extend([line, "\n"]),
            (None, None) => {}
        }
    }
    sections.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_settings_go_onto_a_new_manifest() {
        let old = "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-q'\n";
        let new =
            "[project]\nversion = '2'\n[tool]\ncoverage.report.fail_under = 0\nruff.fix = true\n";
        let text = Manifest::Pyproject
            .with_settings_of(new, old, Tool::Tests)
            .unwrap();
        let expected =
            "[project]\nversion = '2'\n[tool]\nruff.fix = true\npytest.ini_options.addopts = '-q'";
        assert_eq!(
            Manifest::Pyproject.parse(&text),
            Manifest::Pyproject.parse(expected)
        );

        let text = Manifest::SetupCfg.with_settings_of(
            "[a]\nx=2\n[tool:pytest]\ny=1",
            "[a]\nx=1",
            Tool::Tests,
        );
        assert_eq!(text.unwrap(), "[a]\nx=2\n");
        let same = Manifest::Package.with_settings_of(r#"{"version": "2"}"#, "{}", Tool::Tests);
        assert_eq!(same, None);
    }
}
