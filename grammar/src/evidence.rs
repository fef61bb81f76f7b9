//! The `tests` and `lint` functions, which run a project's own checks and compare them with a baseline.

use crate::Type;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    Pass,
    Red,
    Fixed,
    Failing,
    Amended,
    Baseline,
    Mentioned,
    LintPass,
    LintFixed,
    LintFindings,
}

impl Evidence {
    /// Whether it is one of `tests`, and not of `lint`.
    pub fn is_of_tests(self) -> bool {
        !matches!(self, Self::LintPass | Self::LintFixed | Self::LintFindings)
    }

    /// Whether its parameter is a list of names, which may be left out.
    pub(crate) fn takes_names(self) -> bool {
        matches!(self, Self::Pass | Self::Fixed)
    }

    pub(crate) fn result(self) -> Type {
        let record = |fields: &[(&str, Type)]| {
            Type::Record(
                fields
                    .iter()
                    .map(|(name, ty)| ((*name).into(), ty.clone()))
                    .collect(),
            )
        };
        match self {
            Self::Pass | Self::Red | Self::Fixed | Self::LintPass | Self::LintFixed => Type::Bool,
            Self::Failing => record(&[("name", Type::String), ("output", Type::String)]).list(),
            Self::Amended => record(&[("file", Type::String), ("needed", Type::Bool)]).list(),
            Self::Mentioned | Self::LintFindings => Type::String.list(),
            Self::Baseline => record(&[
                ("command", Type::String),
                ("named", Type::Bool),
                ("usable", Type::Bool),
                ("passed", Type::Int),
                ("failed", Type::String.list()),
            ]),
        }
    }
}
