//! Gathers every objection to a call, and turns the gravest into the answer.

use std::{cell::LazyCell, cmp::Reverse, path::Path};

use indexmap::IndexSet;
use serde_json::Value as Json;

use super::{
    Decision, Refusal, Rights,
    command_pattern::{AllowCandidate, Spellings},
    guards::Change,
    need::{Call, Effect, Need, quoted},
    objections::{Objection, Severity, file_tool},
    paths::Place,
    run_rules::each_rule,
};
use crate::{
    base::shell::{Clarity, Script, Simple, Use},
    config::Mode,
    policy::{Access, touched::Touch},
};

impl Rights {
    pub fn decide(&self, tool: &str, input: &Json, access: &Access) -> Decision {
        let call = Call {
            tool,
            input,
            access,
        };
        let mut found: Vec<_> = self.against_call(call).into_iter().collect();
        match access {
            Access::Inert if self.has_no_tools() => {
                found.extend(self.missing_grant(call, &Need::Tool))
            }
            Access::Inert => {}
            Access::Read(path) => self.file(call, Use::Read, &Place::of(path), &mut found),
            Access::Write { path, text } => {
                let place = Place::of(path);
                self.file(call, Use::Write, &place, &mut found);
                found.extend(self.against_installed(&place.real));
                let change = || Change::of_call(tool, input, &place.real, text);
                let guards = &self.run.guards;
                found.extend(guards.against_change(&self.root, &place.real, change));
            }
            Access::Shell { command, cwd } => {
                let script = Script::parse(command, cwd, &self.run.home);
                self.shell(call, &script, &mut found);
            }
            Access::Delegate(_) | Access::Fetch(_) | Access::Search(_) | Access::Opaque => {
                found.extend(self.missing_grant(call, &Need::Tool))
            }
        }
        self.answer(found)
    }

    /// The skill's own commands need no grant. They meet only the user's deny rules for commands.
    pub fn denies_command(&self, command: &str) -> Option<Refusal> {
        let parse = || Spellings::all(&Script::parse(command, &self.root, &self.run.home));
        let commands = LazyCell::new(parse);
        each_rule(&self.run.deny).find_map(|(rules, rule)| {
            let pattern = rule.command()?;
            let denied = commands.iter().find(|it| pattern.forbids(it))?;
            Some(Objection::of_rule(Severity::Deny, rules, rule, &quoted(&denied.written)).refusal)
        })
    }

    /// Whether a search that was allowed may show this file.
    pub fn may_read(&self, path: &Path) -> bool {
        self.against_path("Read", true, Use::Read, &Place::of(path))
            .is_none()
    }

    fn answer(&self, mut found: Vec<Objection>) -> Decision {
        // What `--allow` can't lift is what the user most needs to hear.
        found.sort_by_key(|it| (Reverse(it.severity), it.refusal.allow.is_some()));
        let remedies: Option<IndexSet<_>> =
            found.iter().map(|it| it.refusal.allow.clone()).collect();
        let allow = remedies
            .filter(|_| !self.run.managed_only)
            .map(|rules| Vec::from_iter(rules).join(", "));
        let Some(Objection { severity, refusal }) = found.into_iter().next() else {
            return Decision::Allow;
        };
        let refusal = Refusal { allow, ..refusal };
        match severity {
            Severity::Ungranted if self.run.mode == Mode::Auto => Decision::Classify(refusal),
            Severity::Ungranted | Severity::Ask if !self.run.never_asks => Decision::Ask(refusal),
            _ => Decision::Deny(refusal),
        }
    }

