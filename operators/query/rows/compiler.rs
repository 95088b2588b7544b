//! Collects what all of a job's aggregates read from rows, as one program.

use std::collections::HashMap;

use super::slot::{Coding, Slot};
use super::step::{Program, Register, Step};
use super::types::{OpenColumns, Types};
use crate::geometry::{Node, Relation};
use crate::query::error::{Place, QueryError};
use crate::query::expr::Expr;
use crate::query::kernel::Type;
use crate::query::lookback::Lookback;
use crate::query::table::Kind;
use crate::query::typing::Typing;

/// What an aggregate reads from rows. It takes those that pass the filter and have no NULL argument.
pub(in crate::query) struct Inputs<'a> {
    pub(in crate::query) args: Vec<(&'a Expr, Type)>,
    pub(in crate::query) filter: Option<&'a Expr>,
}

/// No column, step, slot or lookback is added twice. The order in which it visits operands decides that of the columns, which
/// release 0.1.0 fixed.
pub(in crate::query) struct RowCompiler {
    pub(in crate::query) columns: Vec<(String, Kind)>,
    pub(in crate::query) program: Program,
    pub(in crate::query) slots: Vec<Slot>,
    pub(in crate::query) lookbacks: Vec<Lookback>,
    pub(in crate::query) types: Types,
    /// By their `Debug` text, since a step holds doubles and so has no hash.
    known_steps: HashMap<String, Register>,
    /// By the expression's address.
    pub(super) compiled: HashMap<(usize, Type), Register>,
    /// For each of the program's regular expressions: its text, its options and whether it is to match a whole text.
    pub(super) regex_sources: Vec<(String, String, bool)>,
}

impl RowCompiler {
    /// Gives `compile` a compiler, and returns both that and its result.
    pub(in crate::query) fn run<T>(
        typing: &Typing,
        compile: impl Fn(&mut Self) -> Result<T, QueryError>,
    ) -> Result<(Self, T), QueryError> {
        let mut open = OpenColumns::ByCells;
        if !typing.by_cells {
            // A first pass finds which columns the rules read as numbers.
            let mut trial = Self::new(typing, OpenColumns::TextExcept(Vec::new()))?;
            compile(&mut trial)?;
            let numbers = trial.columns.into_iter().filter(|(_, kind)| *kind == Kind::Number);
            open = OpenColumns::TextExcept(numbers.map(|(name, _)| name).collect());
        }
        let mut compiler = Self::new(typing, open)?;
        let compiled = compile(&mut compiler)?;
        Ok((compiler, compiled))
    }

    fn new(typing: &Typing, open: OpenColumns) -> Result<Self, QueryError> {
        let zone = typing.zone().ok_or_else(|| QueryError::Invalid {
            problem: "the time zone is neither a name, such as Europe/Berlin, nor an offset, such as +05:30".to_owned(),
            place: Place::default(),
        })?;
        Ok(Self {
            columns: Vec::new(),
            program: Program { steps: Vec::new(), regexes: Vec::new(), zone },
            slots: Vec::new(),
            lookbacks: Vec::new(),
            types: Types::new(open),
            known_steps: HashMap::new(),
            compiled: HashMap::new(),
            regex_sources: Vec::new(),
        })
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
            if !read_as.is_double() {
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
            slots.push(Slot { register, is_datum: !read_as.is_double(), gate, coding });
        }
        Ok(slots)
    }

    /// Makes the inputs items of every row, and returns their places among those.
    pub(in crate::query) fn add_slots(&mut self, inputs: &Inputs, coding: Coding) -> Result<Vec<usize>, QueryError> {
        let wanted = self.slots(inputs, coding)?;
        Ok(wanted.into_iter().map(|slot| place_in(&mut self.slots, slot)).collect())
    }
}

/// Appends `item` unless the list has it, and returns its place.
pub(in crate::query) fn place_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    if let Some(place) = list.iter().position(|known| *known == item) {
        return place;
    }
    list.push(item);
    list.len() - 1
}
