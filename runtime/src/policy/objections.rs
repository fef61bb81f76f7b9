//! What speaks against a call whatever is granted: deny and ask rules, the run's record, guards and protection.

use std::{
    cell::LazyCell,
    path::{Path, PathBuf},
};

use super::{
    Refusal, Rights, Rule,
    command_pattern::Spellings,
    need::{Call, quoted, verbatim_rule},
    paths::{Anchor, PathPattern, Place},
    rule::{Family, Specifier},
    run_rules::{Rules, each_rule},
};
use crate::{
    base::shell::{Clarity, Script, Use},
    config::Mode,
};

/// Files and folders that make other programs run code. A general grant doesn't cover them.
const SENSITIVE: &str = ".git .vscode .idea .husky .cargo .devcontainer .yarn .mvn .claude .gitconfig .gitmodules .bashrc \
    .bash_profile .bash_login .bash_aliases .bash_logout .zshrc .zprofile .zshenv .zlogin .zlogout .profile .envrc \
    .npmrc .yarnrc .yarnrc.yml .pnp.cjs .pnp.loader.mjs .pnpmfile.cjs bunfig.toml .bunfig.toml .bazelrc \
    .bazelversion .bazeliskrc .pre-commit-config.yaml lefthook.yml lefthook.yaml .lefthook.yml .lefthook.yaml \
    gradle-wrapper.properties maven-wrapper.properties .devcontainer.json .ripgreprc pyrightconfig.json .mcp.json \
    .claude.json";

/// The tool whose rules stand for this use of a file.
pub(super) fn file_tool(purpose: Use) -> &'static str {
    match purpose {
        Use::Write => "Edit",
        Use::Read | Use::List => "Read",
    }
}

/// How strongly an objection stands against a call, from weakest to strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    /// Nothing grants it, so the mode decides.
    Ungranted,
    /// Someone has to agree, in any mode.
    Ask,
    Deny,
}

/// One reason not to allow a call.
pub(super) struct Objection {
    pub severity: Severity,
    pub refusal: Refusal,
}

impl Objection {
    /// One that no `--allow` lifts.
    pub fn new(severity: Severity, rule: impl Into<String>, reason: impl Into<String>) -> Self {
        let refusal = Refusal::new(rule, reason);
        Self { severity, refusal }
    }

    pub fn deny(rule: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::new(Severity::Deny, rule, reason)
    }

    /// Names the rule for `--allow` that would lift it.
    pub fn lifted_by(mut self, remedy: impl Into<Option<String>>) -> Self {
        self.refusal.allow = remedy.into();
        self
    }

    pub fn of_rule(severity: Severity, rules: &Rules, rule: &Rule, what: &str) -> Self {
        let (kind, verdict) = match severity {
            Severity::Deny => ("deny", "is forbidden"),
            _ => ("ask", "needs a person's consent"),
        };
        let rule = format!("the {kind} rule `{rule}` ({})", rules.source);
        Self::new(severity, rule, format!("{what} {verdict}"))
    }
}

impl Rights {
    /// The deny rules, then the ask rules.
    fn deny_and_ask_rules(&self) -> impl Iterator<Item = (Severity, &Rules, &Rule)> {
        let deny = self
            .deny_rules()
            .map(|(rules, rule)| (Severity::Deny, rules, rule));
        deny.chain(each_rule(&self.run.ask).map(|(rules, rule)| (Severity::Ask, rules, rule)))
    }

    pub(super) fn against_call(&self, call: Call) -> Option<Objection> {
        let (severity, rules, rule) = self
            .deny_and_ask_rules()
            .find(|(.., rule)| rule.forbids_call(call.tool, call.input, call.access))?;
        let what = format!("this call of {}", call.tool);
        Some(Objection::of_rule(severity, rules, rule, &what))
    }

