//! The columns that expressions read, and the names of the columns that they give.

use crate::{
    FindingKind,
    queries::is_query,
    scope::{Columns, Scope},
    session::Session,
    tree::{Kind, Node},
};

/// Words that stand where a column could.
const KEYWORD_VALUES: [&str; 16] = [
    "current_catalog",
    "current_date",
    "current_role",
    "current_schema",
    "current_time",
    "current_timestamp",
    "current_user",
    "localtime",
    "localtimestamp",
    "nfc",
    "nfd",
    "nfkc",
    "nfkd",
    "session_user",
    "system_user",
    "user",
];

impl Session<'_> {
    /// Checks every column and subquery inside a node.
    pub(crate) fn expression(&mut self, node: Node, scope: &Scope) {
        // A long chain of `OR` is a deep tree, so this does not recurse.
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            match node.kind() {
                kind if is_query(kind) => _ = self.query(node, scope),
                Kind::NAME_REF => self.column(node, scope),
                Kind::FIELD_EXPR => match dotted_names(node) {
                    Some(names) => self.qualified_column(node, &names, scope),
                    None => pending.extend(node.children().next()),
                },
                // The parameters of sqlc and its like: `sqlc.arg(name)` and `@name`.
                Kind::CALL_EXPR if node.text().starts_with("sqlc.") => {}
                Kind::PREFIX_EXPR if node.text().starts_with('@') => {}
                Kind::CALL_EXPR => {
                    let is_callee =
                        |it: &Node| matches!(it.kind(), Kind::NAME_REF | Kind::FIELD_EXPR);
                    pending.extend(node.children().skip_while(is_callee));
                }
                _ => pending.extend(node.children()),
            }
        }
    }

    fn column(&mut self, node: Node, scope: &Scope) {
        let name = node.name();
        let is_keyword = !node.text().starts_with('"') && KEYWORD_VALUES.contains(&name.as_str());
        // A table's name alone is its whole row.
        if !is_keyword && scope.relation(&name).is_none() {
            self.require_column(node, &name, &scope.visible().collect::<Vec<_>>());
        }
    }

    fn qualified_column(&mut self, node: Node, names: &[String], scope: &Scope) {
        let [qualifiers @ .., owner, column] = names else {
            return;
        };
        if let Some(relation) = scope.relation(owner) {
            // `row.f` is another way to write `f(row)`.
            if !node.has(Kind::STAR) && !self.schema.functions.contains_key(column) {
                self.require_column(node, column, &[relation]);
            }
            return;
        }
        // A function's parameter may be a row, with fields of its own.
        let first = qualifiers.first().unwrap_or(owner);
        if !scope
            .visible()
            .any(|it| it.name.is_empty() && it.columns.has(first))
        {
            let message = format!("`{owner}` is not among the tables that this statement reads");
            self.report(node, FindingKind::Table, message);
        }
    }

    /// The columns of a `SELECT` or `RETURNING` list. `star` is what `*` stands for.
    pub(crate) fn targets(&mut self, clause: Node, star: &Columns, scope: &Scope) -> Columns {
        let mut columns = Columns::default();
        for target in clause
            .child(Kind::TARGET_LIST)
            .into_iter()
            .flat_map(Node::children)
        {
            let Some(value) = target.children().next() else {
                columns.append(star);
                continue;
            };
            self.expression(value, scope);
            if value.kind() == Kind::FIELD_EXPR && value.has(Kind::STAR) {
                let names = dotted_names(value).unwrap_or_default();
                let owner = names
                    .iter()
                    .nth_back(1)
                    .and_then(|name| scope.relation(name));
                columns.append(owner.map_or(&Columns::unknown(), |owner| &owner.columns));
            } else {
                columns.names.push(column_name(target));
            }
        }
        columns
    }
}

/// The parts of `a.b.c` or `a.*`. None if it starts with anything but a name.
pub(crate) fn dotted_names(node: Node) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let mut rest = node;
    while rest.kind() == Kind::FIELD_EXPR {
        names.push(
            rest.children()
                .nth(1)
                .map_or_else(|| "*".to_owned(), Node::name),
        );
        rest = rest.children().next()?;
    }
    names.push(rest.name());
    names.reverse();
    (rest.kind() == Kind::NAME_REF).then_some(names)
}

/// The name that PostgreSQL gives to a value's column.
pub(crate) fn column_name(mut node: Node) -> String {
    // A cast or a `CASE` names the column if nothing inside it does. The outermost wins.
    let mut fallback = None;
    loop {
        let first = node.children().next();
        let inner = match node.kind() {
            Kind::NAME_REF | Kind::COLUMN_NAME => return node.name(),
            Kind::TARGET => node.child(Kind::AS_NAME).or(first),
            Kind::FIELD_EXPR => node.children().last(),
            Kind::AS_NAME | Kind::PAREN_EXPR | Kind::INDEX_EXPR | Kind::COLLATE => first,
            Kind::CAST_EXPR => {
                let ty = node.child(Kind::PATH_TYPE).and_then(|ty| ty.path().pop());
                fallback = fallback.or(ty);
                first
            }
            Kind::CASE_EXPR => {
                fallback.get_or_insert_with(|| "case".to_owned());
                node.child(Kind::ELSE_CLAUSE)
                    .and_then(|it| it.children().next())
            }
            Kind::BIN_EXPR if node.has(Kind::AT_TIME_ZONE) => return "timezone".to_owned(),
            Kind::ARRAY_EXPR => return "array".to_owned(),
            Kind::CALL_EXPR => match first.map(Node::kind) {
                Some(Kind::NAME_REF | Kind::FIELD_EXPR) => first,
                Some(Kind::TRIM_FN) => return "btrim".to_owned(),
                // A function with a syntax of its own, such as `extract`, is named by its keyword.
                _ => {
                    return node
                        .descendants()
                        .nth(2)
                        .map(Node::name)
                        .unwrap_or_default();
                }
            },
            kind if is_query(kind) => node.first(Kind::TARGET),
            _ => None,
        };
        match inner {
            Some(inner) => node = inner,
            None => return fallback.unwrap_or_else(|| "?column?".to_owned()),
        }
    }
}
