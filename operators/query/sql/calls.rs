//! Calls of functions.

use sqlparser::ast::{self, Expr as Sql, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::reader::Reader;
use crate::query::error::{Place, QueryError};
use crate::query::expr::{Expr, Op};
use crate::query::functions::definition::{Aggregate, Definition};
use crate::query::functions::table;

impl Reader {
    pub(super) fn call(&self, call: &ast::Function) -> Result<Expr, QueryError> {
        let name = call.name.to_string().to_lowercase();
        let place = self.place(ast::Spanned::span(&call.name).start);
        let is_plain = call.over.is_none() && call.within_group.is_empty();
        let list = match &call.args {
            FunctionArguments::List(list) if list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct) => {
                let problem = "DISTINCT is not supported; approx_count_distinct(x) counts distinct values".to_owned();
                return Err(QueryError::Invalid { problem, place });
            }
            FunctionArguments::List(list) if is_plain && list.clauses.is_empty() => list,
            // The parser takes a few column names, such as `user`, for functions.
            FunctionArguments::None => return Ok(Expr::at(place, Op::Column(call.name.to_string()), [])),
            _ => return Err(self.unsupported(call, place)),
        };
        let (_, definition) = find(&name, &place)?;
        let takes_star = matches!(definition, Definition::Aggregate(Aggregate { takes_star: true, .. }));
        let mut args = Vec::new();
        for arg in &list.args {
            let is_length = args.is_empty() && matches!(name.as_str(), "last" | "ago");
            args.push(match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(sql)) if is_length => self.length(sql)?,
                FunctionArg::Unnamed(FunctionArgExpr::Expr(sql)) => self.convert(sql)?,
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if takes_star => Expr::truth(true),
                other => return Err(self.unsupported(other, place)),
            });
        }
        if name == "count" && args.is_empty() {
            args.push(Expr::truth(true));
        }
        let filter = call.filter.as_deref().map(|sql| self.convert(sql)).transpose()?;
        apply(&name, args, filter, place)
    }

    /// The call that an operator or a keyword stands for.
    pub(super) fn call_with<'a>(
        &self,
        name: &str,
        args: impl IntoIterator<Item = &'a Sql>,
    ) -> Result<Expr, QueryError> {
        let args = args.into_iter().map(|sql| self.convert(sql)).collect::<Result<_, _>>()?;
        self.scalar(name, args)
    }

    pub(super) fn scalar(&self, name: &str, args: Vec<Expr>) -> Result<Expr, QueryError> {
        let place = args.first().map(|arg| arg.0.place.clone()).unwrap_or_default();
        apply(name, args, None, place)
    }
}

fn find(name: &str, place: &Place) -> Result<(&'static str, Definition), QueryError> {
    let unknown =
        || QueryError::UnknownFunction { name: name.to_owned(), nearest: table::nearest(name), place: place.clone() };
    table::find(name).ok_or_else(unknown)
}

pub(in crate::query) fn apply(
    name: &str,
    mut args: Vec<Expr>,
    filter: Option<Expr>,
    place: Place,
) -> Result<Expr, QueryError> {
    let (own_name, definition) = find(name, &place)?;
    let invalid = |problem: String| QueryError::Invalid { problem, place: place.clone() };
    match definition {
        Definition::Scalar(_) if filter.is_some() => {
            Err(invalid(format!("{name} is not an aggregate, so it takes no FILTER")))
        }
        Definition::Scalar(scalar) => scalar
            .apply(&args)
            .unwrap_or_else(|| Err(invalid(format!("{name} does not take {} arguments", args.len())))),
        Definition::Aggregate(_) => {
            let Some(aggregate) = table::find_aggregate(own_name, args.len()) else {
                let arities: Vec<_> = table::aggregate_forms(own_name).map(|form| form.arity()).collect();
                let plural = if arities == ["1"] { "" } else { "s" };
                return Err(invalid(format!("{name} takes {} argument{plural}", arities.join(" or "))));
            };
            args.push(filter.unwrap_or(Expr::truth(true)));
            Ok(Expr::at(place, Op::Aggregate { name: own_name, gives: aggregate.gives.into() }, args))
        }
    }
}
