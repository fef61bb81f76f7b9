//! `SELECT` and its relatives: what each reads, and the columns that it gives.

use crate::{
    expressions::column_name,
    scope::{Columns, Relation, Scope},
    session::Session,
    tree::{Kind, Node},
};

pub(crate) fn is_query(kind: Kind) -> bool {
    use Kind::*;
    matches!(
        kind,
        SELECT
            | SELECT_INTO
            | PAREN_SELECT
            | COMPOUND_SELECT
            | VALUES
            | TABLE
            | INSERT
            | UPDATE
            | DELETE
            | MERGE
    )
}

/// What a `FROM` clause, or a part of one, brings into view.
#[derive(Default)]
pub(crate) struct Sources {
    pub relations: Vec<Relation>,
    /// What `*` stands for.
    pub star: Columns,
}

impl Sources {
    pub fn of(relation: Relation) -> Self {
        Self {
            star: relation.columns.clone(),
            relations: vec![relation],
        }
    }

    fn append(&mut self, other: Sources) {
        self.relations.extend(other.relations);
        self.star.append(&other.star);
    }
}

impl Session<'_> {
    pub(crate) fn query(&mut self, node: Node, outer: &Scope) -> Columns {
        // In `WITH … a UNION b` the parser hangs the clause on `a`, though `b` sees it too.
        let operands = operands(node);
        let with = node.child(Kind::WITH_CLAUSE);
        let with = with.or_else(|| operands.first()?.child(Kind::WITH_CLAUSE));
        let mut scope = outer.inner(Vec::new());
        if let Some(with) = with {
            self.with(with, &mut scope);
        }
        let mut columns = None;
        for operand in operands {
            let given = match columns {
                None => self.query_body(operand, &scope),
                Some(_) => self.query(operand, &scope),
            };
            columns.get_or_insert(given);
        }
        let columns = columns.unwrap_or_else(Columns::unknown);
        if node.kind() == Kind::COMPOUND_SELECT {
            self.sorting(node, &columns, &scope);
        }
        columns
    }

    fn query_body(&mut self, node: Node, scope: &Scope) -> Columns {
        match node.kind() {
            Kind::SELECT | Kind::SELECT_INTO => self.select(node, scope),
            Kind::PAREN_SELECT => match node.children().find(|it| is_query(it.kind())) {
                Some(inner) => self.query(inner, scope),
                None => Columns::unknown(),
            },
            Kind::VALUES => {
                let rows = node.child(Kind::ROW_LIST);
                rows.inspect(|rows| self.expression(*rows, scope));
                let width = node
                    .first(Kind::ROW)
                    .map_or(0, |row| row.children().count());
                Columns::of((1..=width).map(|n| format!("column{n}")).collect())
            }
            Kind::TABLE => match node.first(Kind::RELATION_NAME_REF) {
                Some(name) => self.table_or_cte(name, scope).columns,
                None => Columns::unknown(),
            },
            _ => self.modification(node, scope),
        }
    }

    fn with(&mut self, clause: Node, scope: &mut Scope) {
        let tables = || clause.children().filter(|it| it.kind() == Kind::WITH_TABLE);
        let name_of = |table: Node| {
            table
                .child(Kind::CTE_NAME)
                .map(Node::name)
                .unwrap_or_default()
        };
        if clause.has(Kind::RECURSIVE_KW) {
            let unknown = |table| Relation::new(name_of(table), Columns::unknown());
            scope.ctes.extend(tables().map(unknown));
        }
        for table in tables() {
            let Some(query) = table.children().find(|it| is_query(it.kind())) else {
                continue;
            };
            let mut columns = self.query(query, scope).renamed(column_list(table));
            for added in [Kind::SEARCH_CLAUSE, Kind::CYCLE_CLAUSE] {
                let names = table.child(added).map(|it| it.names(Kind::COLUMN_NAME_REF));
                columns.names.extend(names.unwrap_or_default());
            }
            let name = name_of(table);
            scope.ctes.retain(|cte| cte.name != name);
            scope.ctes.push(Relation::new(name, columns));
        }
    }

    fn select(&mut self, node: Node, outer: &Scope) -> Columns {
        let mut sources = Sources::default();
        if let Some(from) = node.child(Kind::FROM_CLAUSE) {
            self.add_sources(from, &mut sources, outer);
        }
        let scope = outer.inner(sources.relations);
        let Some(list) = node.child(Kind::SELECT_CLAUSE) else {
            return Columns::unknown();
        };
        let columns = self.targets(list, &sources.star, &scope);
        for kind in [Kind::WHERE_CLAUSE, Kind::HAVING_CLAUSE, Kind::WINDOW_CLAUSE] {
            node.child(kind).inspect(|it| self.expression(*it, &scope));
        }
        self.sorting(list, &columns, &scope);
        self.sorting(node, &columns, &scope);
        if let Some(into) = node.child(Kind::INTO_CLAUSE) {
            self.define(into, columns.clone(), Vec::new());
        }
        columns
    }

    /// The clauses that may also name a column of the result.
    fn sorting(&mut self, node: Node, result: &Columns, scope: &Scope) {
        use Kind::*;
        let scope = scope.inner(vec![Relation::new("", result.clone())]);
        for kind in [
            DISTINCT_CLAUSE,
            GROUP_BY_CLAUSE,
            ORDER_BY_CLAUSE,
            LIMIT_CLAUSE,
            OFFSET_CLAUSE,
        ] {
            node.child(kind).inspect(|it| self.expression(*it, &scope));
        }
    }

    /// Adds the items of a `FROM` or `USING` clause.
    pub(crate) fn add_sources(&mut self, clause: Node, sources: &mut Sources, outer: &Scope) {
        for item in clause.children().filter(|it| it.kind() != Kind::ON_CLAUSE) {
            let added = self.source(item, &sources.relations, outer);
            sources.append(added);
        }
    }

    /// `earlier` are the items to its left, which a function or a `LATERAL` subquery can read.
    fn source(&mut self, node: Node, earlier: &[Relation], outer: &Scope) -> Sources {
        let lateral = || outer.inner(earlier.to_vec());
        let Some(first) = node.children().next() else {
            return Sources::of(Relation::new("", Columns::unknown()));
        };
        let sources = match node.kind() {
            Kind::JOIN_EXPR => self.joins(node, earlier, outer),
            Kind::RELATION_FROM_ITEM => Sources::of(self.table_or_cte(first, outer)),
            kind if is_query(kind) => Sources::of(Relation::new("", self.query(node, outer))),
            Kind::PAREN_FROM_ITEM if node.has(Kind::LATERAL_KW) => {
                self.source(first, &[], &lateral())
            }
            Kind::PAREN_FROM_ITEM | Kind::PAREN_EXPR => self.source(first, earlier, outer),
            _ => {
                self.expression(node, &lateral());
                Sources::of(function_result(node, first))
            }
        };
        match node.child(Kind::FROM_ALIAS) {
            Some(alias) => {
                let name = alias.child(Kind::TABLE_ALIAS).map(Node::name);
                let columns = sources.star.renamed(column_list(alias));
                Sources::of(Relation::new(name.unwrap_or_default(), columns))
            }
            None => sources,
        }
    }

    fn joins(&mut self, node: Node, earlier: &[Relation], outer: &Scope) -> Sources {
        let mut joins = Vec::new();
        let mut leftmost = node;
        while let (Kind::JOIN_EXPR, Some(left)) = (leftmost.kind(), leftmost.children().next()) {
            joins.extend(leftmost.child(Kind::JOIN));
            leftmost = left;
        }
        let mut joined = self.source(leftmost, earlier, outer);
        for join in joins.into_iter().rev() {
            let Some(item) = join.children().nth(1) else {
                continue;
            };
            let right = self.source(item, &[earlier, &joined.relations].concat(), outer);
            let mut shared = Vec::new();
            if let Some(using) = join.child(Kind::JOIN_USING_CLAUSE) {
                for side in [&joined, &right] {
                    let relations: Vec<_> = side.relations.iter().collect();
                    for column in using.all(Kind::COLUMN_NAME_REF) {
                        self.require_column(column, &column.name(), &relations);
                    }
                }
                shared = using.names(Kind::COLUMN_NAME_REF);
                let alias = using.first(Kind::TABLE_ALIAS);
                let alias = alias.map(|it| Relation::new(it.name(), Columns::of(shared.clone())));
                joined.relations.extend(alias);
            } else if join.has(Kind::NATURAL_KW) {
                shared = joined.star.names.clone();
                shared.retain(|name| right.star.has(name));
            }
            joined.append(right);
            // The columns that both sides share come first, and once.
            joined.star.names.retain(|name| !shared.contains(name));
            joined.star.names.splice(..0, shared);
            if let Some(on) = join.child(Kind::ON_CLAUSE) {
                self.expression(on, &outer.inner([earlier, &joined.relations].concat()));
            }
        }
        joined
    }

    fn table_or_cte(&mut self, node: Node, scope: &Scope) -> Relation {
        match node.path().as_slice() {
            [name] if let Some(cte) = scope.cte(name) => cte.clone(),
            path => self.table_at(node, path),
        }
    }
}

