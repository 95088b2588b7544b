//! Each aggregate as sums that sites keep, and a function of their totals.

use super::compile::RuleCompiler;
use super::error::QueryError;
use super::expr::{Expr, Op};
use super::feed::{Coding, Feed};
use super::program::{Register, Step};
use super::rows::{Type, compare};
use crate::geometry::{BlockKind, Interval, Node, NodeId, Relation, Statistic, Term, Unary};
use crate::synopses::{AmsHasher, RandomizedWave, Window};

/// Each aggregate's name and number of arguments.
pub(super) const AGGREGATES: &[(&str, usize)] = &[
    ("count", 1),
    ("sum", 1),
    ("avg", 1),
    ("var_pop", 1),
    ("var_samp", 1),
    ("stddev_pop", 1),
    ("stddev_samp", 1),
    ("covar_pop", 2),
    ("covar_samp", 2),
    ("corr", 2),
    ("regr_slope", 2),
    ("regr_r2", 2),
    ("cosine", 2),
    ("chi2", 2),
    ("entropy", 1),
    ("kl", 2),
    ("mutual_info", 2),
    ("quantile_disc", 2),
    ("min", 1),
    ("max", 1),
    ("approx_count", 1),
    ("approx_sum", 1),
    ("approx_count_distinct", 1),
    ("approx_self_join", 1),
    ("approx_join", 2),
    ("approx_count_distinct_fm", 1),
    ("approx_count_distinct_ams", 1),
    ("approx_count_union", 1),
    ("approx_l2_distance", 2),
    ("approx_count_once", 1),
    ("approx_sum_once", 2),
    ("approx_top_k", 2),
    ("sample", 2),
];

/// The coordinates of some values over the rows in which none is NULL.
struct Moments {
    n: usize,
    values: Vec<usize>,
}

