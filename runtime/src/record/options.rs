//! The choices that a run was started with. They stay in force when it resumes.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Destination;
use crate::{config::HostAgent, policy::PolicyOptions};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    pub model: Option<String>,
    pub fallback_models: Vec<String>,
    /// Go on although an outside agent can't be held to all of the run's limits.
    pub accept_unenforced: bool,
    /// The host that the run has been in. A child of it stands in wherever no model is configured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_agent: Option<HostAgent>,
    pub policy: PolicyOptions,
    pub max_turns: Option<u64>,
    pub max_budget_usd: Option<f64>,
    pub plugin_dirs: Vec<PathBuf>,
    /// Folders whose skills and agents come before the workspace's own.
    pub skill_dirs: Vec<PathBuf>,
    /// Treat a plain skill as one step.
    pub single_step: bool,
    /// Ignore the workspace's own skills, hooks and settings.
    pub no_project_config: bool,
    /// Where the change goes if the run passes. `manage::delivery` sets it, and takes it there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<Destination>,
}

impl RunOptions {
    /// Lists grow, so a deny is never dropped by resuming. A single value is replaced if `later` has one.
    pub fn merge(&mut self, later: RunOptions) {
        fn add<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
            for item in more {
                if !list.contains(&item) {
                    list.push(item);
                }
            }
        }
        self.model = later.model.or(self.model.take());
        self.destination = later.destination.or(self.destination.take());
        self.host_agent = later.host_agent.or(self.host_agent);
        self.max_turns = later.max_turns.or(self.max_turns);
        self.max_budget_usd = later.max_budget_usd.or(self.max_budget_usd);
        self.policy.mode = later.policy.mode.or(self.policy.mode.take());
        self.accept_unenforced |= later.accept_unenforced;
        self.no_project_config |= later.no_project_config;
        add(&mut self.fallback_models, later.fallback_models);
        add(&mut self.policy.allow, later.policy.allow);
        add(&mut self.policy.deny, later.policy.deny);
        add(&mut self.policy.add_dirs, later.policy.add_dirs);
        add(&mut self.plugin_dirs, later.plugin_dirs);
    }
}