    pub(super) fn against_commands(&self, call: Call, script: &Script) -> Option<Objection> {
        let text = call.command()?;
        let commands = LazyCell::new(|| Spellings::all(script));
        let mut doubt = None;
        for (severity, rules, rule) in self.deny_and_ask_rules() {
            let Some(pattern) = rule.command() else {
                continue;
            };
            let objection = |part: &str| Objection::of_rule(severity, rules, rule, &quoted(part));
            if let Some(part) = commands.iter().find(|it| pattern.forbids(it)) {
                return Some(objection(&part.written));
            }
            if pattern.written.matches_words(text) {
                return Some(objection(text));
            }
            let might_forbid = || commands.iter().any(|it| pattern.might_forbid(it));
            if doubt.is_none() && (script.clarity == Clarity::Unparsed || might_forbid()) {
                doubt = Some(objection(text).refusal.rule);
            }
        }
        self.against_unclear_command(call, doubt?)
    }

    /// For a command that might or might not be what `rule` refuses.
    pub(super) fn against_unclear_command(&self, call: Call, rule: String) -> Option<Objection> {
        let text = call.command().filter(|_| !self.flagged_verbatim(call))?;
        let reason = format!(
            "{} can't be checked against it before it runs; write the command out plainly",
            quoted(text)
        );
        Some(Objection::new(Severity::Ask, rule, reason).lifted_by(verbatim_rule(text)))
    }

    /// `tool` is the tool whose rules apply, and `whole_tool` whether those with no path do too.
    pub(super) fn against_path(
        &self,
        tool: &str,
        whole_tool: bool,
        purpose: Use,
        place: &Place,
    ) -> Option<Objection> {
        let what = || self.use_of(purpose, place);
        let real = &place.real;
        let state = self.run.state_dir();
        let in_record = real.starts_with(state)
            && !(self.root.starts_with(state) && real.starts_with(&self.root));
        let is_opened = |dir: &PathBuf| dir.starts_with(state) && real.starts_with(dir);
        if in_record && (purpose == Use::Write || !self.reading.iter().any(is_opened)) {
            let reason = format!("{} is never allowed", what());
            return Some(Objection::deny("the protection of run records", reason));
        }
        (purpose != Use::List).then_some(())?;
        if let Some(objection) =
            self.against_path_by_rule(tool, whole_tool, purpose, place, |_| true)
        {
            return Some(objection);
        }
        let secret = place.both().find(|path| {
            let is_login = || !self.works_in(&place.real) && self.run.logins.contain(&place.real);
            (self.run.guards.is_secret_file(path)
                || self.run.guards.guards_secret_files() && is_login())
                && !self.flag_names(purpose, path, path.file_name())
        })?;
        let reason = format!(
            "{} could expose or destroy a secret; leave that file out, as the Grep tool does",
            what()
        );
        let remedy = self.path_rule(file_tool(purpose), secret);
        Some(Objection::deny("the guard `secret_files`", reason).lifted_by(remedy))
    }

    /// The part of `against_path` that deny and ask rules decide.
    pub(super) fn against_path_by_rule(
        &self,
        tool: &str,
        whole_tool: bool,
        purpose: Use,
        place: &Place,
        counts: impl Fn(&Rule) -> bool,
    ) -> Option<Objection> {
        let applies = |rules: &Rules, rule: &Rule| match &rule.specifier {
            Specifier::Any => whole_tool && rule.governs(tool),
            Specifier::Path(pattern) => {
                (rule.tool == "Read"
                    || purpose == Use::Write && Family::of(&rule.tool) == Family::Write
                    || rule.names(tool))
                    && place.both().any(|path| {
                        self.deny_pattern_covers(rules, pattern, path)
                            && !self.is_excepted(rules, rule, path)
                    })
            }
            _ => false,
        };
        let (severity, rules, rule) = self
            .deny_and_ask_rules()
            .find(|(_, rules, rule)| counts(rule) && applies(rules, rule))?;
        Some(Objection::of_rule(
            severity,
            rules,
            rule,
            &self.use_of(purpose, place),
        ))
    }

    pub(super) fn restricts_paths(&self) -> bool {
        self.deny_and_ask_rules()
            .any(|(.., rule)| matches!(rule.specifier, Specifier::Path(_)))
    }

    fn use_of(&self, purpose: Use, place: &Place) -> String {
        let verb = match purpose {
            Use::Write => "changing",
            Use::Read | Use::List => "reading",
        };
        format!("{verb} {}", self.shown(&place.written))
    }

