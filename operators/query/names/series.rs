//! Names for what a site keeps of each row: its terms and items, and the cells that the items feed.

use std::collections::{HashMap, HashSet};

use super::phrase::Phrase;
use crate::geometry::{Grid, Node, Relation, Term};
use crate::query::feed::Feed;
use crate::query::operator::Binding;
use crate::query::rows::slot::{Coding, Slot};
use crate::query::rows::step::{Program, Register, Step};
use crate::query::table::Kind;

/// Names the results of one program by what they compute, and never by where in it they stand.
pub(in crate::query) struct Namer<'a> {
    steps: &'a [Step],
    columns: &'a [(String, Kind)],
    /// One for each step.
    values: Vec<Phrase>,
    /// By the gates that they describe, since a thousand terms may share a gate of a thousand tests.
    conditions: HashMap<Vec<Register>, Option<Phrase>>,
}

impl<'a> Namer<'a> {
    pub(in crate::query) fn new(program: &'a Program, columns: &'a [(String, Kind)]) -> Self {
        let mut namer = Self { steps: &program.steps, columns, values: Vec::new(), conditions: HashMap::new() };
        for step in &program.steps {
            namer.values.push(namer.step(step));
        }
        namer
    }

    /// The name of the sum that a register is added to.
    pub(in crate::query) fn term(&mut self, register: Register, term: Term) -> String {
        let factors = match self.steps[register] {
            Step::Number(Node::Mul(a, b)) => vec![a, b],
            _ => vec![register],
        };
        if term == Term::Count {
            // Each factor is 0 or 1, so the row counts just if all are 1.
            return self.filtered(Phrase::word("count(*)"), factors).into_text();
        }

        let mut gates = Vec::new();
        let mut values = Vec::new();
        for factor in factors {
            if let Step::Mask(gate, value) = self.steps[factor] {
                gates.push(gate);
                values.push(&self.values[value]);
            } else {
                values.push(&self.values[factor]);
            }
        }
        values.sort();
        let sum = match (term, values.as_slice()) {
            (Term::Product { .. }, _) => Phrase::call("sum_exact_products", values),
            (_, [a, b]) => Phrase::call("sum", [&Phrase::infix(a, "*", b, Binding::Product)]),
            _ => Phrase::call("sum", values),
        };
        self.filtered(sum, gates).into_text()
    }

    pub(in crate::query) fn item(&mut self, slot: &Slot) -> String {
        self.slot(slot).into_text()
    }

    /// `slots` are all of a row's.
    pub(in crate::query) fn feed(&mut self, feed: &Feed, slots: &[Slot]) -> String {
        let kind = match feed {
            Feed::Categories { joint: false, .. } => "categories".to_owned(),
            Feed::Categories { joint: true, .. } => "joint_categories".to_owned(),
            Feed::Sketch { hasher, .. } => format!("ams_{}x{}", hasher.depth(), hasher.width()),
            Feed::Ranks { .. } => "ranks".to_owned(),
            Feed::Wave { .. } => "wave".to_owned(),
            Feed::Distinct { .. } => "distinct_wave".to_owned(),
        };
        let items: Vec<Phrase> = feed.slots().iter().map(|&slot| self.slot(&slots[slot])).collect();
        Phrase::call(&kind, &items).into_text()
    }

    /// The name of the rows that pass a gate.
    pub(in crate::query) fn gate(&mut self, gate: Register) -> String {
        self.condition(&[gate]).unwrap_or_else(|| Phrase::word("TRUE")).into_text()
    }

    fn slot(&mut self, slot: &Slot) -> Phrase {
        let coding = match slot.coding {
            Coding::Category => "category",
            Coding::Hash => "hash",
            Coding::Amount => "amount",
            Coding::Point(Grid::Exact) => "point",
            Coding::Point(Grid::Even(power)) => &format!("point_by_power_{power}"),
            Coding::Point(Grid::Geometric(bits)) => &format!("point_of_bits_{bits}"),
        };
        let item = Phrase::call(coding, [&self.values[slot.register]]);
        self.filtered(item, vec![slot.gate])
    }

    fn filtered(&mut self, call: Phrase, gates: Vec<Register>) -> Phrase {
        if !self.conditions.contains_key(&gates) {
            self.conditions.insert(gates.clone(), self.condition(&gates));
        }
        match &self.conditions[&gates] {
            Some(condition) => call.filtered(condition),
            None => call,
        }
    }

    /// When all of some registers are 1, as a sorted set of tests. `None` if they always are.
    fn condition(&self, gates: &[Register]) -> Option<Phrase> {
        let mut tests = Vec::new();
        let mut visited = HashSet::new();
        let mut pending = gates.to_vec();
        while let Some(register) = pending.pop() {
            if !visited.insert(register) {
                continue;
            }
            match self.steps[register] {
                Step::Number(Node::Constant(1.0)) => {}
                Step::Mask(a, b) | Step::Number(Node::And(a, b)) => pending.extend([a, b]),
                Step::BothKnown(a, b) => tests.extend([a, b].map(|known| self.values[known].known_test())),
                _ => tests.push(self.values[register].clone()),
            }
        }
        tests.sort();
        tests.dedup();
        Phrase::all_of(&tests)
    }

