//! Compiles what is inside aggregates, and works out how each column has to be read.

use std::collections::HashMap;

use super::error::QueryError;
use super::expr::{Expr, Op};
use super::feed::{Coding, Slot};
use super::program::{Program, Register, Step};
use super::table::Kind;
use crate::geometry::{Node, Relation, Unary};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Number,
    Condition,
    Text,
}

#[derive(Default)]
pub(crate) struct RowCompiler {
    pub(crate) columns: Vec<(String, Kind)>,
    pub(crate) program: Program,
    /// Columns that some other part of the job reads as numbers, which settles what `count(x)` and `x = y` mean.
    pub(crate) numeric: Vec<String>,
    known_steps: HashMap<String, Register>,
    compiled: HashMap<(usize, Type), Register>,
    inferred: HashMap<usize, Option<Type>>,
}

impl RowCompiler {
    pub(crate) fn step(&mut self, step: Step) -> Register {
        *self.known_steps.entry(format!("{step:?}")).or_insert_with(|| {
            self.program.steps.push(step);
            self.program.steps.len() - 1
        })
    }

    pub(crate) fn node(&mut self, node: Node) -> Register {
        self.step(Step::Number(node))
    }

    fn column(&mut self, name: &str, kind: Kind) -> usize {
        self.columns.iter().position(|(known, read_as)| known == name && *read_as == kind).unwrap_or_else(|| {
            self.columns.push((name.to_owned(), kind));
            self.columns.len() - 1
        })
    }

    /// `None` for a bare column or NULL, which take the type that their context asks for.
    pub(crate) fn infer(&mut self, expr: &Expr) -> Option<Type> {
        if let Some(&known) = self.inferred.get(&expr.address()) {
            return known;
        }
        let inferred = match &expr.0.op {
            Op::Column(_) => None,
            Op::Number(number) if number.is_nan() => None,
            Op::Text(_) | Op::Lower => Some(Type::Text),
            Op::Truth(_)
            | Op::Compare(_)
            | Op::And
            | Op::Not
            | Op::IsNull
            | Op::Like
            | Op::ListContains
            | Op::HasWord => Some(Type::Condition),
            Op::If => self.common(&expr.0.args[1..]),
            _ => Some(Type::Number),
        };
        self.inferred.insert(expr.address(), inferred);
        inferred
    }

    /// The type that several expressions share. A condition counts as a number when it meets one.
    pub(crate) fn common(&mut self, exprs: &[Expr]) -> Option<Type> {
        let types: Vec<_> = exprs.iter().filter_map(|expr| self.infer(expr)).collect();
        [Type::Text, Type::Number, Type::Condition].into_iter().find(|wanted| types.contains(wanted))
    }

    /// As [`Self::common`], with bare columns as text unless the job reads one of them as a number.
    pub(crate) fn natural(&mut self, exprs: &[Expr]) -> Type {
        let is_numeric = |expr: &Expr| matches!(&expr.0.op, Op::Column(name) if self.numeric.contains(name));
        let guess = if exprs.iter().any(is_numeric) { Type::Number } else { Type::Text };
        self.common(exprs).unwrap_or(guess)
    }

    /// Whether `expr`, read as `read_as`, is NULL.
    pub(crate) fn is_null(&mut self, expr: &Expr, read_as: Type) -> Result<Register, QueryError> {
        let value = self.compile(expr, read_as)?;
        Ok(if read_as == Type::Text { self.step(Step::TextIsNull(value)) } else { self.node(Node::IsNull(value)) })
    }

    /// A register that is 1 in the rows that pass `filter` and have no NULL argument, and 0 in the others.
    pub(crate) fn gate(&mut self, args: &[(&Expr, Type)], filter: Option<&Expr>) -> Result<Register, QueryError> {
        let (mut tests, mut numbers) = (Vec::new(), Vec::new());
        for &(arg, read_as) in args.iter().filter(|(arg, _)| arg.0.op != Op::Truth(true)) {
            if read_as == Type::Text {
                let is_null = self.is_null(arg, read_as)?;
                tests.push(self.node(Node::Not(is_null)));
            } else {
                numbers.push(self.compile(arg, read_as)?);
            }
        }
        numbers.sort_unstable();
        tests.extend(numbers.chunks(2).map(|pair| self.step(Step::BothKnown(pair[0], pair[pair.len() - 1]))));
        if let Some(filter) = filter.filter(|filter| filter.0.op != Op::Truth(true)) {
            let condition = self.compile(filter, Type::Condition)?;
            tests.push(self.step(Step::Mask(condition, condition)));
        }
        Ok(tests
            .into_iter()
            .reduce(|a, b| self.step(Step::Mask(a, b)))
            .unwrap_or_else(|| self.node(Node::Constant(1.0))))
    }

    /// How an aggregate over cells, or a synopsis, reads each of its arguments.
    pub(super) fn slots(&mut self, name: &str, args: &[Expr], filter: Option<&Expr>) -> Result<Vec<Slot>, QueryError> {
        let (shared, coding) = match name {
            "approx_count" | "approx_count_union" => (Some(Type::Condition), Coding::Amount),
            "approx_sum" => (Some(Type::Number), Coding::Amount),
            "approx_sum_once" => (None, Coding::Hash),
            "mutual_info" => (None, Coding::Category),
            "entropy" | "kl" => (self.common(args), Coding::Category),
            _ => (self.common(args), Coding::Hash),
        };
        let mut typed: Vec<_> =
            args.iter().map(|arg| (arg, shared.or(self.infer(arg)).unwrap_or(Type::Text))).collect();
        if name == "approx_sum_once" {
            typed[1].1 = Type::Number;
        }
        let gate = self.gate(&typed, filter)?;
        let slot = |(arg, read_as)| {
            Ok(Slot { register: self.compile(arg, read_as)?, is_text: read_as == Type::Text, gate, coding })
        };
        typed.into_iter().map(slot).collect()
    }

