//! One file's way through a schema: its statements in order, its search path, and what was found.

use std::fmt;

use squawk_parser::EntryPoint;

use crate::{
    Schema,
    queries::is_query,
    schema::{PUBLIC, TEMPORARY, TableName},
    scope::{Columns, Relation, Scope},
    tree::{Kind, Node, Tree, without_psql},
};

/// The most findings for one file.
const MAX_FINDINGS: usize = 1_000;

/// A name that the schema lacks, or a statement that can't be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub kind: FindingKind,
    pub line: usize,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FindingKind {
    Table,
    Column,
    Syntax,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.line, self.message)
    }
}

pub(crate) struct Session<'a> {
    pub schema: &'a mut Schema,
    pub search_path: Vec<String>,
    /// PostgreSQL's `check_function_bodies`, which a dump turns off.
    pub checks_bodies: bool,
    /// The statement may not run, as in a `DO` block, so it takes nothing away from the schema.
    pub is_conditional: bool,
    /// Where the text being read starts in the file. A function's body is parsed by itself.
    pub offset: usize,
    pub findings: Vec<(usize, FindingKind, String)>,
}

impl<'a> Session<'a> {
    pub fn run(schema: &'a mut Schema, sql: &str) -> Vec<Finding> {
        let sql = sql.trim_start_matches('\u{feff}');
        let mut session = Session {
            schema,
            search_path: vec![PUBLIC.to_owned()],
            checks_bodies: true,
            is_conditional: false,
            offset: 0,
            findings: Vec::new(),
        };
        session.script(&without_psql(sql));
        let line_ends: Vec<_> = sql.match_indices('\n').map(|(at, _)| at).collect();
        session.findings.sort_by_key(|(offset, ..)| *offset);
        session.findings.dedup();
        let locate = |(offset, kind, message)| Finding {
            kind,
            line: line_ends.partition_point(|&end| end < offset) + 1,
            message,
        };
        session.findings.into_iter().map(locate).collect()
    }

    fn script(&mut self, sql: &str) {
        let tree = Tree::parse(sql, EntryPoint::SourceFile);
        let mut errors = tree.errors.iter().peekable();
        // After an error, the parser takes the rest of a statement for new ones.
        let mut is_broken = false;
        for statement in tree.root().into_iter().flat_map(Node::children) {
            let is_ended = statement.text().ends_with(';');
            let end = statement.bytes().end + usize::from(!is_ended);
            while let Some(error) = errors.next_if(|(offset, _)| *offset < end) {
                if !std::mem::replace(&mut is_broken, true) {
                    self.syntax_error(error);
                }
            }
            if is_broken {
                self.assume_made_by(statement.text());
            } else {
                self.statement(statement);
            }
            is_broken &= !is_ended;
        }
        if let Some(error) = errors.next() {
            self.syntax_error(error);
        }
    }

    pub fn statement(&mut self, node: Node) {
        match node.kind() {
            kind if is_query(kind) => {
                self.query(node, &Scope::default());
                self.assume_made_by_calls(node);
            }
            Kind::EXPLAIN | Kind::PREPARE | Kind::DECLARE => {
                self.expression(node, &Scope::default())
            }
            Kind::CALL => self.assume_made_by_calls(node),
            Kind::CREATE_TABLE | Kind::CREATE_FOREIGN_TABLE => self.create_table(node),
            Kind::CREATE_TABLE_AS | Kind::CREATE_VIEW | Kind::CREATE_MATERIALIZED_VIEW => {
                self.create_from_query(node);
            }
            Kind::CREATE_SEQUENCE => self.create_sequence(node),
            Kind::ALTER_TABLE
            | Kind::ALTER_FOREIGN_TABLE
            | Kind::ALTER_VIEW
            | Kind::ALTER_MATERIALIZED_VIEW => self.alter_table(node),
            Kind::DROP_TABLE
            | Kind::DROP_FOREIGN_TABLE
            | Kind::DROP_VIEW
            | Kind::DROP_MATERIALIZED_VIEW => self.drop_tables(node),
            Kind::CREATE_SCHEMA => self.create_schema(node),
            Kind::ALTER_SCHEMA => self.alter_schema(node),
            Kind::DROP_SCHEMA => self.drop_schemas(node),
            Kind::CREATE_POLICY
            | Kind::ALTER_POLICY
            | Kind::CREATE_INDEX
            | Kind::CREATE_TRIGGER
            | Kind::CREATE_RULE
            | Kind::COPY => self.statement_on_table(node),
            Kind::COMMENT_ON | Kind::GRANT | Kind::REVOKE | Kind::TRUNCATE | Kind::LOCK => {
                self.mentions(node);
            }
            Kind::CREATE_FUNCTION | Kind::CREATE_PROCEDURE => self.create_function(node),
            Kind::DO => self.do_block(node),
            Kind::SET | Kind::RESET => self.set(node),
            _ => {}
        }
    }

