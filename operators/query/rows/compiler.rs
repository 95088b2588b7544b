//! Compiles what is inside aggregates, and works out how each column has to be read.

use std::collections::HashMap;

use super::program::{Program, Register, Step};
use super::slot::{Coding, Slot};
use crate::geometry::{Node, Relation, Unary};
use crate::query::error::QueryError;
use crate::query::expr::{Expr, Op};
use crate::query::kernel::{Kernel, RowFunction};
use crate::query::table::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::query) enum Type {
    Number,
    /// 0, 1 or NULL.
    Condition,
    Text,
}

/// What an aggregate reads from rows. It takes those that pass the filter and have no NULL argument.
pub(in crate::query) struct Inputs<'a> {
    pub(in crate::query) args: Vec<(&'a Expr, Type)>,
    pub(in crate::query) filter: Option<&'a Expr>,
}

/// No column, step or slot is added twice. The order in which it visits operands decides that of the columns, which
/// release 0.1.0 fixed.
#[derive(Default)]
pub(in crate::query) struct RowCompiler {
    pub(in crate::query) columns: Vec<(String, Kind)>,
    pub(in crate::query) program: Program,
    pub(in crate::query) slots: Vec<Slot>,
    /// Columns that some other part of the job reads as numbers, which settles what `count(x)` and `x = y` mean.
    numeric: Vec<String>,
    /// By their `Debug` text, since a step holds doubles and so has no hash.
    known_steps: HashMap<String, Register>,
    /// These two are by the expression's address.
    compiled: HashMap<(usize, Type), Register>,
    inferred: HashMap<usize, Option<Type>>,
}

/// Types.
impl RowCompiler {
    /// Runs `compile` once to find which columns are numbers, and again with that known.
    pub(in crate::query) fn in_two_passes<T>(
        compile: impl Fn(&mut Self) -> Result<T, QueryError>,
    ) -> Result<(Self, T), QueryError> {
        let mut first = Self::default();
        compile(&mut first)?;
        let numbers = first.columns.into_iter().filter(|(_, kind)| *kind == Kind::Number);
        let mut second = Self { numeric: numbers.map(|(name, _)| name).collect(), ..Self::default() };
        let compiled = compile(&mut second)?;
        Ok((second, compiled))
    }

    /// `None` for a bare column or NULL, which take the type that their context asks for.
    pub(in crate::query) fn infer(&mut self, expr: &Expr) -> Option<Type> {
        if let Some(&known) = self.inferred.get(&expr.address()) {
            return known;
        }
        let inferred = match &expr.0.op {
            Op::Column(_) => None,
            Op::Number(number) if number.is_nan() => None,
            Op::If => self.common(&expr.0.args[1..]),
            Op::Text(_) => Some(Type::Text),
            Op::OnRows(function) => Some(type_of(function)),
            Op::Truth(_) | Op::Compare(_) | Op::And | Op::Not | Op::IsNull => Some(Type::Condition),
            Op::Like | Op::ListContains | Op::HasWord => Some(Type::Condition),
            Op::Number(_) | Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Pow => Some(Type::Number),
            Op::Unary(_) | Op::Log(_) | Op::Greatest | Op::Aggregate(_) | Op::JointMean { .. } => Some(Type::Number),
        };
        self.inferred.insert(expr.address(), inferred);
        inferred
    }

    /// The type that several expressions share. A condition counts as a number when it meets one.
    pub(in crate::query) fn common(&mut self, exprs: &[Expr]) -> Option<Type> {
        let types: Vec<_> = exprs.iter().filter_map(|expr| self.infer(expr)).collect();
        [Type::Text, Type::Number, Type::Condition].into_iter().find(|wanted| types.contains(wanted))
    }

