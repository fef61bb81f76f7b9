//! The names that a part of a query can see.

/// PostgreSQL gives these to every table.
const SYSTEM_COLUMNS: [&str; 6] = ["ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"];

/// The columns of a table or of a query's result.
#[derive(Clone, Default)]
pub(crate) struct Columns {
    pub names: Vec<String>,
    /// There may be others, of any name.
    pub is_open: bool,
}

impl Columns {
    pub fn of(names: Vec<String>) -> Self {
        Self {
            names,
            is_open: false,
        }
    }

    pub fn unknown() -> Self {
        Self {
            names: Vec::new(),
            is_open: true,
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }

    pub fn may_have(&self, name: &str) -> bool {
        self.is_open || self.has(name) || SYSTEM_COLUMNS.contains(&name)
    }

    pub fn add(&mut self, name: &str) {
        if !self.has(name) {
            self.names.push(name.to_owned());
        }
    }

    pub fn append(&mut self, other: &Columns) {
        self.names.extend_from_slice(&other.names);
        self.is_open |= other.is_open;
    }

    /// With new names for the first columns, as in `AS t(a, b)`.
    pub fn renamed(mut self, names: Vec<String>) -> Self {
        self.names
            .splice(..names.len().min(self.names.len()), names);
        self
    }
}

/// Something in a `FROM` clause, under the name that the query calls it.
#[derive(Clone)]
pub(crate) struct Relation {
    pub name: String,
    pub columns: Columns,
}

impl Relation {
    pub fn new(name: impl Into<String>, columns: Columns) -> Self {
        Self {
            name: name.into(),
            columns,
        }
    }
}

/// One level of a query, inside those around it.
#[derive(Default)]
pub(crate) struct Scope<'a> {
    pub relations: Vec<Relation>,
    /// The queries of a `WITH` clause.
    pub ctes: Vec<Relation>,
    outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    pub fn of(relations: Vec<Relation>) -> Self {
        Self {
            relations,
            ..Self::default()
        }
    }

    pub fn inner(&'a self, relations: Vec<Relation>) -> Scope<'a> {
        Self {
            outer: Some(self),
            ..Self::of(relations)
        }
    }

    fn levels(&self) -> impl Iterator<Item = &Scope<'_>> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }

    /// Innermost first.
    pub fn visible(&self) -> impl Iterator<Item = &Relation> {
        self.levels().flat_map(|scope| &scope.relations)
    }

    pub fn relation(&self, name: &str) -> Option<&Relation> {
        self.visible().find(|relation| relation.name == name)
    }

    pub fn cte(&self, name: &str) -> Option<&Relation> {
        let mut ctes = self.levels().flat_map(|scope| &scope.ctes);
        ctes.find(|cte| cte.name == name)
    }
}