/// The queries that `UNION`, `INTERSECT` and `EXCEPT` join, in order. Any other query is its own only operand.
fn operands(node: Node) -> Vec<Node> {
    let mut operands = Vec::new();
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        if node.kind() == Kind::COMPOUND_SELECT {
            pending.extend(node.children().filter(|it| is_query(it.kind())));
        } else {
            operands.push(node);
        }
    }
    operands.reverse();
    operands
}

/// The names in `(a, b)` after the name of a view, a `WITH` query or an alias.
pub(crate) fn column_list(node: Node) -> Vec<String> {
    let is_list = |it: &Node| {
        matches!(
            it.kind(),
            Kind::COLUMN_LIST | Kind::COLUMN_DEF_LIST | Kind::TABLE_ARG_LIST
        )
    };
    let list = node.children().find(is_list);
    list.map(|list| list.names(Kind::COLUMN_NAME))
        .unwrap_or_default()
}

/// The rows of a function in `FROM`. Only the commonest functions' columns are known.
fn function_result(item: Node, call: Node) -> Relation {
    let name = column_name(call);
    let alias = item.child(Kind::FROM_ALIAS);
    let alias = alias.and_then(|alias| alias.child(Kind::TABLE_ALIAS));
    let mut columns = match name.replace("jsonb_", "json_").as_str() {
        "generate_series" | "json_object_keys" | "regexp_split_to_table" => {
            Columns::of(vec![alias.map_or_else(|| name.clone(), Node::name)])
        }
        "json_array_elements" | "json_array_elements_text" => Columns::of(vec!["value".into()]),
        "json_each" | "json_each_text" => Columns::of(vec!["key".into(), "value".into()]),
        _ => Columns::unknown(),
    };
    if item.has(Kind::WITH_ORDINALITY) && !columns.is_open {
        columns.add("ordinality");
    }
    Relation::new(name, columns)
}