    fn step(&self, step: &Step) -> Phrase {
        let value = |register: Register| &self.values[register];
        match *step {
            Step::Input(column) => self.column(column),
            Step::Text(ref text) => Phrase::literal(text),
            Step::Integer(integer) => Phrase::word(&integer.to_string()).read_as("exact"),
            Step::Time(nanos) => Phrase::word(&nanos.to_string()).read_as("time"),
            Step::Null => Phrase::word("NULL").read_as("any"),
            Step::Number(node) => self.node(node),
            Step::Mask(gate, masked) => Phrase::call("mask", [value(gate), value(masked)]),
            Step::Counter { reading, patience: None } => Phrase::call("rise", [value(reading)]),
            Step::Counter { reading, patience: Some(ticks) } => {
                Phrase::call("rise", [value(reading), &Phrase::word(&ticks.to_string())])
            }
            Step::BothKnown(a, b) => Phrase::call("both_known", self.sorted(a, b)),
            Step::Apply { function, ref args, .. } => Phrase::call(function.name, args.iter().map(|&arg| value(arg))),
            Step::Round(a) => Phrase::call("double", [value(a)]),
            Step::Log(base, a) => Phrase::logarithm(base, value(a)),
            Step::Choose { condition, then, otherwise } => {
                Phrase::case(value(condition), value(then), value(otherwise))
            }
            Step::IsNull(a) => value(a).null_test(),
            Step::CompareDatums(relation, a, b) => {
                Phrase::call("by_type", [&self.comparison(relation, a, b, Phrase::comparison)])
            }
            Step::CompareTexts(relation, a, b) => self.comparison(relation, a, b, Phrase::comparison),
            Step::Like(text, pattern) => Phrase::infix(value(text), "LIKE", value(pattern), Binding::Test),
            Step::HasWord(text, word) => Phrase::call("has_word", [value(text), value(word)]),
            Step::ListContains { list, item } => Phrase::call("list_contains", [value(list), value(item)]),
            Step::Split(text, separator) => Phrase::call("string_split", [value(text), value(separator)]),
            Step::Words(text) => Phrase::call("words", [value(text)]),
            Step::ListLength(list) => Phrase::call("array_length", [value(list)]),
            Step::ListItem { list, place } => Phrase::call("list_extract", [value(list), value(place)]),
        }
    }

    fn node(&self, node: Node) -> Phrase {
        let value = |register: Register| &self.values[register];
        let commutative = |a: Register, operator: &str, b: Register, binding: Binding| {
            let [first, second] = self.sorted(a, b);
            Phrase::infix(first, operator, second, binding)
        };
        match node {
            Node::Constant(number) => Phrase::number(number),
            Node::Add(a, b) => commutative(a, "+", b, Binding::Sum),
            Node::Sub(a, b) => Phrase::infix(value(a), "-", value(b), Binding::Sum),
            Node::Mul(a, b) => commutative(a, "*", b, Binding::Product),
            Node::Div(a, b) => Phrase::infix(value(a), "/", value(b), Binding::Product),
            Node::Pow(base, exponent) => Phrase::call("pow", [value(base), value(exponent)]),
            Node::RelativeEntropy(p, q) => Phrase::call("relative_entropy", [value(p), value(q)]),
            Node::Atan2(y, x) => Phrase::call("atan2", [value(y), value(x)]),
            Node::Unary(function, a) => Phrase::unary(function, value(a)),
            Node::Bounded(a, range) => {
                Phrase::call("clamp", [value(a), &Phrase::number(range.low), &Phrase::number(range.high)])
            }
            Node::Greatest { a, b, .. } => Phrase::call("greatest", self.sorted(a, b)),
            Node::Select { condition, then, otherwise } => {
                Phrase::case(value(condition), value(then), value(otherwise))
            }
            Node::Compare { relation, a, b, .. } => self.comparison(relation, a, b, Phrase::comparison),
            Node::And(a, b) => commutative(a, "AND", b, Binding::And),
            Node::Not(condition) => self.denial(condition),
            Node::IsNull(a) => value(a).null_test(),
            // A row has no totals to read.
            Node::Sum(_) | Node::Count(_) | Node::Deviation { .. } | Node::CoDeviation { .. } | Node::Statistic(_) => {
                Phrase::number(f64::NAN)
            }
            Node::Aged(_)
            | Node::GeometricMean { .. }
            | Node::Imbalance(..)
            | Node::Cleared { .. }
            | Node::Link(..)
            | Node::Matrix(..) => Phrase::number(f64::NAN),
        }
    }

    fn denial(&self, condition: Register) -> Phrase {
        match self.steps[condition] {
            Step::IsNull(tested) | Step::Number(Node::IsNull(tested)) => self.values[tested].known_test(),
            Step::CompareTexts(relation, a, b) | Step::Number(Node::Compare { relation, a, b, .. }) => {
                self.comparison(relation, a, b, Phrase::opposite_comparison)
            }
            _ => self.values[condition].denied(),
        }
    }

    fn comparison(
        &self,
        relation: Relation,
        a: Register,
        b: Register,
        write: fn(&Phrase, Relation, &Phrase) -> Phrase,
    ) -> Phrase {
        let [left, right] = match relation {
            Relation::Equal => self.sorted(a, b),
            Relation::Above | Relation::AtLeast => [&self.values[a], &self.values[b]],
        };
        write(left, relation, right)
    }

    fn column(&self, column: usize) -> Phrase {
        let (name, kind) = &self.columns[column];
        Phrase::column(name).read_as(match kind {
            Kind::Number => "number",
            Kind::Flag => "flag",
            Kind::Text => "text",
            Kind::List => "list",
            Kind::Any => "any",
            Kind::Exact => "exact",
            Kind::Time => "time",
        })
    }

    fn sorted(&self, a: Register, b: Register) -> [&Phrase; 2] {
        let mut operands = [&self.values[a], &self.values[b]];
        operands.sort();
        operands
    }
}
