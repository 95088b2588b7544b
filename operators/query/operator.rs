//! How SQL writes its operators. The names in snapshots are written so too, so this is part of the stored format.

use crate::geometry::Relation;

/// How tightly an operator holds its operands, from the loosest. It decides where parentheses are needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Binding {
    Or,
    And,
    Not,
    Test,
    Sum,
    Product,
    Atom,
}

pub(super) fn operator_of(relation: Relation) -> &'static str {
    match relation {
        Relation::Above => ">",
        Relation::AtLeast => ">=",
        Relation::Equal => "=",
    }
}

/// The operator that holds just where a relation fails.
pub(super) fn opposite_of(relation: Relation) -> &'static str {
    match relation {
        Relation::Above => "<=",
        Relation::AtLeast => "<",
        Relation::Equal => "<>",
    }
}
