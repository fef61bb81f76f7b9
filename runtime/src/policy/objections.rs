//! What speaks against a call whatever is granted: deny and ask rules, the run's record, guards and protection.

use std::path::Path;

use super::{
    Rights, Rule,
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
    pub rule: String,
    pub reason: String,
    /// The rule for `--allow` that would lift it.
    pub remedy: Option<String>,
}

impl Objection {
    /// One that no `--allow` lifts.
    pub fn absolute(rule: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            severity: Severity::Deny,
            rule: rule.into(),
            reason: reason.into(),
            remedy: None,
        }
    }

    pub fn of_rule(severity: Severity, rules: &Rules, rule: &Rule, what: &str) -> Self {
        let (kind, verdict) = if severity == Severity::Deny {
            ("deny", "is forbidden")
        } else {
            ("ask", "needs a person's consent")
        };
        let rule = format!("the {kind} rule `{rule}` ({})", rules.source);
        Self {
            severity,
            rule,
            reason: format!("{what} {verdict}"),
            remedy: None,
        }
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
        Some(Objection::of_rule(
            severity,
            rules,
            rule,
            &format!("this call of {}", call.tool),
        ))
    }

    pub(super) fn against_commands(&self, call: Call, script: &Script) -> Option<Objection> {
        let text = call.command()?;
        let mut patterns = self
            .deny_and_ask_rules()
            .filter_map(|(severity, rules, rule)| match &rule.specifier {
                Specifier::Command(pattern) => Some((severity, rules, rule, pattern)),
                _ => None,
            })
            .peekable();
        patterns.peek()?;
        let commands: Vec<_> = script
            .commands
            .iter()
            .map(|command| (command, Spellings::of(command)))
            .collect();
        let mut doubt = None;
        for (severity, rules, rule, pattern) in patterns {
            let part = commands
                .iter()
                .find(|(_, spellings)| pattern.forbids(spellings))
                .map(|(command, _)| command.written());
            if let Some(part) =
                part.or_else(|| pattern.written.matches_words(text).then(|| text.into()))
            {
                return Some(Objection::of_rule(severity, rules, rule, &quoted(&part)));
            }
            if doubt.is_none()
                && (script.clarity == Clarity::Unparsed
                    || commands
                        .iter()
                        .any(|(_, spellings)| pattern.might_forbid(spellings)))
            {
                doubt = Some(Objection::of_rule(severity, rules, rule, "").rule);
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
        Some(Objection {
            severity: Severity::Ask,
            rule,
            reason,
            remedy: Some(verbatim_rule(text)),
        })
    }

    /// `tool` is the tool whose rules apply, and `whole_tool` whether those with no path do too.
    pub(super) fn against_path(
        &self,
        tool: &str,
        whole_tool: bool,
        purpose: Use,
        place: &Place,
    ) -> Option<Objection> {
        let what = || {
            format!(
                "{} {}",
                if purpose == Use::Write {
                    "changing"
                } else {
                    "reading"
                },
                self.shown(&place.written)
            )
        };
        let real = &place.real;
        let state = self.run.state_dir();
        let in_record = real.starts_with(state)
            && !(self.root.starts_with(state) && real.starts_with(&self.root));
        if in_record
            && (purpose == Use::Write
                || !self
                    .reading
                    .iter()
                    .any(|dir| dir.starts_with(state) && real.starts_with(dir)))
        {
            return Some(Objection::absolute(
                "the protection of run records",
                format!("{} is never allowed", what()),
            ));
        }
        (purpose != Use::List).then_some(())?;
        let applies = |rules: &Rules, rule: &Rule| match &rule.specifier {
            Specifier::Any => whole_tool && rule.governs(tool),
            Specifier::Path(pattern) => {
                (rule.tool == "Read"
                    || purpose == Use::Write && Family::of(&rule.tool) == Family::Write
                    || rule.names(tool))
                    && place
                        .both()
                        .any(|path| self.deny_pattern_covers(rules, pattern, path))
            }
            _ => false,
        };
        if let Some((severity, rules, rule)) = self
            .deny_and_ask_rules()
            .find(|(_, rules, rule)| applies(rules, rule))
        {
            return Some(Objection::of_rule(severity, rules, rule, &what()));
        }
        let secret = place.both().find(|path| {
            let is_login = || !self.works_in(&place.real) && self.run.logins.contain(&place.real);
            (self.run.guards.is_secret_file(path)
                || self.run.guards.guards_secret_files() && is_login())
                && !self.flag_names(purpose, path, path.file_name())
        })?;
        Some(Objection {
            remedy: Some(self.path_rule(file_tool(purpose), secret)),
            ..Objection::absolute(
                "the guard `secret_files`",
                format!(
                    "{} could expose or destroy a secret; leave that file out, as the Grep tool does",
                    what()
                ),
            )
        })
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
        self.run.flags.rules.iter().any(|rule| {
            matches!(&rule.specifier, Specifier::Path(pattern)
                if (purpose == Use::Read || Family::of(&rule.tool) == Family::Write)
                    && pattern.spells(&name)
                    && pattern.covers(self.base(&self.run.flags, pattern, &self.root), path))
        })
    }

    pub(super) fn against_change(&self, path: &Path) -> Option<Objection> {
        let protection = self.protection.as_ref()?;
        let rule = protection.refuses(path)?;
        Some(Objection {
            remedy: protection
                .is_default(path)
                .then(|| self.path_rule("Edit", path)),
            ..Objection::absolute(
                rule,
                format!("{} may not be changed in this step", self.shown(path)),
            )
        })
    }

    /// For file tools only, since a shell must be able to remove and install packages.
    pub(super) fn against_installed(&self, path: &Path) -> Option<Objection> {
        self.protection
            .as_ref()?
            .is_installed(path)
            .then(|| Objection {
                remedy: Some(self.path_rule("Edit", path)),
                ..Objection::absolute(
                    "the default for a dependency folder".to_owned(),
                    format!(
                        "{} is not in the diff, and only a package manager may change it",
                        self.shown(path)
                    ),
                )
            })
    }

    pub(super) fn against_sensitive(&self, path: &Path) -> Option<Objection> {
        let name = self.sensitive_name(path)?;
        let named = self.flag_names(Use::Write, path, Some(name))
            || self
                .protection
                .as_ref()
                .is_some_and(|protection| protection.opens(path));
        (!named && self.run.mode != Mode::BypassPermissions).then(|| Objection {
            severity: Severity::Ask,
            rule: format!("the protected path `{}`", name.display()),
            reason: format!(
                "a change to {} can make other programs run code, so only a rule that names it allows it",
                self.shown(path)
            ),
            remedy: Some(self.path_rule("Edit", path)),
        })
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