    /// As [`Self::common`], with bare columns as text unless the job reads one of them as a number.
    pub(in crate::query) fn natural(&mut self, exprs: &[Expr]) -> Type {
        let is_numeric = |expr: &Expr| matches!(&expr.0.op, Op::Column(name) if self.numeric.contains(name));
        let guess = if exprs.iter().any(is_numeric) { Type::Number } else { Type::Text };
        self.common(exprs).unwrap_or(guess)
    }
}

/// What aggregates ask for.
impl RowCompiler {
    pub(in crate::query) fn step(&mut self, step: Step) -> Register {
        *self.known_steps.entry(format!("{step:?}")).or_insert_with(|| {
            self.program.steps.push(step);
            self.program.steps.len() - 1
        })
    }

    pub(in crate::query) fn node(&mut self, node: Node) -> Register {
        self.step(Step::Number(node))
    }

    pub(in crate::query) fn compare(&mut self, relation: Relation, a: Register, b: Register) -> Register {
        // Only proofs use a gap.
        self.node(Node::Compare { relation, a, b, gap: a })
    }

    pub(in crate::query) fn values(&mut self, inputs: &Inputs) -> Result<Vec<Register>, QueryError> {
        inputs.args.iter().map(|&(arg, read_as)| self.compile(arg, read_as)).collect()
    }

    /// A register that is 1 in the rows that an aggregate takes, and 0 in the others.
    pub(in crate::query) fn gate(&mut self, inputs: &Inputs) -> Result<Register, QueryError> {
        let mut tests = Vec::new();
        let mut numbers = Vec::new();
        for &(arg, read_as) in inputs.args.iter().filter(|(arg, _)| !arg.is_true()) {
            if read_as == Type::Text {
                let is_null = self.is_null(arg, read_as)?;
                tests.push(self.node(Node::Not(is_null)));
            } else {
                numbers.push(self.compile(arg, read_as)?);
            }
        }
        // Sorted, so that the order of the arguments does not make another gate.
        numbers.sort_unstable();
        for pair in numbers.chunks(2) {
            tests.push(self.step(Step::BothKnown(pair[0], pair[pair.len() - 1])));
        }
        if let Some(filter) = inputs.filter.filter(|filter| !filter.is_true()) {
            let condition = self.compile(filter, Type::Condition)?;
            // This turns NULL into 0.
            tests.push(self.step(Step::Mask(condition, condition)));
        }
        let all = tests.into_iter().reduce(|a, b| self.step(Step::Mask(a, b)));
        Ok(all.unwrap_or_else(|| self.node(Node::Constant(1.0))))
    }

    /// The gate of the rows that pass a job's filter, if it has one.
    pub(in crate::query) fn job_gate(&mut self, filter: Option<&Expr>) -> Result<Option<Register>, QueryError> {
        if filter.is_none() {
            return Ok(None);
        }
        self.gate(&Inputs { args: Vec::new(), filter }).map(Some)
    }

    /// A slot for each input, all with the same gate.
    pub(in crate::query) fn slots(&mut self, inputs: &Inputs, coding: Coding) -> Result<Vec<Slot>, QueryError> {
        let gate = self.gate(inputs)?;
        let mut slots = Vec::new();
        for &(arg, read_as) in &inputs.args {
            let register = self.compile(arg, read_as)?;
            slots.push(Slot { register, is_text: read_as == Type::Text, gate, coding });
        }
        Ok(slots)
    }

    /// Makes the inputs items of every row, and returns their places among those.
    pub(in crate::query) fn add_slots(&mut self, inputs: &Inputs, coding: Coding) -> Result<Vec<usize>, QueryError> {
        let wanted = self.slots(inputs, coding)?;
        Ok(wanted.into_iter().map(|slot| place_in(&mut self.slots, slot)).collect())
    }
}

