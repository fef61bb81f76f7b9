//! What the grammar leaves to the runtime to check: permission rules and hooks.

use serde_json::Value as Json;
use skillrun_grammar::{Code, Diagnostic, Fields, Graph, Source, Span};

use super::Agent;
use crate::{
    config::hooks,
    policy::{Rule, misspelt_tools},
};

pub(super) fn in_skill(graph: &Graph) -> Vec<Diagnostic> {
    let front = &graph.frontmatter;
    let fields = &front.fields;
    let source = &graph.source;
    let mut faults = Faults::new(source);
    faults.rules(
        front.allowed_tools.iter().flatten(),
        fields.span("allowed-tools"),
    );
    faults.rules(&front.disallowed_tools, fields.span("disallowed-tools"));
    faults.hooks(&format!("skill {}", graph.name), &front.hooks, fields);
    for step in &graph.steps {
        let at = source.line_at(step.span.start);
        faults.rules(step.worker.tools.iter().flatten(), at);
    }
    faults.hook_statements(graph);
    faults.found
}

pub(super) fn in_agent(agent: &Agent, source: &Source, fields: &Fields) -> Vec<Diagnostic> {
    let mut faults = Faults::new(source);
    let span =
        |names| fields.span(super::agents::key_as_written(fields, names).unwrap_or_default());
    faults.rules(
        agent.tools.iter().flatten(),
        span(&["tools", "allowedtools"]),
    );
    faults.rules(&agent.disallowed_tools, span(&["disallowedtools"]));
    faults.hooks(&format!("agent {}", agent.name), &agent.hooks, fields);
    [fields.warnings(), &faults.found].concat()
}

struct Faults<'a> {
    source: &'a Source,
    found: Vec<Diagnostic>,
}

impl<'a> Faults<'a> {
    fn new(source: &'a Source) -> Self {
        Self {
            source,
            found: Vec::new(),
        }
    }

    fn rules<'r>(&mut self, rules: impl IntoIterator<Item = &'r String>, at: Span) {
        for error in rules.into_iter().filter_map(|rule| Rule::parse(rule).err()) {
            let fault = Diagnostic::new(Code::InvalidValue, self.source, at, error.to_string());
            self.found.push(fault);
        }
    }

    fn hooks(&mut self, owner: &str, declared: &Option<Json>, fields: &Fields) {
        let Some(declared) = declared else { return };
        let at_key = |code, message: String| {
            Diagnostic::new(code, self.source, fields.span("hooks"), message)
                .with_hint("docs/reference/hooks.md shows how hooks are written")
        };
        let mut warnings = Vec::new();
        let declarations = match hooks::read::<Rule>(owner, declared, &mut warnings) {
            Ok(declarations) => declarations,
            Err(error) => {
                let fault = at_key(Code::BrokenFrontmatter, error.to_string());
                self.found.push(fault);
                return;
            }
        };
        let misspelt = declarations
            .iter()
            .flat_map(|it| misspelt_tools(owner, it.event, &it.matcher));
        for warning in misspelt.chain(warnings) {
            self.found.push(at_key(Code::IgnoredField, warning));
        }
    }

    fn hook_statements(&mut self, graph: &Graph) {
        let scopes = graph.steps.iter().map(|step| &step.scope);
        for hook in scopes.chain([&graph.scope]).flat_map(|scope| &scope.hooks) {
            let event = hooks::EventName::parse(&hook.event);
            let matcher = hooks::Matcher::parse(hook.matcher.as_deref());
            let (Some(event), Ok(matcher)) = (event, matcher) else {
                continue;
            };
            let at = self.source.line_at(hook.check.expr.span.start);
            for warning in misspelt_tools("hook", event, &matcher) {
                let fault = Diagnostic::new(Code::NoEffect, self.source, at, warning);
                self.found.push(fault.with_hint("correct the tool's name"));
            }
        }
    }
}
