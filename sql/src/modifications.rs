//! `INSERT`, `UPDATE`, `DELETE` and `MERGE`.

use crate::{
    queries::{Sources, is_query},
    scope::{Columns, Relation, Scope},
    session::Session,
    tree::{Kind, Node},
};

impl Session<'_> {
    /// Gives the columns of its `RETURNING` clause.
    pub(crate) fn modification(&mut self, node: Node, outer: &Scope) -> Columns {
        use Kind::*;
        let is_name = |it: &Node| {
            matches!(
                it.kind(),
                RELATION_NAME_REF | RELATION_NAME | TABLE_RELATION_NAME
            )
        };
        let Some(name) = node.children().find(is_name) else {
            return Columns::unknown();
        };
        let mut table = self.table(name);
        let alias = node
            .child(REQUIRED_AS_ALIAS)
            .or(node.child(OPTIONAL_AS_ALIAS));
        if let Some(alias) = alias.and_then(|alias| alias.child(TABLE_ALIAS)) {
            table.name = alias.name();
        }
        let mut sources = Sources::of(table.clone());
        let is_source =
            |it: &Node| matches!(it.kind(), FROM_CLAUSE | USING_CLAUSE | USING_ON_CLAUSE);
        if let Some(clause) = node.children().find(is_source) {
            self.add_sources(clause, &mut sources, outer);
        }
        let scope = outer.inner(sources.relations);
        let row = |name: &str| Relation::new(name, table.columns.clone());
        let mut returned = Columns::default();
        for part in node.children() {
            match part.kind() {
                WITH_CLAUSE | FROM_CLAUSE | USING_CLAUSE => {}
                kind if is_query(kind) => _ = self.query(part, outer),
                USING_ON_CLAUSE => {
                    _ = part
                        .child(ON_CLAUSE)
                        .inspect(|on| self.expression(*on, &scope))
                }
                ON_CONFLICT_CLAUSE => {
                    self.assignments(part, &table, &scope.inner(vec![row("excluded")]))
                }
                RETURNING_CLAUSE => {
                    let mut names = vec!["old".to_owned(), "new".to_owned()];
                    names.retain(|name| scope.relation(name).is_none());
                    let rows = names.iter().map(|name| row(name)).collect();
                    returned = self.targets(part, &sources.star, &scope.inner(rows));
                }
                _ => self.assignments(part, &table, &scope),
            }
        }
        returned
    }

    /// A clause that may set columns of the table, from expressions.
    fn assignments(&mut self, clause: Node, table: &Relation, scope: &Scope) {
        for target in clause.all(Kind::COLUMN_TARGET) {
            self.require_columns(target, table);
        }
        self.expression(clause, scope);
    }
}
