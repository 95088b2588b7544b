//! Rewrites trees with the facts that they ask for.

use std::collections::HashMap;

use super::inquiry::{Fact, Inquiry, Items};
use crate::geometry::{Contrast, Grid};
use crate::query::error::{QueryError, with_stack};
use crate::query::expr::{Expr, Op};
use crate::query::functions::contrast;
use crate::query::functions::definition::Form;
use crate::query::functions::table::find_aggregate;
use crate::query::kernel::Type;
use crate::query::rows::compiler::RowCompiler;
use crate::query::rows::slot::Coding;
use crate::query::scalars::numbers::BUCKET;
use crate::query::typing::Typing;

type Resolved = Result<Expr, QueryError>;

/// Afterwards none of the expressions reads the reference. `ask` hears an inner inquiry before the one around it.
pub(super) fn resolve(
    exprs: Vec<&mut Expr>,
    typing: &Typing,
    mut ask: impl FnMut(&Inquiry) -> Result<Fact, QueryError> + Send,
) -> Result<(), QueryError> {
    let depths = exprs.iter().filter(|expr| expr.0.reads_reference).map(|expr| expr.depth());
    let Some(depth) = depths.max() else { return Ok(()) };
    with_stack(depth, || {
        let mut resolver = Resolver { typing, ask: &mut ask, resolved: HashMap::new() };
        for expr in exprs {
            *expr = resolver.expression(expr)?;
        }
        Ok(())
    })
}

struct Resolver<'a> {
    typing: &'a Typing,
    ask: &'a mut dyn FnMut(&Inquiry) -> Result<Fact, QueryError>,
    /// By address, each with the original, which keeps that address in use.
    resolved: HashMap<usize, [Expr; 2]>,
}

impl Resolver<'_> {
    fn expression(&mut self, expr: &Expr) -> Resolved {
        if !expr.0.reads_reference {
            return Ok(expr.clone());
        }
        if let Some([_, known]) = self.resolved.get(&expr.address()) {
            return Ok(known.clone());
        }
        let resolved = match (&expr.0.op, contrast_of(expr)) {
            (Op::Reference, _) => self.value(expr),
            (&Op::Ntile(tiles), _) => self.tile(expr, tiles),
            (Op::Aggregate { name: "mahalanobis", .. }, _) => self.fit(expr),
            (_, Some(contrast)) => self.contrast(expr, contrast),
            _ => self.operands(expr),
        }?;
        self.resolved.insert(expr.address(), [expr.clone(), resolved.clone()]);
        Ok(resolved)
    }

    fn operands(&mut self, expr: &Expr) -> Resolved {
        let mut args = Vec::new();
        for arg in &expr.0.args {
            args.push(self.expression(arg)?);
        }
        Ok(in_place_of(expr, expr.0.op.clone(), args))
    }

    fn value(&mut self, expr: &Expr) -> Resolved {
        let inner = self.expression(&expr.0.args[0])?;
        let (_, own) = RowCompiler::run(self.typing, |rows| Ok(rows.types.infer(&inner)))?;
        let own = own.filter(|own| own.is_double()).unwrap_or(Type::Number);
        let Fact::Value(value) = (self.ask)(&Inquiry::Value(inner))? else { return Err(damaged(expr)) };
        Ok(in_place_of(expr, Op::Known(value.unwrap_or(f64::NAN), own), Vec::new()))
    }

    fn tile(&mut self, expr: &Expr, tiles: usize) -> Resolved {
        let value = self.expression(&expr.0.args[0])?;
        let coding = Coding::Point(Grid::Exact);
        let items = Items { value: value.clone(), read_as: Type::Number, coding, filter: Expr::truth(true) };
        let Fact::Edges(edges) = (self.ask)(&Inquiry::Edges(items, tiles))? else { return Err(damaged(expr)) };
        let args = [value].into_iter().chain(edges.into_iter().map(Expr::from)).collect();
        Ok(in_place_of(expr, Op::OnRows(&BUCKET), args))
    }

    /// The largest eigenvalue of the same columns keeps all the sums that their covariance needs.
    fn fit(&mut self, call: &Expr) -> Resolved {
        let args = self.operands(call)?.0.args.clone();
        let columns = in_place_of(call, Op::Aggregate { name: "max_eigenvalue", gives: Type::Number }, args);
        let Fact::Moments(fitted) = (self.ask)(&Inquiry::Moments(columns.clone()))? else { return Err(damaged(call)) };
        Ok(in_place_of(call, Op::Fitted(fitted.into()), vec![columns]))
    }

    /// Its last argument is its filter.
    fn contrast(&mut self, call: &Expr, contrast: Contrast) -> Resolved {
        let is_spread = |place: usize| place < 2 && call.0.args[place].0.op == Op::Reference;
        let mut args = Vec::new();
        for (place, arg) in call.0.args.iter().enumerate() {
            args.push(self.expression(if is_spread(place) { &arg.0.args[0] } else { arg })?);
        }
        let (_, (read_as, coding)) =
            RowCompiler::run(self.typing, |rows| Ok(contrast::reading(contrast, rows, &args[..2])))?;
        for place in (0..2).filter(|&place| is_spread(place)) {
            let value = args[place].clone();
            let items = Items { value: value.clone(), read_as, coding, filter: args[2].clone() };
            let Fact::Spread(counts) = (self.ask)(&Inquiry::Spread(items))? else { return Err(damaged(call)) };
            args[place] = Expr::new(Op::Spread(counts.into()), [value]);
        }
        Ok(in_place_of(call, call.0.op.clone(), args))
    }
}

fn contrast_of(expr: &Expr) -> Option<Contrast> {
    let call = expr.as_aggregate()?;
    if let Form::Contrast(contrast) = find_aggregate(call.name, call.args.len())?.form { Some(contrast) } else { None }
}

fn in_place_of(original: &Expr, op: Op, args: Vec<Expr>) -> Expr {
    Expr::at(original.0.place.clone(), op, args)
}

fn damaged(asked: &Expr) -> QueryError {
    asked.invalid("the summary of the reference is damaged")
}
