//! Finds the tables and columns in PostgreSQL statements that a project's migrations don't make. No I/O.
//!
//! A name is reported only when it is certain to be missing. What the migrations can't tell, such as the columns of
//! another program's schema, is taken on trust.

mod definitions;
mod expressions;
mod migrations;
mod modifications;
mod queries;
mod routines;
mod schema;
mod scope;
mod session;
mod tree;

pub use self::{
    migrations::{forward_part, migration_order},
    schema::Schema,
    session::{Finding, FindingKind},
};
