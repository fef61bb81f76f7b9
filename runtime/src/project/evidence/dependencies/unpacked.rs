//! The sources that cargo and go unpack outside the workspace, where a sandboxed command may write.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    base::file::change_time,
    config::Host,
    project::evidence::ignored::{children, files_below},
    record::Activity,
};

/// The files of the project's dependencies that a model changed after they were unpacked.
pub(in crate::project::evidence) fn edited(host: &Host, activity: &Activity) -> Vec<PathBuf> {
    let root = Path::new("/");
    // Each tool's last act is to write that file, or to make the folder read-only.
    let crates = crates(host)
        .into_iter()
        .map(|folder| (folder.join(".cargo-ok"), folder));
    let modules = modules(host)
        .into_iter()
        .map(|folder| (folder.clone(), folder));
    let mut edited = Vec::new();
    for (receipt, folder) in crates.chain(modules) {
        let Ok(unpacked) = receipt.metadata().map(|receipt| change_time(&receipt)) else {
            continue;
        };
        let files = files_below(root, &folder);
        let files = files.filter(|(_, file)| change_time(file) > unpacked && activity.wrote(file));
        edited.extend(files.map(|(path, _)| root.join(path)));
    }
    edited
}

fn crates(host: &Host) -> Vec<PathBuf> {
    let lock = fs::read_to_string(host.workspace.join("Cargo.lock")).unwrap_or_default();
    let lock: toml::Table = lock.parse().unwrap_or_default();
    let home = host
        .var("CARGO_HOME")
        .map_or(host.home.join(".cargo"), PathBuf::from);
    let registries = children(&home, &home.join("registry/src"));
    let name = |package: &toml::Value| {
        Some(format!(
            "{}-{}",
            package.get("name")?.as_str()?,
            package.get("version")?.as_str()?
        ))
    };
    let packages = lock.get("package").and_then(toml::Value::as_array);
    let names = packages.into_iter().flatten().filter_map(name);
    names
        .flat_map(|name| registries.iter().map(move |registry| registry.join(&name)))
        .collect()
}

fn modules(host: &Host) -> Vec<PathBuf> {
    let sums = fs::read_to_string(host.workspace.join("go.sum")).unwrap_or_default();
    let first = host
        .var("GOPATH")
        .and_then(|paths| std::env::split_paths(paths).next());
    let default = first.unwrap_or(host.home.join("go")).join("pkg/mod");
    let cache = host.var("GOMODCACHE").map_or(default, PathBuf::from);
    let escape = |c: char| match c.is_ascii_uppercase() {
        true => format!("!{}", c.to_ascii_lowercase()),
        false => c.to_string(),
    };
    let folder = |line: &str| {
        let mut words = line.split(' ');
        let name = format!(
            "{}@{}",
            words.next()?,
            words.next().filter(|it| !it.ends_with("/go.mod"))?
        );
        Some(cache.join(name.chars().map(escape).collect::<String>()))
    };
    sums.lines().filter_map(folder).collect()
}
