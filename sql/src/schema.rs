//! The tables and columns that statements have made so far.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{
    scope::Columns,
    session::{Finding, Session},
};

pub(crate) const PUBLIC: &str = "public";
pub(crate) const TEMPORARY: &str = "pg_temp";

/// Supabase makes tables in these.
const PLATFORM_NAMESPACES: [&str; 6] =
    ["auth", "cron", "extensions", "realtime", "storage", "vault"];

/// A database as its migrations leave it.
#[derive(Clone)]
pub struct Schema {
    /// The schemas that the migrations own. A table that they didn't make there does not exist.
    pub(crate) namespaces: BTreeSet<String>,
    /// Views and sequences too.
    pub(crate) tables: BTreeMap<TableName, Table>,
    /// For each function, the names that calling it may make.
    pub(crate) functions: HashMap<String, BTreeSet<String>>,
    /// Names that dynamic SQL may have given to any table or column.
    pub(crate) possible_names: BTreeSet<String>,
    /// Tables that something else makes, each as `name` or `schema.name`.
    pub(crate) external: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TableName {
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Default)]
pub(crate) struct Table {
    pub columns: Columns,
    /// The tables that it inherits from, or is a partition of.
    pub parents: Vec<TableName>,
}

impl Schema {
    /// An empty database. The `external` tables are taken to exist, with any columns.
    pub fn new(external: &[String]) -> Self {
        Self {
            namespaces: [PUBLIC, TEMPORARY].map(str::to_owned).into(),
            tables: BTreeMap::new(),
            functions: HashMap::new(),
            possible_names: BTreeSet::new(),
            external: external.to_vec(),
        }
    }

    /// Checks each statement against the schema as those before it left it, and keeps their changes.
    pub fn apply(&mut self, sql: &str) -> Vec<Finding> {
        let findings = Session::run(self, sql);
        self.tables.retain(|table, _| table.namespace != TEMPORARY);
        findings
    }

    /// As [`Schema::apply`], keeping no change.
    pub fn check(&self, sql: &str) -> Vec<Finding> {
        self.clone().apply(sql)
    }

    /// Notes that the migrations make the tables of this schema, unless a hosting platform also fills it.
    pub(crate) fn own(&mut self, namespace: &str) {
        if !PLATFORM_NAMESPACES.contains(&namespace) {
            self.namespaces.insert(namespace.to_owned());
        }
    }

    /// Changes the columns of a table, and of all that inherit from it.
    pub(crate) fn alter(&mut self, name: &TableName, change: impl Fn(&mut Columns)) {
        let mut pending = vec![name.clone()];
        let mut done = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if !done.insert(name.clone()) {
                continue;
            }
            if let Some(table) = self.tables.get_mut(&name) {
                change(&mut table.columns);
            }
            let tables = self.tables.iter();
            let children = tables.filter(|(_, table)| table.parents.contains(&name));
            pending.extend(children.map(|(child, _)| child.clone()));
        }
    }

    pub(crate) fn rename(&mut self, old: &TableName, new: TableName) {
        let tables = self.tables.values_mut();
        for parent in tables.flat_map(|table| &mut table.parents) {
            if parent == old {
                *parent = new.clone();
            }
        }
        if let Some(table) = self.tables.remove(old) {
            self.tables.insert(new, table);
        }
    }
}