    /// A file that a file tool or a redirection opens.
    fn file(&self, call: Call, purpose: Use, place: &Place, found: &mut Vec<Objection>) {
        let tool = call.command().map_or(call.tool, |_| file_tool(purpose));
        found.extend(self.against_path(tool, true, purpose, place));
        // The workspace may itself be reached through a link.
        for path in place
            .both()
            .filter(|path| *path == place.real || self.works_in(path))
        {
            if purpose == Use::Write {
                found.extend(self.against_change(path));
                found.extend(self.against_sensitive(path));
                found.extend(self.missing_grant(call, &Need::Write(path)));
            } else {
                found.extend(self.missing_grant(call, &Need::Read(path)));
            }
        }
    }

    fn shell(&self, call: Call, script: &Script, found: &mut Vec<Objection>) {
        let run = &self.run;
        let home = &run.home;
        found.extend(self.against_commands(call, script));
        found.extend(self.against_reserved(call, script));
        let mut clear = script.clarity == Clarity::Clear;
        for (at, written) in script.commands.iter().enumerate() {
            let command = &*written.with_braces_expanded();
            let earlier = &script.commands[..at];
            found.extend(
                run.guards
                    .against_command(command, earlier, &self.root, home),
            );
            for Touch { purpose, place } in command.redirected(home) {
                let Some(place) = place else {
                    clear &= command.inner;
                    continue;
                };
                found.extend(self.against_typed_sql(command, purpose, &place));
                // A search's pattern is not text that it adds.
                if purpose == Use::Write && !matches!(command.program(), Some("grep" | "rg")) {
                    found.extend(self.against_typed_text(call, &place));
                }
                self.file(call, purpose, &place, found);
            }
            let named = command.named_files(home);
            self.against_arguments(call, command, &named, found);
            if !command.inner {
                let effect = match command.unwrapped() {
                    Some(inner) => self.effect(&inner, &inner.named_files(home)),
                    None => self.effect(command, &named),
                };
                let need = Need::Command(AllowCandidate::on_disk(written, home), effect);
                found.extend(self.missing_grant(call, &need));
            }
        }
        for command in &script.unrolled {
            let mut files = command.redirected(home);
            files.extend(command.named_files(home));
            self.against_arguments(call, command, &files, found);
        }
        if !clear {
            found.extend(self.missing_grant(call, &Need::Unclear));
        } else if script.commands.is_empty() {
            let need = Need::Command(AllowCandidate::new(&Simple::default()), Effect::None);
            found.extend(self.missing_grant(call, &need));
        }
    }

    fn effect(&self, command: &Simple, files: &[Touch]) -> Effect {
        let all = |test: &dyn Fn(&Path) -> bool| {
            files
                .iter()
                .all(|it| it.real().is_some_and(|path| test(path)))
        };
        let program = command.words.first().map_or("", |word| word.text.as_str());
        if command.is_read_only() && (program != "git" || self.git_is_trusted(command)) {
            let at_home = program != "cd"
                || !command.arguments().is_empty() && command.arguments()[0].text != "-";
            return if at_home && all(&|path| self.reads_freely(path)) {
                Effect::None
            } else {
                Effect::Reads
            };
        }
        let edits = match program {
            "mkdir" | "touch" | "rm" | "rmdir" | "mv" | "cp" => true,
            "sed" => command.is_plain_sed(&["-i", "-E", "-r", "-e"]),
            _ => false,
        };
        let inside = all(&|path| self.works_in(path) && self.sensitive_name(path).is_none());
        if edits && inside && command.assigns_harmlessly() {
            Effect::Edits
        } else {
            Effect::Unknown
        }
    }

    /// git runs what a repository's config tells it to, and a folder of ordinary files can pose as a repository.
    fn git_is_trusted(&self, command: &Simple) -> bool {
        command.dirs.iter().all(|start| {
            let dir = command.git_dir(start.clone(), &self.run.home);
            dir.map(|dir| Place::of(&dir).real).is_some_and(|dir| {
                let mut below_repository =
                    dir.ancestors().take_while(|dir| !dir.join(".git").exists());
                self.works_in(&dir) && !below_repository.any(|dir| dir.join("HEAD").exists())
            })
        })
    }
}
