//! What can be said of the frontmatter only with the rest of the skill at hand.

use super::Checker;
use crate::{Code, Trigger, syntax::Name};

/// Statements that guard something. As keys they would guard nothing.
const GUARDS: [&str; 6] = [
    "approve", "approval", "verify", "require", "protect", "writes",
];
const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];
const LONGEST_DESCRIPTION: usize = 1024;

impl Checker<'_> {
    pub(super) fn check_frontmatter(&mut self, name: &str) {
        let frontmatter = self.frontmatter;
        let at = |key| frontmatter.fields.span(key);
        for warning in &frontmatter.warnings {
            self.report.push(warning.clone());
        }
        for key in frontmatter.fields.keys().filter(|key| GUARDS.contains(key)) {
            self.report
                .add(
                    Code::Misplaced,
                    at(key),
                    format!("`{key}` does nothing in the frontmatter"),
                )
                .hint(format!(
                    "write `{} …` in a `step` block",
                    key.replace("approval", "approve")
                ));
        }
        if frontmatter.fields.get("tools").is_some() && frontmatter.allowed_tools.is_none() {
            self.report
                .add(
                    Code::IgnoredField,
                    at("tools"),
                    "`tools` restricts an agent, but not a skill",
                )
                .hint("did you mean `allowed-tools`?");
        }
        if let Some(effort) = frontmatter
            .effort
            .as_deref()
            .filter(|effort| !EFFORTS.contains(effort))
        {
            self.report
                .add(
                    Code::IgnoredField,
                    at("effort"),
                    format!("`{effort}` is not an effort"),
                )
                .hint(format!("write one of: {}", EFFORTS.join(", ")));
        }
        if let Some(agent) = frontmatter.agent.clone().filter(|_| frontmatter.fork) {
            self.check_agent(
                &Name {
                    text: agent,
                    span: at("agent"),
                },
                Code::IgnoredField,
            );
        }
        self.check_trigger_slots();
        self.check_portable(name);
    }

    /// A skill with no inputs takes its slots as arguments.
    fn check_trigger_slots(&mut self) {
        let phrases = self.frontmatter.triggers.iter().filter_map(|trigger| {
            if let Trigger::Phrase(phrase) = trigger {
                Some(phrase)
            } else {
                None
            }
        });
        for phrase in phrases.filter(|_| !self.inputs.is_empty()) {
            for slot in phrase.slots().filter(|slot| {
                !self.inputs.contains_key(*slot) && !self.unparsed_names.contains(*slot)
            }) {
                let message =
                    format!("the trigger `{phrase}` has the slot `{slot}`, which is not an input");
                self.report
                    .add(
                        Code::UnknownName,
                        self.frontmatter.fields.span("triggers"),
                        message,
                    )
                    .suggest(slot, self.inputs.keys());
            }
        }
    }

    fn check_portable(&mut self, invoked_as: &str) {
        let fields = &self.frontmatter.fields;
        if let Some(name) = &self.frontmatter.name {
            let is_word = |word: &str| {
                !word.is_empty()
                    && word
                        .chars()
                        .all(|c| c.is_alphanumeric() && !c.is_uppercase())
            };
            let own = invoked_as.rsplit(':').next().unwrap_or_default();
            if !name.split(['-', ':']).all(is_word) || name.chars().count() > 64 {
                self.report.add(
                    Code::NotPortable,
                    fields.span("name"),
                    format!("the name `{name}` is not lower-case words with hyphens"),
                );
            } else if name != invoked_as
                && name != own
                && self.document.source.name().ends_with("/SKILL.md")
                && !self.document.source.has_overlay()
            {
                let message = format!("the name `{name}` is not the folder's");
                self.report
                    .add(Code::NotPortable, fields.span("name"), message)
                    .hint(format!("the skill is started as `{invoked_as}`"));
            }
        }
        if self
            .frontmatter
            .description
            .as_ref()
            .is_some_and(|text| text.chars().count() > LONGEST_DESCRIPTION)
        {
            self.report.add(
                Code::NotPortable,
                fields.span("description"),
                "the description has more than 1,024 characters",
            );
        }
    }
}