    /// `SET` and `RESET`, alone or as an option of a function.
    pub fn set(&mut self, node: Node) {
        let Some(parameter) = node.first(Kind::CONFIG_PARAMETER_REF) else {
            return;
        };
        let written = node.first(Kind::TO_CONFIG_VALUE);
        let values: Vec<_> = (written.into_iter().flat_map(Node::children))
            .map(|value| {
                value
                    .string()
                    .map_or_else(|| value.name(), |(text, _)| text.into())
            })
            .collect();
        match parameter.name().as_str() {
            "search_path" if values.is_empty() => self.search_path = vec![PUBLIC.to_owned()],
            "search_path" => {
                self.search_path = values;
                self.search_path.retain(|name| name != "$user");
            }
            "check_function_bodies" => {
                self.checks_bodies = !values.iter().any(|it| it == "false" || it == "off");
            }
            _ => {}
        }
    }

    /// The schemas in which a table's name is looked up, in order.
    fn namespaces_for<'p>(&'p self, qualifiers: &'p [String]) -> Vec<&'p str> {
        match qualifiers.last() {
            Some(namespace) => vec![namespace],
            None => {
                let path = self.search_path.iter().map(String::as_str);
                [TEMPORARY].into_iter().chain(path).collect()
            }
        }
    }

    pub fn find_table(&self, path: &[String]) -> Option<TableName> {
        let (name, qualifiers) = path.split_last()?;
        let namespaces = self.namespaces_for(qualifiers).into_iter();
        let mut candidates = namespaces.map(|namespace| TableName {
            namespace: namespace.to_owned(),
            name: name.clone(),
        });
        candidates.find(|table| self.schema.tables.contains_key(table))
    }

    /// The table that a node names. One that is not known has any columns, so that it is reported only once.
    pub fn table(&mut self, node: Node) -> Relation {
        self.table_at(node, &node.path())
    }

    pub fn table_at(&mut self, node: Node, path: &[String]) -> Relation {
        if let Some(table) = self.find_table(path) {
            return Relation::new(&table.name, self.schema.tables[&table].columns.clone());
        }
        let Some((name, qualifiers)) = path.split_last() else {
            return Relation::new("", Columns::unknown());
        };
        let is_elsewhere = |namespace: &str| {
            let qualified = format!("{namespace}.{name}");
            !namespace.is_empty() && !self.schema.namespaces.contains(namespace)
                || self.schema.external.contains(&qualified)
        };
        let may_exist = is_made_by_a_tool(name)
            || self
                .namespaces_for(qualifiers)
                .into_iter()
                .any(is_elsewhere)
            || self.schema.external.contains(name)
            || self.schema.possible_names.contains(name);
        if !may_exist {
            let hint = suggestion(name, self.schema.tables.keys().map(|table| &table.name));
            let message = format!("there is no table `{}`{hint}", path.join("."));
            self.report(node, FindingKind::Table, message);
        }
        Relation::new(name, Columns::unknown())
    }

    /// Reports a column that none of the relations has.
    pub fn require_column(&mut self, node: Node, name: &str, relations: &[&Relation]) {
        let is_known = |relation: &&Relation| relation.columns.may_have(name);
        if relations.iter().any(is_known) || self.schema.possible_names.contains(name) {
            return;
        }
        let named = relations
            .iter()
            .filter(|relation| !relation.name.is_empty());
        let owners: Vec<_> = named.map(|it| format!("`{}`", it.name)).collect();
        let owners = match owners.is_empty() {
            true => String::new(),
            false => format!(" in {}", owners.join(" or ")),
        };
        let hint = suggestion(name, relations.iter().flat_map(|it| &it.columns.names));
        let message = format!("there is no column `{name}`{owners}{hint}");
        self.report(node, FindingKind::Column, message);
    }

    /// Checks each bare column name inside a node, as in a key or a `SET` list, against one table.
    pub fn require_columns(&mut self, node: Node, table: &Relation) {
        for column in node.all(Kind::COLUMN_NAME_REF) {
            self.require_column(column, &column.name(), &[table]);
        }
    }

    pub fn report(&mut self, node: Node, kind: FindingKind, message: String) {
        self.report_at(node.bytes().start, kind, message);
    }

    fn syntax_error(&mut self, (offset, cause): &(usize, String)) {
        let message = format!("this can't be read as PostgreSQL: {cause}");
        self.report_at(*offset, FindingKind::Syntax, message);
    }

    fn report_at(&mut self, offset: usize, kind: FindingKind, message: String) {
        if self.findings.len() < MAX_FINDINGS {
            self.findings.push((self.offset + offset, kind, message));
        }
    }
}

/// Catalogs, the sequences of serial columns, and the tables of migration tools and of PostGIS.
fn is_made_by_a_tool(table: &str) -> bool {
    const NAMES: [&str; 6] = [
        "alembic_version",
        "flyway_schema_history",
        "geography_columns",
        "geometry_columns",
        "goose_db_version",
        "spatial_ref_sys",
    ];
    table.starts_with("pg_")
        || table.ends_with("_seq")
        || table.ends_with("_migrations")
        || NAMES.contains(&table)
}

fn suggestion<'n>(name: &str, known: impl Iterator<Item = &'n String>) -> String {
    let similarity = |other: &String| strsim::jaro_winkler(name, &other.to_lowercase());
    let others = known.filter(|other| *other != name);
    let nearest = others.max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    match nearest.filter(|other| similarity(other) > 0.8) {
        Some(other) => format!("; did you mean `{other}`?"),
        None => String::new(),
    }
}
