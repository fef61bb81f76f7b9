//! Between the grammar's terms and the protocol's.

use std::path::{Path, PathBuf};

use lsp_types as lsp;
use miette::Severity;
use skillrun_grammar::{Completion, CompletionKind, Diagnostic, Mention, Source, Span, Symbol};
use url::Url;

pub fn path(uri: &lsp::Uri) -> Option<PathBuf> {
    Url::parse(uri.as_str()).ok()?.to_file_path().ok()
}

pub fn uri(path: &Path) -> Option<lsp::Uri> {
    // `Url` leaves these as they are, and the protocol's stricter parser refuses them.
    let escape = |c: char| {
        if "[]|^".contains(c) {
            format!("%{:02X}", u32::from(c))
        } else {
            c.to_string()
        }
    };
    Url::from_file_path(path)
        .ok()?
        .as_str()
        .chars()
        .map(escape)
        .collect::<String>()
        .parse()
        .ok()
}

/// The protocol counts a line's characters in UTF-16.
pub fn offset(source: &Source, position: lsp::Position) -> usize {
    let Some(line) = source.line_span(position.line as usize + 1) else {
        return source.text().len();
    };
    let mut units = 0;
    let reached = source.slice(line).char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > position.character as usize
    });
    reached.map_or(line.end, |(at, _)| line.start + at)
}

pub fn range(source: &Source, span: Span) -> lsp::Range {
    let position = |offset: usize| {
        let before = Span::new(source.line_at(offset).start, offset);
        lsp::Position::new(
            source.line(before) as u32 - 1,
            source.slice(before).encode_utf16().count() as u32,
        )
    };
    lsp::Range::new(position(span.start), position(span.end))
}

/// One that is in a library is shown at the top of the open file.
pub fn diagnostic(source: &Source, found: &Diagnostic) -> lsp::Diagnostic {
    let (span, place) = if found.source_file.name() == source.name() {
        (found.span, String::new())
    } else {
        (
            Span::default(),
            format!("{}:{}: ", found.source_file.name(), found.line()),
        )
    };
    let hint = found
        .hint
        .as_ref()
        .map(|hint| format!("\n{hint}"))
        .unwrap_or_default();
    lsp::Diagnostic {
        range: range(source, span),
        severity: Some(match found.code.severity() {
            Severity::Error => lsp::DiagnosticSeverity::ERROR,
            Severity::Warning => lsp::DiagnosticSeverity::WARNING,
            Severity::Advice => lsp::DiagnosticSeverity::INFORMATION,
        }),
        code: Some(lsp::NumberOrString::String(found.code.to_string())),
        source: Some("skillrun".into()),
        message: format!("{place}{}{hint}", found.message),
        ..lsp::Diagnostic::default()
    }
}

pub fn completion(completion: Completion) -> lsp::CompletionItem {
    lsp::CompletionItem {
        label: completion.label,
        kind: Some(match completion.kind {
            CompletionKind::Keyword => lsp::CompletionItemKind::KEYWORD,
            CompletionKind::Value => lsp::CompletionItemKind::VARIABLE,
            CompletionKind::Step => lsp::CompletionItemKind::STRUCT,
            CompletionKind::Function => lsp::CompletionItemKind::FUNCTION,
            CompletionKind::Module => lsp::CompletionItemKind::MODULE,
        }),
        detail: Some(completion.detail).filter(|detail| !detail.is_empty()),
        documentation: completion.doc.map(lsp::Documentation::String),
        ..lsp::CompletionItem::default()
    }
}

/// As plain text, since a description may be anyone's.
pub fn hover(source: &Source, mention: &Mention) -> lsp::Hover {
    let doc = mention
        .doc
        .as_ref()
        .map(|doc| format!("\n\n{doc}"))
        .unwrap_or_default();
    let content = lsp::MarkupContent {
        kind: lsp::MarkupKind::PlainText,
        value: format!("{}{doc}", mention.signature),
    };
    lsp::Hover {
        contents: lsp::HoverContents::Markup(content),
        range: Some(range(source, mention.span)),
    }
}

#[expect(
    deprecated,
    reason = "the protocol's type has no other way to be built"
)]
pub fn symbol(source: &Source, found: &Symbol) -> lsp::DocumentSymbol {
    lsp::DocumentSymbol {
        name: found.name.clone(),
        detail: Some(found.detail.clone()),
        kind: if found.is_step {
            lsp::SymbolKind::FUNCTION
        } else {
            lsp::SymbolKind::VARIABLE
        },
        tags: None,
        deprecated: None,
        range: range(source, found.span),
        selection_range: range(source, found.label),
        children: Some(
            found
                .children
                .iter()
                .map(|child| symbol(source, child))
                .collect(),
        ),
    }
}