/// Expressions.
impl RowCompiler {
    fn compile(&mut self, expr: &Expr, wanted: Type) -> Result<Register, QueryError> {
        if let Some(&register) = self.compiled.get(&(expr.address(), wanted)) {
            return Ok(register);
        }
        let read_as = match (self.infer(expr), wanted) {
            (Some(Type::Text), Type::Number | Type::Condition) => {
                return Err(expr.invalid("this is text, where a number or a condition is needed"));
            }
            (Some(Type::Number | Type::Condition), Type::Text) => {
                return Err(expr.invalid("this is a number or a condition, where text is needed"));
            }
            (Some(Type::Number), Type::Condition) => {
                return Err(expr.invalid("this is a number, where a condition is needed: compare it, as in x > 0"));
            }
            (found, _) => found.unwrap_or(wanted),
        };
        let register = self.translate(expr, read_as)?;
        self.compiled.insert((expr.address(), wanted), register);
        Ok(register)
    }

    fn translate(&mut self, expr: &Expr, read_as: Type) -> Result<Register, QueryError> {
        let args = &expr.0.args;
        match &expr.0.op {
            Op::Column(name) => Ok(self.input(name, read_as)),
            // Only NULL gets here, as other numbers are refused as text.
            Op::Number(_) if read_as == Type::Text => Ok(self.step(Step::NullText)),
            Op::Number(value) => Ok(self.node(Node::Constant(*value))),
            Op::Truth(value) => Ok(self.node(Node::Constant(f64::from(*value)))),
            Op::Text(value) => Ok(self.step(Step::Text(value.clone()))),
            Op::Add => self.binary(args, Type::Number, Node::Add),
            Op::Sub => self.binary(args, Type::Number, Node::Sub),
            Op::Mul => self.binary(args, Type::Number, Node::Mul),
            Op::Div => self.binary(args, Type::Number, Node::Div),
            Op::Pow if args[1].as_number() == Some(2.0) => self.unary(&args[0], Unary::Power(2.0)),
            Op::Pow => self.binary(args, Type::Number, Node::Pow),
            Op::Unary(function) => self.unary(&args[0], *function),
            Op::Log(base) => self.compile(&args[0], Type::Number).map(|x| self.step(Step::Log(*base, x))),
            Op::Greatest => self.binary(args, Type::Number, |a, b| Node::Greatest { a, b, gap: a }),
            Op::And => self.binary(args, Type::Condition, Node::And),
            Op::Not => self.compile(&args[0], Type::Condition).map(|condition| self.node(Node::Not(condition))),
            Op::IsNull => {
                let tested_as = self.natural(args);
                self.is_null(&args[0], tested_as)
            }
            Op::Compare(relation) => self.comparison(*relation, args),
            Op::If => self.choice(expr, read_as),
            Op::OnRows(function) => self.apply(*function, &args[0]),
            Op::Like => self.pair(args, Type::Text).map(|(text, pattern)| self.step(Step::Like(text, pattern))),
            Op::HasWord => self.has_word(&args[0], &args[1]),
            Op::ListContains => self.list_contains(expr),
            Op::Aggregate(_) | Op::JointMean { .. } => {
                Err(expr.invalid("an aggregate cannot stand inside another, or in a filter on rows"))
            }
        }
    }

    fn column(&mut self, name: &str, kind: Kind) -> usize {
        place_in(&mut self.columns, (name.to_owned(), kind))
    }

    fn input(&mut self, name: &str, read_as: Type) -> Register {
        let kind = match read_as {
            Type::Number => Kind::Number,
            Type::Condition => Kind::Flag,
            Type::Text => Kind::Text,
        };
        let column = self.column(name, kind);
        let cell = self.step(Step::Input(column));
        if read_as != Type::Condition {
            return cell;
        }
        // Any number but 0 is true.
        let zero = self.node(Node::Constant(0.0));
        let is_zero = self.compare(Relation::Equal, cell, zero);
        self.node(Node::Not(is_zero))
    }

    fn pair(&mut self, args: &[Expr], read_as: Type) -> Result<(Register, Register), QueryError> {
        let a = self.compile(&args[0], read_as)?;
        let b = self.compile(&args[1], read_as)?;
        Ok((a, b))
    }