    pub(crate) fn compile(&mut self, expr: &Expr, wanted: Type) -> Result<Register, QueryError> {
        if let Some(&register) = self.compiled.get(&(expr.address(), wanted)) {
            return Ok(register);
        }
        let step = match (self.infer(expr), wanted) {
            (Some(Type::Text), Type::Number | Type::Condition) => {
                return Err(expr.invalid("this is text, where a number or a condition is needed"));
            }
            (Some(Type::Number | Type::Condition), Type::Text) => {
                return Err(expr.invalid("this is a number or a condition, where text is needed"));
            }
            (Some(Type::Number), Type::Condition) => {
                return Err(expr.invalid("this is a number, where a condition is needed: compare it, as in x > 0"));
            }
            (found, _) => {
                self.translate(expr, if found == Some(Type::Condition) { Type::Condition } else { wanted })?
            }
        };
        let register = self.step(step);
        self.compiled.insert((expr.address(), wanted), register);
        Ok(register)
    }

    fn translate(&mut self, expr: &Expr, wanted: Type) -> Result<Step, QueryError> {
        let args = &expr.0.args;
        let mut arg = |index: usize, wanted: Type| self.compile(&args[index], wanted);
        let (number, condition, text) = (Type::Number, Type::Condition, Type::Text);
        Ok(Step::Number(match &expr.0.op {
            Op::Column(name) if wanted == condition => {
                let column = self.column(name, Kind::Flag);
                let (flag, zero) = (self.step(Step::Input(column)), self.node(Node::Constant(0.0)));
                Node::Not(self.node(compare(Relation::Equal, flag, zero)))
            }
            Op::Column(name) => {
                return Ok(Step::Input(self.column(name, if wanted == text { Kind::Text } else { Kind::Number })));
            }
            Op::Number(_) if wanted == text => {
                let empty = self.step(Step::Text(String::new()));
                return Ok(Step::Lower(empty));
            }
            Op::Number(value) => Node::Constant(*value),
            Op::Truth(value) => Node::Constant(f64::from(*value)),
            Op::Text(value) => return Ok(Step::Text(value.clone())),
            Op::Add => Node::Add(arg(0, number)?, arg(1, number)?),
            Op::Sub => Node::Sub(arg(0, number)?, arg(1, number)?),
            Op::Mul => Node::Mul(arg(0, number)?, arg(1, number)?),
            Op::Div => Node::Div(arg(0, number)?, arg(1, number)?),
            Op::Pow if args[1].0.op == Op::Number(2.0) => Node::Unary(Unary::Power(2.0), arg(0, number)?),
            Op::Pow => Node::Pow(arg(0, number)?, arg(1, number)?),
            Op::Unary(function) => Node::Unary(*function, arg(0, number)?),
            Op::Greatest => Node::Greatest { a: arg(0, number)?, b: arg(1, number)?, gap: 0 },
            Op::And => Node::And(arg(0, condition)?, arg(1, condition)?),
            Op::Not => Node::Not(arg(0, condition)?),
            Op::Log(base) => return Ok(Step::Log(*base, arg(0, number)?)),
            Op::Floor => return Ok(Step::Floor(arg(0, number)?)),
            Op::Lower => {
                return Ok(if let Op::Text(value) = &args[0].0.op {
                    Step::Text(value.to_lowercase())
                } else {
                    Step::Lower(arg(0, text)?)
                });
            }
            Op::Like => return Ok(Step::Like(arg(0, text)?, arg(1, text)?)),
            Op::HasWord => {
                let Op::Text(word) = &args[1].0.op else {
                    return Err(args[1].invalid("has_word takes a word in single quotes"));
                };
                return Ok(Step::HasWord(arg(0, text)?, self.step(Step::Text(word.to_lowercase()))));
            }
            Op::ListContains => {
                let Op::Column(name) = &args[0].0.op else {
                    return Err(expr.invalid("list_contains takes a column of lists"));
                };
                let item = if let Op::Number(value) = args[1].0.op {
                    self.step(Step::Text(value.to_string()))
                } else {
                    arg(1, text)?
                };
                return Ok(Step::ListContains { list: self.column(name, Kind::List), item });
            }
            Op::If => {
                // In coalesce(x, 0), x is tested as what it is read as.
                let tested = expr.is_coalesce().then(|| &args[2]);
                let (then, otherwise) = (arg(1, wanted)?, arg(2, wanted)?);
                let condition = match tested {
                    Some(x) => self.is_null(x, wanted)?,
                    None => arg(0, condition)?,
                };
                if wanted == text {
                    return Ok(Step::ChooseText { condition, then, otherwise });
                }
                Node::Select { condition, then, otherwise }
            }
            Op::IsNull => {
                let read_as = self.natural(args);
                let register = self.is_null(&args[0], read_as)?;
                return Ok(self.program.steps[register].clone());
            }
            Op::Compare(relation) => {
                let read_as =
                    if *relation == Relation::Equal { self.natural(args) } else { self.common(args).unwrap_or(number) };
                let (a, b) = (self.compile(&args[0], read_as)?, self.compile(&args[1], read_as)?);
                if read_as == text {
                    return Ok(Step::CompareTexts(*relation, a, b));
                }
                compare(*relation, a, b)
            }
            Op::Aggregate(_) | Op::JointMean { .. } => {
                return Err(expr.invalid("an aggregate cannot stand inside another, or in a filter on rows"));
            }
        }))
    }
}

/// A comparison of registers, which has no use for a gap.
pub(super) fn compare(relation: Relation, a: Register, b: Register) -> Node {
    Node::Compare { relation, a, b, gap: a }
}
