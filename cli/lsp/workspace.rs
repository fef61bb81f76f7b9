//! The open documents, and the project that they are checked against.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use lsp_types::{self as lsp, PublishDiagnosticsParams, TextDocumentPositionParams as At};
use skillrun_grammar::{Analysis, Mention, Source, analyze, complete};
use skillrun_runtime::{
    config::{Host, settings::Settings},
    project::{
        Project,
        catalog::{Catalog, CatalogOptions, Role, key_of, looks_like_skill},
    },
};

use super::convert;
use crate::report::output;

pub struct Workspace {
    host: Host,
    options: CatalogOptions,
    catalog: Catalog,
    /// Why the project's configuration could not be read, when it was last tried.
    fault: Option<String>,
    /// Only skills; an editor sends all its Markdown.
    documents: BTreeMap<lsp::Uri, Document>,
}

struct Document {
    name: String,
    version: i32,
    source: Source,
    analysis: Analysis,
}

impl Workspace {
    pub fn new(host: Host, options: CatalogOptions) -> Self {
        let catalog = Catalog::without_plugins(&host, &Settings::default(), options.clone());
        Self {
            host,
            options,
            catalog,
            fault: None,
            documents: BTreeMap::new(),
        }
    }

    /// Reads the project again. Gives a fault that is new; the last good catalog stays in use.
    pub fn reload(&mut self) -> Option<String> {
        let loaded = Project::load(self.host.clone(), self.options.clone());
        let fault = loaded
            .map(|project| self.catalog = project.catalog)
            .err()
            .map(|error| error.to_string());
        let known = std::mem::replace(&mut self.fault, fault.clone());
        fault.filter(|fault| Some(fault) != known.as_ref())
    }

    pub fn update(&mut self, uri: lsp::Uri, text: &str, version: i32) -> PublishDiagnosticsParams {
        let path = convert::path(&uri).unwrap_or_else(|| PathBuf::from(uri.as_str()));
        let path = path.canonicalize().unwrap_or(path);
        let relative = self.host.relative(&path);
        let source = Source::new(relative.display().to_string(), text);
        if !Role::of(relative).map_or_else(|| looks_like_skill(&source), |role| role == Role::Skill)
        {
            return self.close(uri);
        }
        let name = key_of(&path);
        let analysis = analyze(&name, &self.catalog.with_base(&source), &self.catalog);
        let diagnostics = analysis
            .diagnostics
            .iter()
            .map(|found| convert::diagnostic(&source, found))
            .collect();
        self.documents.insert(
            uri.clone(),
            Document {
                name,
                version,
                source,
                analysis,
            },
        );
        PublishDiagnosticsParams::new(uri, diagnostics, Some(version))
    }

    pub fn update_all(&mut self) -> Vec<PublishDiagnosticsParams> {
        let documents = std::mem::take(&mut self.documents).into_iter();
        documents
            .map(|(uri, document)| self.update(uri, document.source.text(), document.version))
            .collect()
    }

    pub fn close(&mut self, uri: lsp::Uri) -> PublishDiagnosticsParams {
        self.documents.remove(&uri);
        PublishDiagnosticsParams::new(uri, Vec::new(), None)
    }

    pub fn complete(&self, at: &At) -> Option<Vec<lsp::CompletionItem>> {
        let Document { name, source, .. } = self.documents.get(&at.text_document.uri)?;
        let found = complete(
            name,
            source,
            &self.catalog,
            convert::offset(source, at.position),
        );
        Some(found.into_iter().map(convert::completion).collect())
    }

    pub fn hover(&self, at: &At) -> Option<lsp::Hover> {
        self.mention(at)
            .map(|(source, mention)| convert::hover(source, mention))
    }

    pub fn definition(&self, at: &At) -> Option<lsp::Location> {
        let (own, mention) = self.mention(at)?;
        let (source, span) = mention.definition.as_ref()?;
        let uri = if source.name() == own.name() {
            at.text_document.uri.clone()
        } else {
            convert::uri(&self.file_of(source)?)?
        };
        Some(lsp::Location::new(uri, convert::range(source, *span)))
    }

    pub fn outline(&self, uri: &lsp::Uri) -> Option<Vec<lsp::DocumentSymbol>> {
        let Document {
            source, analysis, ..
        } = self.documents.get(uri)?;
        Some(
            analysis
                .outline
                .iter()
                .map(|symbol| convert::symbol(source, symbol))
                .collect(),
        )
    }

    fn mention(&self, at: &At) -> Option<(&Source, &Mention)> {
        let Document {
            source, analysis, ..
        } = self.documents.get(&at.text_document.uri)?;
        Some((
            source,
            analysis.mention_at(convert::offset(source, at.position))?,
        ))
    }

    /// A text that is built into the program is written to the cache, for the editor to open.
    fn file_of(&self, source: &Source) -> Option<PathBuf> {
        let own = self.host.workspace.join(source.name());
        if own.is_file() {
            return Some(own);
        }
        let copy = self.host.cache_dir().join("sources").join(Path::new(
            &source.name().replace(['<', '>'], "").replace('/', "-"),
        ));
        output::write_file(&copy, source.text()).ok().map(|()| copy)
    }
}
