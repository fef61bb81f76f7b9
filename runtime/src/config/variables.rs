//! Variables, kept apart by who set them, so that a project never decides where the user's credentials go.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{
    Host,
    settings::{Settings, SettingsScope},
};

pub(crate) struct Variables {
    /// The environment, and under it the `env` of the user's own settings.
    pub users: Host,
    /// The `env` of the settings in the workspace, and the file of each.
    projects: BTreeMap<String, (String, PathBuf)>,
    pub key_helper: Option<KeyHelper>,
}

/// The settings' `apiKeyHelper`: a command that prints a key. The user's outranks a project's.
pub(crate) struct KeyHelper {
    pub command: String,
    pub file: PathBuf,
    pub is_users: bool,
}

impl Variables {
    pub fn new(host: &Host, settings: &Settings) -> Self {
        let mut users = host.clone();
        let mut projects = BTreeMap::new();
        for layer in &settings.layers {
            for (name, value) in layer.env.iter().filter(|(_, value)| !value.is_empty()) {
                match layer.scope {
                    SettingsScope::User if host.var(name).is_some() => {}
                    SettingsScope::User | SettingsScope::Managed => users.set_var(name, value),
                    SettingsScope::Project | SettingsScope::Local => {
                        projects.insert(name.clone(), (value.clone(), layer.path.clone()));
                    }
                }
            }
        }
        let helpers = settings.layers.iter().filter_map(|layer| {
            Some(KeyHelper {
                command: layer
                    .api_key_helper
                    .clone()
                    .filter(|it| !it.trim().is_empty())?,
                file: layer.path.clone(),
                is_users: !layer.is_projects(),
            })
        });
        Self {
            users,
            projects,
            key_helper: helpers.max_by_key(|helper| helper.is_users),
        }
    }

    /// The user's value, or else the project's.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.users.var(name).or_else(|| self.of_project(name))
    }

    pub fn of_project(&self, name: &str) -> Option<&str> {
        self.projects.get(name).map(|(value, _)| value.as_str())
    }

    /// The project's file, if that is where [`Self::get`] finds the variable.
    pub fn project_file(&self, name: &str) -> Option<&Path> {
        let (_, file) = self.projects.get(name)?;
        self.users.var(name).is_none().then_some(file)
    }

    pub fn set_by_project(&self) -> impl Iterator<Item = &str> {
        self.projects.keys().map(String::as_str)
    }
}
