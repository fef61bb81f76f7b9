//! Functions and `DO` blocks, whose code is text inside a statement.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use squawk_parser::EntryPoint;

use crate::{
    expressions::column_name,
    queries::is_query,
    scope::{Columns, Relation, Scope},
    session::Session,
    tree::{Kind, Node, Tree},
};

impl Session<'_> {
    /// Like PostgreSQL, this checks a body in SQL but not one in PL/pgSQL, which may name tables that come later.
    pub(crate) fn create_function(&mut self, node: Node) {
        let name = node.first(Kind::PATH).and_then(|path| path.path().pop());
        let name = name.unwrap_or_default();
        let body = node.first(Kind::AS_DEFINITION);
        let body = body.and_then(|body| body.child(Kind::LITERAL)?.string());
        let made = body.as_ref().map(|(text, _)| names_made_by(text));
        self.schema
            .functions
            .insert(name.clone(), made.unwrap_or_default());

        let types = node
            .child(Kind::PARAM_LIST)
            .map(Node::path)
            .unwrap_or_default();
        let is_polymorphic = types.iter().any(|ty| ty.starts_with("any"));
        let is_sql = node
            .first(Kind::LANGUAGE_REF)
            .is_none_or(|it| it.name().trim_matches('\'') == "sql");
        if !is_sql || is_polymorphic || !self.checks_bodies {
            return;
        }
        let params = Columns::of(node.names(Kind::PARAM_NAME));
        let scope = Scope::of(vec![
            Relation::new("", params.clone()),
            Relation::new(name, params),
        ]);
        let search_path = self.search_path.clone();
        node.all(Kind::SET_FUNC_OPTION)
            .for_each(|option| self.set(option));
        match body {
            Some((text, offset)) => {
                self.in_body(&text, offset, EntryPoint::SourceFile, |session, root| {
                    for query in root.children().filter(|it| is_query(it.kind())) {
                        session.query(query, &scope);
                    }
                })
            }
            None => self.expression(node, &scope),
        }
        self.search_path = search_path;
    }

    /// Which of a block's statements run is not known, so whatever they make is taken to exist, and nothing to be
    /// dropped. Of its names only a policy's are checked, since the rest may be variables.
    pub(crate) fn do_block(&mut self, node: Node) {
        let Some((text, offset)) = node.child(Kind::LITERAL).and_then(Node::string) else {
            return;
        };
        let mut is_read = false;
        self.is_conditional = true;
        self.in_body(&text, offset, EntryPoint::Plpgsql, |session, root| {
            is_read = true;
            root.descendants()
                .for_each(|inner| session.conditional_statement(inner));
            let strings = root.all(Kind::LITERAL).filter_map(Node::string);
            let strings: Vec<_> = strings.map(|(text, _)| text).collect();
            session.assume_made_by(&strings.join(" "));
            session.assume_made_by_calls(root);
        });
        self.is_conditional = false;
        if !is_read {
            self.assume_made_by(&text);
        }
    }

    fn conditional_statement(&mut self, node: Node) {
        use Kind::*;
        match node.kind() {
            CREATE_POLICY | ALTER_POLICY => {
                let table = node.first(TABLE_NAME_REF);
                if table.is_some_and(|table| self.find_table(&table.path()).is_some()) {
                    self.statement(node);
                }
            }
            CREATE_TABLE
            | CREATE_TABLE_AS
            | CREATE_FOREIGN_TABLE
            | CREATE_VIEW
            | CREATE_MATERIALIZED_VIEW
            | CREATE_SEQUENCE
            | CREATE_SCHEMA
            | ALTER_TABLE
            | ALTER_VIEW
            | ALTER_MATERIALIZED_VIEW => {
                let known = self.findings.len();
                self.statement(node);
                self.findings.truncate(known);
            }
            _ => {}
        }
    }

    /// Reads the code in a string, unless it has a syntax error.
    fn in_body(
        &mut self,
        text: &str,
        offset: usize,
        language: EntryPoint,
        read: impl FnOnce(&mut Self, Node),
    ) {
        let tree = Tree::parse(text, language);
        if let Some(root) = tree.root().filter(|_| tree.errors.is_empty()) {
            self.offset += offset;
            read(self, root);
            self.offset -= offset;
        }
    }

    pub(crate) fn assume_made_by(&mut self, code: &str) {
        self.schema.possible_names.extend(names_made_by(code));
    }

    /// A function that makes tables or columns may take their names from its arguments.
    pub(crate) fn assume_made_by_calls(&mut self, node: Node) {
        let procedures = node
            .all(Kind::PROCEDURE_NAME_REF)
            .filter_map(|it| it.path().pop());
        for callee in node.all(Kind::CALL_EXPR).map(column_name).chain(procedures) {
            if let Some(made) = self
                .schema
                .functions
                .get(&callee)
                .filter(|it| !it.is_empty())
            {
                self.schema.possible_names.extend(made.iter().cloned());
                self.schema.possible_names.extend(words(node.text()));
            }
        }
    }
}

/// Every word of code that looks as if it made a table or a column.
fn names_made_by(code: &str) -> BTreeSet<String> {
    static MAKES: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?is)\bcreate\s+(\w+\s+){0,3}(table|view)\b|\balter\s+(table|view)\b[^;]*\b(add|rename)\b";
        Regex::new(pattern).expect("the pattern is valid")
    });
    match MAKES.is_match(code) {
        true => words(code).collect(),
        false => BTreeSet::new(),
    }
}

/// Each as written and as PostgreSQL would fold it.
fn words(code: &str) -> impl Iterator<Item = String> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_')
        .flat_map(|word| [word.to_owned(), word.to_ascii_lowercase()])
}