impl RuleCompiler<'_> {
    fn term(&mut self, register: Register, term: Term) -> usize {
        let known = self.registers.iter().zip(&self.model.terms).position(|(&r, &t)| (r, t) == (register, term));
        known.unwrap_or_else(|| {
            self.registers.push(register);
            self.model.terms.push(term);
            self.registers.len() - 1
        })
    }

    fn total(&mut self, coordinate: usize) -> NodeId {
        self.node(if self.model.terms[coordinate] == Term::Count {
            Node::Count(coordinate)
        } else {
            Node::Sum(coordinate)
        })
    }

    fn count(&mut self, gate: Register) -> NodeId {
        let coordinate = self.term(gate, Term::Count);
        self.total(coordinate)
    }

    /// The registers of some values, and the gate of the rows that an aggregate over them takes.
    fn arguments(
        &mut self,
        args: &[Expr],
        read_as: Type,
        filter: Option<&Expr>,
    ) -> Result<(Vec<Register>, Register), QueryError> {
        let values = args.iter().map(|arg| self.rows.compile(arg, read_as)).collect::<Result<_, _>>()?;
        let typed: Vec<_> = args.iter().map(|arg| (arg, read_as)).collect();
        Ok((values, self.rows.gate(&typed, filter)?))
    }

    fn moments(&mut self, args: &[Expr], read_as: Type, filter: Option<&Expr>) -> Result<Moments, QueryError> {
        let (values, gate) = self.arguments(args, read_as, filter)?;
        let n = self.term(gate, Term::Count);
        let values = values.into_iter().zip(args).map(|(value, arg)| {
            let is_condition = self.rows.infer(arg).unwrap_or(read_as) == Type::Condition;
            let masked = self.rows.step(Step::Mask(gate, value));
            self.term(masked, if is_condition { Term::Count } else { Term::Value })
        });
        Ok(Moments { n, values: values.collect() })
    }

    /// The covariance of two of the values, times the number of rows. In a ratio of these that number need not appear,
    /// so a proof does not have to allow for its changing.
    fn comoment(&mut self, moments: &Moments, first: usize, second: usize) -> NodeId {
        let (n, [a, b]) = (moments.n, [moments.values[first], moments.values[second]]);
        let (x, y) = (a.min(b), a.max(b));
        let counts = self.model.terms[x] == Term::Count && self.model.terms[y] == Term::Count;
        let xy = if counts && x == y {
            x
        } else {
            let product = self.rows.node(Node::Mul(self.registers[x], self.registers[y]));
            self.term(product, if counts { Term::Count } else { Term::Product { count: n, a: x, b: y } })
        };
        let rows = self.total(n);
        let [joint, sum_x, sum_y] =
            [Node::CoDeviation { n, x, y, xy }, Node::Deviation { n, x }, Node::Deviation { n, x: y }]
                .map(|sum| self.node(sum));
        let product = self.node(Node::Mul(sum_x, sum_y));
        let correction = self.node(Node::Div(product, rows));
        let comoment = self.node(Node::Sub(joint, correction));
        if x == y { self.node(Node::Bounded(comoment, Interval::NOT_NEGATIVE)) } else { comoment }
    }

    fn sqrt(&mut self, x: NodeId) -> NodeId {
        self.node(Node::Unary(Unary::Power(0.5), x))
    }

    /// `shared / sqrt(a b)`, which lies between -1 and 1.
    fn normalised(&mut self, shared: NodeId, a: NodeId, b: NodeId) -> NodeId {
        let (a, b) = (self.sqrt(a), self.sqrt(b));
        let scale = self.node(Node::Mul(a, b));
        let ratio = self.node(Node::Div(shared, scale));
        self.node(Node::Bounded(ratio, Interval::new(-1.0, 1.0)))
    }

    /// The squared correlation of a pair.
    fn determination(&mut self, moments: &Moments) -> NodeId {
        let [shared, first, second] = [(0, 1), (0, 0), (1, 1)].map(|(a, b)| self.comoment(moments, a, b));
        let [first, second] = [first, second].map(|variance| self.node(Node::Div(shared, variance)));
        let product = self.node(Node::Mul(first, second));
        self.node(Node::Bounded(product, Interval::new(0.0, 1.0)))
    }

    fn if_positive(&mut self, size: NodeId, then: NodeId, otherwise: f64) -> NodeId {
        let (zero, otherwise) = (self.constant(0.0), self.constant(otherwise));
        let positive = self.compare(Relation::Above, size, zero);
        self.select(positive, then, otherwise)
    }

    pub(super) fn joint_mean(&mut self, columns: &[Expr], index: usize) -> Result<NodeId, QueryError> {
        let moments = self.moments(columns, Type::Number, None)?;
        let (sum, rows) = (self.total(moments.values[index]), self.total(moments.n));
        Ok(self.node(Node::Div(sum, rows)))
    }

    pub(super) fn aggregate(&mut self, call: &Expr, name: &str) -> Result<NodeId, QueryError> {
        let (args, filter) = (&call.0.args[..call.0.args.len() - 1], call.0.args.last());
        match name {
            "count" => {
                let read_as = self.rows.natural(args);
                let gate = self.rows.gate(&[(&args[0], read_as)], filter)?;
                Ok(self.count(gate))
            }
            "cosine" => {
                let (values, gate) = self.arguments(args, Type::Number, filter)?;
                let [x, y] = [values[0], values[1]].map(|value| self.rows.step(Step::Mask(gate, value)));
                let [xy, xx, yy] = [(x, y), (x, x), (y, y)].map(|(a, b)| {
                    let product = self.rows.node(Node::Mul(a, b));
                    let coordinate = self.term(product, Term::Value);
                    self.total(coordinate)
                });
                Ok(self.normalised(xy, xx, yy))
            }
            "chi2" => {
                let moments = self.moments(args, Type::Condition, filter)?;
                let (rows, determination) = (self.total(moments.n), self.determination(&moments));
                Ok(self.node(Node::Mul(rows, determination)))
            }
            "quantile_disc" | "min" | "max" => {
                Err(call
                    .invalid(format!("{name} can only be compared with a constant, which is a question about counts")))
            }
            "entropy"
            | "kl"
            | "mutual_info"
            | "approx_count"
            | "approx_sum"
            | "approx_count_distinct"
            | "approx_self_join"
            | "approx_join" => self.statistic(name, args, filter),
            _ if name.starts_with("approx_") || name == "sample" => {
                Err(call.invalid(format!("{name} cannot be watched or tracked; a sketch job answers it")))
            }
            _ => self.moments(args, Type::Number, filter).map(|moments| self.of_moments(name, &moments)),
        }
    }

    fn of_moments(&mut self, name: &str, moments: &Moments) -> NodeId {
        let (rows, last) = (self.total(moments.n), moments.values.len() - 1);
        match name {
            "sum" | "avg" => {
                let sum = self.total(moments.values[0]);
                if name == "sum" { self.if_positive(rows, sum, f64::NAN) } else { self.node(Node::Div(sum, rows)) }
            }
            "corr" => {
                let [shared, x, y] = [(0, 1), (0, 0), (1, 1)].map(|(a, b)| self.comoment(moments, a, b));
                self.normalised(shared, x, y)
            }
            "regr_slope" => {
                let (shared, spread) = (self.comoment(moments, 0, 1), self.comoment(moments, 1, 1));
                self.node(Node::Div(shared, spread))
            }
            // As in standard SQL, a constant y is fitted perfectly.
            "regr_r2" => {
                let (fit, y, x) =
                    (self.determination(moments), self.comoment(moments, 0, 0), self.comoment(moments, 1, 1));
                let fit = self.if_positive(y, fit, 1.0);
                self.if_positive(x, fit, f64::NAN)
            }
            _ => {
                let (comoment, mut freedom) = (self.comoment(moments, 0, last), rows);
                if name.ends_with("_samp") {
                    let one = self.constant(1.0);
                    freedom = self.node(Node::Sub(rows, one));
                }
                let spread = self.node(Node::Div(comoment, freedom));
                if name.starts_with("stddev") { self.sqrt(spread) } else { spread }
            }
        }
    }

    /// An aggregate over cells.
    fn statistic(&mut self, name: &str, args: &[Expr], filter: Option<&Expr>) -> Result<NodeId, QueryError> {
        let (wanted, mut slots) = (self.rows.slots(name, args, filter)?, Vec::new());
        let coding = wanted[0].coding;
        for slot in wanted {
            slots.push(self.slots.iter().position(|&known| known == slot).unwrap_or_else(|| {
                self.slots.push(slot);
                self.slots.len() - 1
            }));
        }
        let identity = format!("{name}{slots:?}");
        if let Some(&known) = self.statistics.get(&identity) {
            return Ok(known);
        }

        let (accuracy, lane, slot) = (self.sketching.accuracy, self.model.lanes.len(), slots[0]);
        let (statistic, feed) = match name {
            "approx_count" | "approx_sum" => {
                (Statistic::Median(self.model.add_blocks(BlockKind::Wave, 1)), Feed::Wave { slot, lane })
            }
            "approx_count_distinct" => {
                let capacity = RandomizedWave::new(accuracy, Window::All)?.capacity() as f64;
                let levels = self.model.add_blocks(BlockKind::Union, RandomizedWave::LEVELS);
                self.model.add_blocks(BlockKind::Overflow, 1);
                (Statistic::Distinct { levels, capacity }, Feed::Distinct { slot, lane })
            }
            "approx_self_join" | "approx_join" => {
                let shaped = |(depth, width)| AmsHasher::with_shape(depth, width, accuracy.seed());
                let hasher = self.sketching.shape.map_or_else(|| AmsHasher::new(accuracy), shaped)?;
                let kind = if slots.len() == 1 { BlockKind::Square } else { BlockKind::Dot };
                (Statistic::Median(self.model.add_blocks(kind, hasher.depth())), Feed::Sketch { slots, lane, hasher })
            }
            _ => {
                let kind = match name {
                    "entropy" => BlockKind::Entropy,
                    "kl" => BlockKind::Divergence,
                    _ => BlockKind::MutualInformation,
                };
                let joint = kind == BlockKind::MutualInformation;
                (Statistic::Median(self.model.add_blocks(kind, 1)), Feed::Categories { slots, lane, joint })
            }
        };
        self.feeds.push(feed);
        self.model.statistics.push(statistic);
        let mut node = self.node(Node::Statistic(self.model.statistics.len() - 1));
        if coding == Coding::Category {
            let nats_per_bit = self.constant(std::f64::consts::LN_2);
            node = self.node(Node::Div(node, nats_per_bit));
        }
        self.statistics.insert(identity, node);
        Ok(node)
    }

    /// Rewrites a comparison of a quantile with a constant as one of counts. `None` if neither side is a quantile.
    pub(super) fn quantile_test(
        &mut self,
        relation: Relation,
        a: &Expr,
        b: &Expr,
    ) -> Result<Option<NodeId>, QueryError> {
        let is_quantile = |expr: &Expr| matches!(expr.0.op, Op::Aggregate("quantile_disc" | "min" | "max"));
        let Some((call, other, on_left)) =
            [(a, b, true), (b, a, false)].into_iter().find(|(call, ..)| is_quantile(call))
        else {
            return Ok(None);
        };
        let level = self.constant_argument(other, "a quantile, min or max can only be compared with a constant")?;
        let quantile = match call.0.op {
            Op::Aggregate("min") => 0.0,
            Op::Aggregate("max") => 1.0,
            _ => self.constant_argument(&call.0.args[1], "the quantile must be a constant")?,
        };
        if !(0.0..=1.0).contains(&quantile) {
            return Err(call.invalid("the quantile must be from 0 to 1"));
        }
        let negated = self.negated;
        let mut exceeds =
            |relation: Relation, from_above: bool| self.quantile_exceeds(call, quantile, relation, level, from_above);
        Ok(Some(match (relation, on_left) {
            (Relation::Equal, _) => {
                let (reaches, passes) = (exceeds(Relation::AtLeast, true)?, exceeds(Relation::Above, true)?);
                let stops = self.node(Node::Not(passes));
                self.node(Node::And(reaches, stops))
            }
            // `x < c` arrives as `NOT x >= c`, so the negation tells which side the user asked about.
            (_, true) => exceeds(relation, !negated)?,
            (_, false) => {
                let opposite = if relation == Relation::Above { Relation::AtLeast } else { Relation::Above };
                let passes = exceeds(opposite, negated)?;
                self.node(Node::Not(passes))
            }
        }))
    }

    /// The quantile is the row at place `max(1, ceil(q n))`, so it is high just when fewer than that many rows are low.
    fn quantile_exceeds(
        &mut self,
        call: &Expr,
        quantile: f64,
        relation: Relation,
        level: f64,
        from_above: bool,
    ) -> Result<NodeId, QueryError> {
        let (values, gate) = self.arguments(&call.0.args[..1], Type::Number, call.0.args.last())?;
        let level = self.rows.node(Node::Constant(level));
        let is_high = self.rows.node(compare(relation, values[0], level));
        let is_low = self.rows.node(Node::Not(is_high));
        let [high, low] = [is_high, is_low].map(|side| {
            let counted = self.rows.step(Step::Mask(gate, side));
            self.count(counted)
        });
        let rows = self.node(Node::Add(high, low));
        let share = self.node(Node::Div(if from_above { high } else { low }, rows));
        self.subjects.push((share, Some(if from_above { 1.0 - quantile } else { quantile })));

        // In whole numbers, since 0.07 * 100 is not 7 in floating point.
        let whole =
            (0..=9).map(|digits| 10f64.powi(digits)).find(|scale| (quantile * scale).round() / scale == quantile);
        let (part, whole) = whole.map_or((quantile, 1.0), |scale| ((quantile * scale).round(), scale));
        let test = if quantile == 0.0 {
            let one = self.constant(1.0);
            self.compare(Relation::Above, one, low)
        } else {
            let (part, rest) = (self.constant(part), self.constant(whole - part));
            let (high, low) = (self.node(Node::Mul(high, part)), self.node(Node::Mul(low, rest)));
            self.compare(Relation::Above, high, low)
        };
        Ok(self.if_positive(rows, test, f64::NAN))
    }
}
