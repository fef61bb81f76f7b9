//! The statements that make, change and drop tables, and those that attach something to one.

use crate::{
    queries::{column_list, is_query},
    schema::{PUBLIC, TEMPORARY, Table, TableName},
    scope::{Columns, Relation, Scope},
    session::Session,
    tree::{Kind, Node},
};

fn is_table_reference(node: &Node) -> bool {
    matches!(
        node.kind(),
        Kind::TABLE_NAME_REF | Kind::RELATION_NAME_REF | Kind::VIEW_REF
    )
}

/// The name that a statement gives to a new table, view or sequence.
fn new_name(node: Node) -> Vec<String> {
    let is_name = |it: &Node| matches!(it.kind(), Kind::TABLE_NAME | Kind::VIEW | Kind::SEQUENCE);
    node.children()
        .find(is_name)
        .map(Node::path)
        .unwrap_or_default()
}

impl Session<'_> {
    /// Adds the table that the node names to the schema.
    pub(crate) fn define(&mut self, node: Node, mut columns: Columns, parents: Vec<TableName>) {
        let mut path = new_name(node);
        let Some(name) = path.pop() else {
            return;
        };
        let is_temporary = [Kind::TEMP, Kind::TEMPORARY_KW]
            .iter()
            .any(|&it| node.has(it));
        let default = match is_temporary {
            true => TEMPORARY,
            false => self.search_path.first().map_or(PUBLIC, String::as_str),
        };
        let namespace = path.pop().unwrap_or_else(|| default.to_owned());
        self.schema.own(&namespace);
        let name = TableName { namespace, name };
        match self.schema.tables.get(&name) {
            Some(old) if self.is_conditional => columns.append(&old.columns),
            Some(_) if node.has(Kind::IF_NOT_EXISTS) => return,
            _ => {}
        }
        self.schema.tables.insert(name, Table { columns, parents });
    }

    pub(crate) fn create_table(&mut self, node: Node) {
        let mut columns = Columns {
            names: Vec::new(),
            is_open: node.has(Kind::OF_TYPE),
        };
        let mut parents = Vec::new();
        let inherited = node
            .child(Kind::INHERITS)
            .or(node.child(Kind::PARTITION_OF));
        for parent in inherited.into_iter().flat_map(Node::children) {
            columns.append(&self.table(parent).columns);
            parents.extend(self.find_table(&parent.path()));
        }
        let parts = || {
            node.child(Kind::TABLE_ARG_LIST)
                .into_iter()
                .flat_map(Node::children)
        };
        for part in parts() {
            if let Some(name) = part.child(Kind::COLUMN_NAME) {
                columns.add(&name.name());
            } else if let Some(model) = part.child(Kind::RELATION_NAME_REF) {
                columns.append(&self.table(model).columns);
            }
        }
        let table = Relation::new(new_name(node).pop().unwrap_or_default(), columns.clone());
        // A foreign key may point at the new table itself.
        self.define(node, columns, parents);
        for part in parts().chain(node.child(Kind::PARTITION_BY)) {
            self.constraints(part, &table);
        }
    }

    /// Checks the columns in a part of a table's definition. Those after `REFERENCES other` are the other table's.
    fn constraints(&mut self, node: Node, table: &Relation) {
        self.expression(node, &Scope::of(vec![table.clone()]));
        let keys = node.all(Kind::FOREIGN_KEY_CONSTRAINT);
        let mut referenced = Vec::new();
        for key in keys.chain(node.all(Kind::REFERENCES_CONSTRAINT)) {
            let mut rest = key.children().skip_while(|it| !is_table_reference(it));
            let Some(other) = rest.next().map(|name| self.table(name)) else {
                continue;
            };
            let is_columns = |it: &Node| {
                matches!(
                    it.kind(),
                    Kind::FOREIGN_KEY_COLUMN_LIST | Kind::COLUMN_NAME_REF
                )
            };
            if let Some(columns) = rest.next().filter(is_columns) {
                self.require_columns(columns, &other);
                referenced.push(columns.bytes());
            }
        }
        for column in node.all(Kind::COLUMN_NAME_REF) {
            if !referenced
                .iter()
                .any(|it| it.contains(&column.bytes().start))
            {
                self.require_columns(column, table);
            }
        }
    }

    pub(crate) fn create_from_query(&mut self, node: Node) {
        let names = column_list(node);
        if node.has(Kind::RECURSIVE_KW) {
            self.define(node, Columns::of(names.clone()), Vec::new());
        }
        let columns = match node.children().find(|it| is_query(it.kind())) {
            Some(query) => self.query(query, &Scope::default()),
            None => Columns::unknown(),
        };
        self.define(node, columns.renamed(names), Vec::new());
    }

    pub(crate) fn create_sequence(&mut self, node: Node) {
        self.define(node, Columns::unknown(), Vec::new());
        self.mentions(node);
    }

    pub(crate) fn alter_table(&mut self, node: Node) {
        let Some(reference) = node.descendants().find(is_table_reference) else {
            return;
        };
        let Some(name) = self.find_table(&reference.path()) else {
            return self.alter_unknown_table(node, reference);
        };
        let is_certain = !self.is_conditional;
        // PostgreSQL drops columns, then adds columns, and only then reads constraints, whatever the order written.
        let mut table = self.table(reference);
        let actions = |kind| node.children().filter(move |it| it.kind() == kind);
        for action in actions(Kind::DROP_COLUMN).filter(|_| is_certain) {
            let dropped = action.names(Kind::COLUMN_NAME_REF);
            self.schema
                .alter(&name, |it| it.names.retain(|it| !dropped.contains(it)));
        }
        for column in actions(Kind::ADD_COLUMN).filter_map(|it| it.child(Kind::COLUMN_NAME)) {
            self.schema.alter(&name, |it| it.add(&column.name()));
            table.columns.add(&column.name());
        }
        for action in node.children() {
            if !action.has(Kind::IF_EXISTS) {
                self.constraints(action, &table);
            }
            self.alter_name_or_parents(action, &name);
        }
    }

    fn alter_name_or_parents(&mut self, action: Node, name: &TableName) {
        let other = action.child(Kind::TABLE_NAME_REF);
        let other = other.and_then(|other| self.find_table(&other.path()));
        let mut link = |child: &TableName, parent: TableName, is_linked: bool| {
            if let Some(child) = self.schema.tables.get_mut(child) {
                child.parents.retain(|it| *it != parent);
                child.parents.extend(is_linked.then_some(parent));
            }
        };
        match (action.kind(), other) {
            (Kind::INHERIT_TABLE, Some(parent)) => link(name, parent, true),
            (Kind::NO_INHERIT_TABLE, Some(parent)) => link(name, parent, false),
            (Kind::ATTACH_PARTITION, Some(child)) => link(&child, name.clone(), true),
            (Kind::DETACH_PARTITION, Some(child)) => link(&child, name.clone(), false),
            (Kind::RENAME_COLUMN, _) => self.rename_column(action, name),
            _ => {
                if let Some(new) = renamed(action, name) {
                    let old = self.schema.tables.get(name).cloned();
                    self.schema.rename(name, new);
                    let kept = old.filter(|_| self.is_conditional);
                    self.schema
                        .tables
                        .extend(kept.map(|old| (name.clone(), old)));
                }
            }
        }
    }

    fn rename_column(&mut self, action: Node, table: &TableName) {
        let Some(old) = action.child(Kind::COLUMN_NAME_REF).map(Node::name) else {
            return;
        };
        let new = action.names(Kind::COLUMN_NAME).concat();
        let is_certain = !self.is_conditional;
        self.schema.alter(table, |columns| {
            match columns.names.iter_mut().find(|name| **name == old) {
                Some(name) if is_certain => name.clone_from(&new),
                _ => columns.add(&new),
            }
        });
    }

    /// `ALTER TABLE` also renames indexes, and takes over tables that something else made.
    fn alter_unknown_table(&mut self, node: Node, reference: Node) {
        let mut path = reference.path();
        let name = TableName {
            name: path.pop().unwrap_or_default(),
            namespace: path.pop().unwrap_or_else(|| PUBLIC.to_owned()),
        };
        if let Some(new) = node.children().find_map(|action| renamed(action, &name)) {
            self.schema.tables.entry(new).or_insert(Table {
                columns: Columns::unknown(),
                parents: Vec::new(),
            });
        } else if !node.has(Kind::IF_EXISTS) {
            self.table(reference);
        }
    }

    pub(crate) fn drop_tables(&mut self, node: Node) {
        for reference in node.children().filter(is_table_reference) {
            if !node.has(Kind::IF_EXISTS) {
                self.table(reference);
            }
            if let Some(name) = self.find_table(&reference.path()) {
                self.schema.tables.remove(&name);
            }
        }
    }

    pub(crate) fn create_schema(&mut self, node: Node) {
        let name = node.first(Kind::SCHEMA).or(node.first(Kind::ROLE_REF));
        let Some(name) = name.map(Node::name) else {
            return;
        };
        self.schema.own(&name);
        self.search_path.insert(0, name);
        node.children().for_each(|inner| self.statement(inner));
        self.search_path.remove(0);
    }

    pub(crate) fn alter_schema(&mut self, node: Node) {
        let old = node.child(Kind::SCHEMA_REF).map(Node::name);
        let Some((old, new)) = old.zip(node.first(Kind::SCHEMA).map(Node::name)) else {
            return;
        };
        if self.schema.namespaces.contains(&old) {
            self.schema.own(&new);
        }
        let tables = self.schema.tables.keys();
        let moved: Vec<_> = tables.filter(|it| it.namespace == old).cloned().collect();
        for table in moved {
            let renamed = TableName {
                namespace: new.clone(),
                ..table.clone()
            };
            self.schema.rename(&table, renamed);
        }
    }

    pub(crate) fn drop_schemas(&mut self, node: Node) {
        let names = node.names(Kind::SCHEMA_REF);
        self.schema
            .tables
            .retain(|table, _| !names.contains(&table.namespace));
    }

    /// A policy, an index, a trigger, a rule or a `COPY`: its names are those of one table.
    pub(crate) fn statement_on_table(&mut self, node: Node) {
        if node.kind() == Kind::COPY && !node.has(Kind::COPY_TABLE) {
            return self.expression(node, &Scope::default());
        }
        let Some(reference) = node.descendants().find(is_table_reference) else {
            return;
        };
        let table = self.table(reference);
        let mut relations = vec![table.clone()];
        if matches!(node.kind(), Kind::CREATE_TRIGGER | Kind::CREATE_RULE) {
            relations.extend(["old", "new"].map(|row| Relation::new(row, table.columns.clone())));
        }
        let scope = Scope::of(relations);
        for part in node.children() {
            match part.kind() {
                // The arguments of a trigger's function are plain words.
                Kind::CALL_EXPR => {}
                Kind::TRIGGER_EVENT_LIST | Kind::COPY_TABLE => self.require_columns(part, &table),
                _ => self.expression(part, &scope),
            }
        }
    }

    /// A statement that only names tables and their columns, such as `GRANT`.
    pub(crate) fn mentions(&mut self, node: Node) {
        for reference in node.descendants().filter(is_table_reference) {
            let table = self.table(reference);
            self.require_columns(node, &table);
        }
        for reference in node.all(Kind::QUALIFIED_COLUMN_NAME_REF) {
            if let Some((column, table)) = reference.path().split_last() {
                let table = self.table_at(reference, table);
                self.require_column(reference, column, &[&table]);
            }
        }
    }
}

/// The table's name after `RENAME TO` or `SET SCHEMA`.
fn renamed(action: Node, table: &TableName) -> Option<TableName> {
    let mut new = table.clone();
    match action.kind() {
        Kind::TABLE_RENAME_TO | Kind::VIEW_RENAME_TO => new.name = new_name(action).pop()?,
        Kind::SET_SCHEMA => new.namespace = action.child(Kind::SCHEMA_REF)?.name(),
        _ => return None,
    }
    Some(new)
}
