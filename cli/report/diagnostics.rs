//! Prints a skill's errors and warnings, with the lines that they point at.

use std::path::Path;

use miette::{GraphicalReportHandler, GraphicalTheme, Severity};
use skillrun_grammar::Diagnostic;
use skillrun_runtime::{base::text::is_unprintable, config::Host, record::views::Place};

use super::{
    github::{self, Annotation, Level},
    output,
};

/// Prints each to stderr, and on GitHub Actions annotates its line too.
pub fn print(diagnostics: &[Diagnostic], host: &Host) {
    for diagnostic in diagnostics {
        output::tell(&render(diagnostic));
        let hint = diagnostic
            .hint
            .as_ref()
            .map(|hint| format!("\n{hint}"))
            .unwrap_or_default();
        let annotation = Annotation {
            level: match diagnostic.code.severity() {
                Severity::Error => Level::Error,
                Severity::Warning => Level::Warning,
                Severity::Advice => Level::Notice,
            },
            place: Some(Place {
                path: Path::new(diagnostic.source_file.name()),
                line: diagnostic.line(),
            }),
            title: &diagnostic.code.to_string(),
            message: &format!("{}{hint}", diagnostic.message),
        };
        github::annotate(&annotation, host);
    }
}

pub fn render(diagnostic: &Diagnostic) -> String {
    let theme = if console::colors_enabled_stderr() {
        GraphicalTheme::unicode()
    } else {
        GraphicalTheme::unicode_nocolor()
    };
    let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
    let mut text = String::new();
    match handler.render_report(&mut text, &defused(diagnostic)) {
        Ok(()) => text + "\n",
        Err(_) => format!(
            "{}:{}: {}",
            blot(diagnostic.source_file.name()),
            diagnostic.line(),
            blot(&diagnostic.message)
        ),
    }
}

fn defused(diagnostic: &Diagnostic) -> Diagnostic {
    let source = &diagnostic.source_file;
    let mut defused = diagnostic.clone();
    defused.message = blot(&diagnostic.message);
    defused.hint = diagnostic.hint.as_deref().map(blot);
    if source.text().contains(is_unprintable) || source.name().contains(is_unprintable) {
        defused.source_file =
            skillrun_grammar::Source::new(blot(source.name()), &blot(source.text()));
    }
    defused
}

/// Replaces control characters byte for byte, so that spans stay true.
fn blot(text: &str) -> String {
    let mut blotted = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) {
            blotted += &"?".repeat(c.len_utf8())
        } else {
            blotted.push(c)
        }
    }
    blotted
}