    fn unary(&mut self, arg: &Expr, function: Unary) -> Result<Register, QueryError> {
        let x = self.compile(arg, Type::Number)?;
        Ok(self.node(Node::Unary(function, x)))
    }

    fn binary(
        &mut self,
        args: &[Expr],
        read_as: Type,
        node: fn(Register, Register) -> Node,
    ) -> Result<Register, QueryError> {
        let (a, b) = self.pair(args, read_as)?;
        Ok(self.node(node(a, b)))
    }

    fn is_null(&mut self, expr: &Expr, read_as: Type) -> Result<Register, QueryError> {
        let value = self.compile(expr, read_as)?;
        Ok(if read_as == Type::Text { self.step(Step::TextIsNull(value)) } else { self.node(Node::IsNull(value)) })
    }

    fn comparison(&mut self, relation: Relation, args: &[Expr]) -> Result<Register, QueryError> {
        let read_as = match relation {
            Relation::Equal => self.natural(args),
            Relation::Above | Relation::AtLeast => self.common(args).unwrap_or(Type::Number),
        };
        let (a, b) = self.pair(args, read_as)?;
        if read_as == Type::Text {
            Ok(self.step(Step::CompareTexts(relation, a, b)))
        } else {
            Ok(self.compare(relation, a, b))
        }
    }

    fn choice(&mut self, expr: &Expr, read_as: Type) -> Result<Register, QueryError> {
        let args = &expr.0.args;
        let (then, otherwise) = self.pair(&args[1..], read_as)?;
        let condition = if expr.is_coalesce() {
            // In coalesce(x, 0), x is tested as what it is read as.
            self.is_null(&args[2], read_as)?
        } else {
            self.compile(&args[0], Type::Condition)?
        };
        if read_as == Type::Text {
            Ok(self.step(Step::ChooseText { condition, then, otherwise }))
        } else {
            Ok(self.node(Node::Select { condition, then, otherwise }))
        }
    }

    fn apply(&mut self, function: RowFunction, arg: &Expr) -> Result<Register, QueryError> {
        // A literal stays one, since an empty literal is not NULL.
        if let (Kernel::Text(kernel), Op::Text(literal)) = (function.kernel, &arg.0.op) {
            return Ok(self.step(Step::Text(kernel(literal))));
        }
        let cell = self.compile(arg, type_of(&function))?;
        Ok(self.step(Step::Apply(function, cell)))
    }

    fn has_word(&mut self, text: &Expr, word: &Expr) -> Result<Register, QueryError> {
        let Op::Text(literal) = &word.0.op else {
            return Err(word.invalid("has_word takes a word in single quotes"));
        };
        let text = self.compile(text, Type::Text)?;
        let word = self.step(Step::Text(literal.to_lowercase()));
        Ok(self.step(Step::HasWord(text, word)))
    }

    fn list_contains(&mut self, call: &Expr) -> Result<Register, QueryError> {
        let args = &call.0.args;
        let Op::Column(name) = &args[0].0.op else {
            return Err(call.invalid("list_contains takes a column of lists"));
        };
        let item = match args[1].as_number() {
            Some(number) => self.step(Step::Text(number.to_string())),
            None => self.compile(&args[1], Type::Text)?,
        };
        let list = self.column(name, Kind::List);
        Ok(self.step(Step::ListContains { list, item }))
    }
}

/// What it takes, and also what it gives.
fn type_of(function: &RowFunction) -> Type {
    match function.kernel {
        Kernel::Number(_) => Type::Number,
        Kernel::Text(_) => Type::Text,
    }
}

/// Appends `item` unless the list has it, and returns its place.
fn place_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    if let Some(place) = list.iter().position(|known| *known == item) {
        return place;
    }
    list.push(item);
    list.len() - 1
}