    /// A deny rule reaches further than an allow rule with the same pattern.
    fn deny_pattern_covers(&self, rules: &Rules, pattern: &PathPattern, path: &Path) -> bool {
        let original =
            Some(self.run.workspace.as_path()).filter(|workspace| *workspace != self.root);
        let floats = matches!(pattern.anchor, Anchor::Workspace | Anchor::Anywhere);
        // A worktree stands in for the workspace, so an outer folder's rule holds for the same place in it.
        let from_outer_dir = |outer: &Path| {
            let in_workspace = path
                .strip_prefix(&self.root)
                .map(|rest| self.run.workspace.join(rest));
            in_workspace.is_ok_and(|path| pattern.covers(self.base(rules, pattern, outer), &path))
                || floats
                    && (pattern.covers(&self.root, path)
                        || pattern.covers_at_any_depth(outer, path))
        };
        [self.root.as_path()]
            .into_iter()
            .chain(original)
            .any(|root| pattern.covers(self.base(rules, pattern, root), path))
            || rules.outer_dir.as_deref().is_some_and(from_outer_dir)
            || floats
                && self
                    .working_dirs()
                    .chain(original)
                    .any(|dir| pattern.covers_at_any_depth(dir, path))
    }

    /// Whether an `--allow` rule covers the path and spells out `name`, which a mere `**` doesn't.
    fn flag_names(&self, purpose: Use, path: &Path, name: Option<&std::ffi::OsStr>) -> bool {
        let name = name.unwrap_or_default().to_string_lossy();
        self.run.flags.any(|rule| {
            matches!(&rule.specifier, Specifier::Path(pattern)
                if (purpose == Use::Read || Family::of(&rule.tool) == Family::Write)
                    && pattern.spells(&name)
                    && pattern.covers(self.base(&self.run.flags, pattern, &self.root), path)
                    && !self.is_excepted(&self.run.flags, rule, path))
        })
    }

    pub(super) fn against_change(&self, path: &Path) -> Option<Objection> {
        let protection = self.protection.as_ref()?;
        let rule = protection.refuses(path)?;
        let reason = format!("{} may not be changed in this step", self.shown(path));
        let remedy = protection
            .is_default(path)
            .then(|| self.path_rule("Edit", path));
        Some(Objection::deny(rule, reason).lifted_by(remedy))
    }

    /// For file tools only, since a shell must be able to remove and install packages.
    pub(super) fn against_installed(&self, path: &Path) -> Option<Objection> {
        self.protection.as_ref()?.is_installed(path).then(|| {
            let file = self.shown(path);
            let reason =
                format!("{file} is not in the diff, and only a package manager may change it");
            Objection::deny("the default for a dependency folder", reason)
                .lifted_by(self.path_rule("Edit", path))
        })
    }

    pub(super) fn against_sensitive(&self, path: &Path) -> Option<Objection> {
        let name = self.sensitive_name(path)?;
        let named = self.flag_names(Use::Write, path, Some(name))
            || self.protection.as_ref().is_some_and(|it| it.opens(path));
        if named || self.run.mode == Mode::BypassPermissions {
            return None;
        }
        let rule = format!("the protected path `{}`", name.display());
        let reason = format!(
            "a change to {} can make other programs run code, so only a rule that names it allows it",
            self.shown(path)
        );
        Some(Objection::new(Severity::Ask, rule, reason).lifted_by(self.path_rule("Edit", path)))
    }

    pub(super) fn sensitive_name<'a>(&self, path: &'a Path) -> Option<&'a std::ffi::OsStr> {
        let names: Vec<_> = path
            .strip_prefix(&self.root)
            .unwrap_or(path)
            .iter()
            .collect();
        let next_is = |at: usize, name: &str| names.get(at + 1).is_some_and(|next| *next == name);
        let sensitive = |(at, name): &(usize, &&std::ffi::OsStr)| match name.to_str() {
            Some(".claude") if next_is(*at, "worktrees") => false,
            Some(".config") => next_is(*at, "git"),
            _ => SENSITIVE
                .split(' ')
                .any(|sensitive| name.eq_ignore_ascii_case(sensitive)),
        };
        names
            .iter()
            .enumerate()
            .rfind(sensitive)
            .map(|(_, name)| *name)
    }
}
