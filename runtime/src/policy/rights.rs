//! What one agent may do: the run's rules, narrowed by its skill, its step and its own definition.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Rule, RuleError,
    paths::{Anchor, PathPattern},
    reserved::{Deferrals, DeferredCommand, Reservations},
    rule::{Family, Specifier, domain_matches},
    run_rules::{PolicyOptions, Rules, RunRules, each_rule},
};
use crate::{
    base::{
        path::{is_under, resolve},
        shell::is_read_only_stem,
    },
    config::{Config, Host, Mode, settings::Settings},
    system::workspace::Protection,
};

/// The tool lists with which a skill, a step or an agent narrows its rights.
#[derive(Debug, Default, Clone)]
pub struct Restriction {
    /// Such as "allowed-tools of deploy", "tools of step review" or "agent Explore".
    pub source: String,
    pub only: Option<Vec<String>>,
    pub denied: Vec<String>,
    /// What `only` lists needs no other grant.
    pub grants: bool,
    /// Even reading has to be listed, and `--allow` adds nothing: a step's or an agent's list.
    pub exact: bool,
}

/// What a model may do in one place of a run. It is cheap to clone, and each builder returns a narrower copy.
#[derive(Clone)]
pub struct Rights {
    pub(super) run: Arc<RunRules>,
    /// The workspace, or the worktree that stands in for it.
    pub(super) root: PathBuf,
    pub(super) lists: Vec<Arc<List>>,
    pub(super) denied: Vec<Arc<Rules>>,
    pub(super) protection: Option<Arc<Protection>>,
    pub(super) reserved: Vec<Arc<Reservations>>,
    pub(super) deferred: Vec<Arc<Deferrals>>,
    pub(super) reading: Vec<PathBuf>,
    /// Why nothing may be changed.
    pub(super) read_only: Option<String>,
}

/// A list of tools that every call must be on.
pub(super) struct List {
    pub rules: Rules,
    pub grants: bool,
    pub exact: bool,
}

impl Rights {
    pub fn new(
        host: &Host,
        settings: &Settings,
        config: &Config,
        options: &PolicyOptions,
    ) -> Result<Self, RuleError> {
        let run = RunRules::new(host, settings, config, options)?;
        let is_planning = run.mode == Mode::Plan;
        Ok(Self {
            run: Arc::new(run),
            root: host.workspace.clone(),
            lists: Vec::new(),
            denied: Vec::new(),
            protection: None,
            reserved: Vec::new(),
            deferred: Vec::new(),
            reading: Vec::new(),
            read_only: is_planning.then(|| "the permission mode `plan`".into()),
        })
    }

    fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut copy = self.clone();
        change(&mut copy);
        copy
    }

    pub fn restrict(&self, restriction: Restriction) -> Result<Self, RuleError> {
        let source = &restriction.source;
        let mut rights = self.clone();
        if let Some(only) = &restriction.only {
            rights.lists.push(Arc::new(List {
                rules: Rules::listed(source, only)?,
                grants: restriction.grants && !self.run.managed_only,
                exact: restriction.exact,
            }));
        }
        rights
            .denied
            .push(Arc::new(Rules::denying(source, &restriction.denied)?));
        Ok(rights)
    }

    /// Replaces any earlier protection, since one `Protection` holds every scope's lines.
    pub fn protecting(&self, protection: Arc<Protection>) -> Self {
        self.with(|rights| rights.protection = Some(protection))
    }

    pub fn protection(&self) -> Option<&Arc<Protection>> {
        self.protection.as_ref()
    }

    /// Keeps these commands for the runner. A value that isn't known yet is written `*`.
    pub fn reserving(&self, commands: Vec<String>) -> Self {
        let reservations = (!commands.is_empty()).then(|| Arc::new(Reservations::new(commands)));
        self.with(|rights| rights.reserved.extend(reservations))
    }

    /// Keeps the `later` commands that have effects until their steps, but for those that are `due` as well.
    pub fn deferring(&self, due: Vec<String>, later: Vec<DeferredCommand>) -> Self {
        let deferrals = (!later.is_empty()).then(|| Arc::new(Deferrals::new(due, later)));
        self.with(|rights| rights.deferred.extend(deferrals))
    }

    /// The workspace itself can then only be read.
    pub fn rooted(&self, worktree: &Path) -> Self {
        self.with(|rights| {
            rights.reading.push(self.root.clone());
            rights.root = resolve(worktree);
        })
    }

    /// A skill file that lies loose in the home folder doesn't open all of it.
    pub fn reading(&self, dir: &Path) -> Self {
        let dir = Some(resolve(dir)).filter(|dir| !self.run.real_home().starts_with(dir));
        self.with(|rights| rights.reading.extend(dir))
    }

    /// For a command that only reads: a list that has all of `Read` need not name it.
    pub fn reading_by_shell(&self) -> Self {
        let reads_all = |rule: &Rule| rule.is_bare() && rule.names("Read");
        let is_met = |list: &List| match list.exact {
            true => list.rules.any(reads_all),
            false => !list.rules.names("Bash"),
        };
        self.with(|rights| rights.lists.retain(|list| !is_met(list)))
    }

    /// `why` completes "Refused by …".
    pub fn read_only(&self, why: &str) -> Self {
        self.with(|rights| rights.read_only = self.read_only.clone().or_else(|| Some(why.into())))
    }

    /// The limits that someone has written down, each by its source. The built-in guards are not among them.
    pub fn limits(&self) -> Vec<String> {
        let lists = self
            .lists
            .iter()
            .map(|list| format!("the {}", list.rules.source));
        let denied = self.denied.iter().map(Arc::as_ref);
        let refusing = each_rule(self.run.deny.iter().chain(&self.run.ask).chain(denied));
        let rules = refusing.map(|(set, rule)| format!("the rule {rule} of {}", set.source));
        let reading = self
            .read_only
            .iter()
            .map(|why| format!("reading only, as {why}"));
        lists.chain(rules).chain(reading).collect()
    }

    pub fn mode(&self) -> Mode {
        self.run.mode
    }

    /// Where the model's shell may write.
    pub fn writable_dirs(&self) -> Vec<PathBuf> {
        self.working_dirs()
            .filter(|_| self.read_only.is_none())
            .map(Path::to_owned)
            .collect()
    }

    /// Whether any call of this tool could be allowed.
    pub fn offers(&self, tool: &str) -> bool {
        let family = Family::of(tool);
        let free = matches!(family, Family::Read | Family::Delegate);
        let names = |rule: &Rule| rule.names(tool) || !rule.is_bare() && rule.governs(tool);
        let widened = || self.run.flags.any(|rule| rule.governs(tool));
        let listed = |list: &Arc<List>| list.rules.any(names) || !list.exact && (free || widened());
        let changes = family == Family::Write || tool.starts_with("mcp__");
        let hidden = changes && self.read_only.is_some()
            || self
                .deny_rules()
                .any(|(_, rule)| rule.is_bare() && rule.governs(tool));
        !hidden
            && (family == Family::Inert && !self.has_no_tools() || self.lists.iter().all(listed))
    }

    /// `tools none`, which leaves not even the tools that have no effect.
    pub(super) fn has_no_tools(&self) -> bool {
        self.lists
            .iter()
            .any(|list| list.exact && list.rules.rules.is_empty())
    }

    /// Whether any call that changes something could be allowed.
    pub fn can_write(&self) -> bool {
        let changes = |rule: &Rule| match (&rule.specifier, Family::of(&rule.tool)) {
            (Specifier::Command(pattern), _) => !is_read_only_stem(pattern.written.stem()),
            (_, Family::Shell | Family::Write) => true,
            (_, Family::Other) => !matches!(rule.tool.as_str(), "WebFetch" | "WebSearch"),
            _ => false,
        };
        let widened = self.run.flags.any(changes);
        self.read_only.is_none()
            && self
                .lists
                .iter()
                .all(|list| list.rules.any(changes) || widened && !list.exact)
    }

    /// Whether a rule that grants spells out this host.
    pub fn names_host(&self, url: &url::Url) -> bool {
        self.grants().any(|rule| {
            matches!(&rule.specifier, Specifier::Domain(domain) if domain != "*" && domain_matches(domain, url))
        })
    }

    /// The globs in the workspace that `--allow Edit(…)` names.
    pub fn allowed_paths(&self) -> Vec<String> {
        let glob = |rule: &Rule| match &rule.specifier {
            Specifier::Path(pattern) if Family::of(&rule.tool) == Family::Write => {
                let workspace = &self.run.workspace;
                let base = self.base(&self.run.flags, pattern, workspace);
                let absolute = base.join(&pattern.glob);
                Some(absolute.strip_prefix(workspace).ok()?.to_str()?.to_owned())
            }
            _ => None,
        };
        self.run.flags.rules.iter().filter_map(glob).collect()
    }

    pub(super) fn working_dirs(&self) -> impl Iterator<Item = &Path> {
        [&self.root]
            .into_iter()
            .chain(&self.run.add_dirs)
            .map(PathBuf::as_path)
    }

    pub(super) fn works_in(&self, path: &Path) -> bool {
        self.working_dirs().any(|dir| path.starts_with(dir))
    }

    pub(super) fn opened(&self, path: &Path) -> bool {
        is_under(path, &self.reading)
    }

    /// The rules that grant.
    pub(super) fn grants(&self) -> impl Iterator<Item = &Rule> {
        let lists = self
            .lists
            .iter()
            .filter(|list| list.grants)
            .map(|list| &list.rules);
        let sets = lists.chain([&self.run.flags]).chain(&self.run.allow);
        sets.flat_map(|set| &set.rules)
    }

    /// The rules of the skill's, the step's and the agent's lists.
    pub(super) fn listed_rules(&self) -> impl Iterator<Item = &Rule> {
        self.lists.iter().flat_map(|list| &list.rules.rules)
    }

    pub(super) fn deny_rules(&self) -> impl Iterator<Item = (&Rules, &Rule)> {
        let denied = self.denied.iter().map(Arc::as_ref);
        each_rule(self.run.deny.iter().chain(denied))
    }

    /// Whether a later rule of its list takes the path out of `rule`, with `!`.
    pub(super) fn is_excepted(&self, rules: &Rules, rule: &Rule, path: &Path) -> bool {
        rules
            .exceptions_to(rule)
            .any(|pattern| pattern.covers(self.base(rules, pattern, &self.root), path))
    }

    /// The folder that a pattern starts from.
    pub(super) fn base<'a>(
        &'a self,
        rules: &'a Rules,
        pattern: &PathPattern,
        root: &'a Path,
    ) -> &'a Path {
        let root = rules.outer_dir.as_deref().unwrap_or(root);
        match pattern.anchor {
            Anchor::Absolute => Path::new("/"),
            Anchor::Home => &self.run.home,
            Anchor::Source => rules.base.as_deref().unwrap_or(root),
            Anchor::Workspace | Anchor::Anywhere => root,
        }
    }
}
