//! All that a job knows of its reference rows, and how it finds that out.

use std::collections::BTreeMap;

use minicbor::{Decode, Encode};

use super::inquiry::{Fact, Inquiry};
use super::resolve::resolve;
use crate::query::error::QueryError;
use crate::query::expr::Expr;
use crate::query::feed::Sketching;
use crate::query::rows::compiler::place_in;
use crate::query::table::{Column, Kind};
use crate::query::typing::Typing;

const NEEDS_REFERENCE: &str = "this needs reference rows: --reference FILE, or reference() in the library";
const NOT_ASKED: &str = "the reference was summarized for other rules, and does not say this";

/// By the names of their inquiries. It is stored, so each number keeps its meaning for ever.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub(crate) struct Facts(#[n(0)] BTreeMap<String, Fact>);

impl Facts {
    /// Puts the facts that some expressions ask for into them.
    pub(crate) fn apply(facts: Option<&Self>, exprs: Vec<&mut Expr>, typing: &Typing) -> Result<(), QueryError> {
        resolve(exprs, typing, |inquiry| {
            let facts = facts.ok_or_else(|| inquiry.subject().invalid(NEEDS_REFERENCE))?;
            facts.0.get(&inquiry.name(typing)).cloned().ok_or_else(|| inquiry.subject().invalid(NOT_ASKED))
        })
    }
}

/// Finds out what some expressions ask of a reference. Each way of doing so uses them up.
#[derive(Clone, Copy)]
pub(crate) struct Survey<'a> {
    pub(crate) sketching: &'a Sketching,
    pub(crate) typing: &'a Typing,
}

impl Survey<'_> {
    /// The columns that the reference must have. The expressions are left with made-up facts.
    pub(crate) fn columns(self, exprs: Vec<&mut Expr>) -> Result<Vec<(String, Kind)>, QueryError> {
        let mut columns = Vec::new();
        resolve(exprs, self.typing, |inquiry| {
            for column in inquiry.columns(self.sketching, self.typing)? {
                place_in(&mut columns, column);
            }
            Ok(inquiry.placeholder())
        })?;
        Ok(columns)
    }

    /// `table` has the cells of those `columns`.
    pub(crate) fn facts(
        self,
        exprs: Vec<&mut Expr>,
        columns: &[(String, Kind)],
        table: &[Column],
    ) -> Result<Facts, QueryError> {
        let mut facts = BTreeMap::new();
        resolve(exprs, self.typing, |inquiry: &Inquiry| {
            let name = inquiry.name(self.typing);
            if !facts.contains_key(&name) {
                let place_of = |wanted: &(String, Kind)| columns.iter().position(|known| known == wanted);
                let cells = |wanted: &[(String, Kind)]| {
                    wanted.iter().filter_map(place_of).map(|it| table[it].clone()).collect()
                };
                facts.insert(name.clone(), inquiry.answer(self.sketching, self.typing, &cells)?);
            }
            Ok(facts[&name].clone())
        })?;
        Ok(Facts(facts))
    }
}
