//! What the sites of a grouped job keep: of each row, for each key, and over all keys. Rules share all of it by name.

use crate::Tick;
use crate::geometry::{Axis, Term};
use crate::query::{Feed, Lookback, Plan};
use crate::snapshot::{Catalog, Series};

/// The name of the term that every row adds 1 to.
const ALL_ROWS: &str = "count(*)";

#[derive(Debug, Default)]
pub(super) struct Layout {
    /// A row's *values* and *items*: the place of each among those that the plan gives. A value is a term, unless
    /// that follows from others.
    pub(super) values: Vec<Kept>,
    pub(super) items: Vec<Kept>,
    /// All that some sum or bag is over.
    pub(super) lookbacks: Vec<Lookback>,
    pub(super) own: Scope,
    /// Without axes if no rule has an `overall`.
    pub(super) overall: Scope,
    pub(super) rules: Vec<RuleLayout>,
}

#[derive(Debug)]
pub(super) struct Kept {
    pub(super) place: usize,
    pub(super) name: String,
    /// It is always 0 or 1, as no count in a pane is.
    pub(super) is_count: bool,
}

/// One vector: that of a key's rows, or of all. Its axes are the rows of some window, then each sum, and then two for
/// each bag. The rows of any other window are among the sums.
#[derive(Debug, Default)]
pub(super) struct Scope {
    pub(super) axes: Vec<Axis>,
    pub(super) rows: Sum,
    pub(super) sums: Vec<Sum>,
    pub(super) bags: Vec<Bag>,
    pub(super) statistics: Vec<Statistic>,
}

#[derive(Debug, Default)]
pub(super) struct Sum {
    /// `None` for all the rows of a window, of which none is ever lacking.
    pub(super) series: Option<Series>,
    pub(super) lookback: Lookback,
    /// The row's value that it adds up, or else 1, times a second if it is a sum of products.
    pub(super) value: Option<usize>,
    pub(super) factor: Option<usize>,
}

/// How often each item, or pair of items, occurs.
#[derive(Debug)]
pub(super) struct Bag {
    pub(super) series: Series,
    pub(super) lookback: Lookback,
    pub(super) items: Vec<usize>,
    /// Only whether a site has an item matters, and not how often.
    pub(super) is_set: bool,
}

/// A number that follows from one bag or two.
#[derive(Debug)]
pub(super) struct Statistic {
    /// The first rule to read it, and its place in that rule's model.
    pub(super) rule: usize,
    pub(super) index: usize,
    /// Each of its feeds there, with the bag that has that feed's items.
    pub(super) feeds: Vec<(usize, usize)>,
}

/// How a rule's function reads the two vectors.
#[derive(Debug)]
pub(super) struct RuleLayout {
    /// For each coordinate its axis, with those of the overall vector counted after the key's own.
    pub(super) axes: Vec<usize>,
    /// The axis that counts a key's rows in the rule's own window.
    pub(super) rows: usize,
    /// For each statistic: whether it is overall, and its place there.
    pub(super) statistics: Vec<(bool, usize)>,
}

impl Sum {
    pub(super) fn lacks_through(&self) -> Option<Tick> {
        self.series.as_ref()?.lacks_through
    }
}

impl Scope {
    pub(super) fn is_unused(&self) -> bool {
        self.axes.is_empty()
    }

    /// How many of its axes are sums, the rows included.
    pub(super) fn width(&self) -> usize {
        self.axes.len() - 2 * self.bags.len()
    }

    /// The axes that count what a bag has gained, and lost.
    pub(super) fn churn_axes(&self, bag: usize) -> [usize; 2] {
        [self.width() + 2 * bag, self.width() + 2 * bag + 1]
    }

    /// What each of those axes adds up.
    #[inline]
    pub(super) fn all_sums(&self) -> impl Iterator<Item = &Sum> {
        std::iter::once(&self.rows).chain(&self.sums).take(self.axes.len())
    }

    /// The axes that count all the rows of a window.
    pub(super) fn row_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.axes.len()).filter(|&axis| self.axes[axis] == Axis::Rows)
    }

    /// That of one window, if it has one.
    pub(super) fn row_axis(&self, lookback: Lookback) -> Option<usize> {
        self.all_sums().position(|sum| sum.series.is_none() && sum.lookback == lookback)
    }
}

impl Layout {
    pub(super) fn new(plan: &Plan, catalog: &Catalog) -> Self {
        let mut builder = Builder { plan, catalog, terms: plan.row_terms(), layout: Self::default() };
        let mut rules: Vec<RuleLayout> = (0..plan.rules.len()).map(|rule| builder.rule(rule)).collect();
        let mut layout = builder.layout;
        for scope in [&mut layout.own, &mut layout.overall] {
            scope.axes.extend(std::iter::repeat_n(Axis::Churn, 2 * scope.bags.len()));
        }
        for (rule_plan, RuleLayout { axes, .. }) in plan.rules.iter().zip(&mut rules) {
            for (axis, _) in axes.iter_mut().zip(&rule_plan.overall_terms).filter(|(_, is_overall)| **is_overall) {
                *axis += layout.own.axes.len();
            }
        }
        layout.rules = rules;
        layout
    }

    pub(super) fn scope(&self, is_overall: bool) -> &Scope {
        if is_overall { &self.overall } else { &self.own }
    }
}

struct Builder<'a> {
    plan: &'a Plan,
    catalog: &'a Catalog,
    terms: Vec<Term>,
    layout: Layout,
}

impl Builder<'_> {
    fn rule(&mut self, rule: usize) -> RuleLayout {
        let rule_plan = &self.plan.rules[rule];
        RuleLayout {
            rows: self.rows(false, rule_plan.lookbacks[rule_plan.home]),
            axes: (0..rule_plan.model.width()).map(|coordinate| self.sum(rule, coordinate)).collect(),
            statistics: (0..rule_plan.model.statistics.len()).map(|index| self.statistic(rule, index)).collect(),
        }
    }

    fn scope(&mut self, is_overall: bool) -> &mut Scope {
        if is_overall { &mut self.layout.overall } else { &mut self.layout.own }
    }

    fn note(&mut self, lookback: Lookback) {
        if !self.layout.lookbacks.contains(&lookback) {
            self.layout.lookbacks.push(lookback);
        }
    }

    /// Adds an axis, and returns its place.
    fn add(&mut self, is_overall: bool, axis: Axis, sum: Sum) -> usize {
        self.note(sum.lookback);
        let scope = self.scope(is_overall);
        if scope.is_unused() {
            scope.rows = sum;
        } else {
            scope.sums.push(sum);
        }
        scope.axes.push(axis);
        scope.axes.len() - 1
    }

    /// An axis that counts at least all the rows of a lookback. For every total it is that of all the rows so far.
    fn rows(&mut self, is_overall: bool, lookback: Lookback) -> usize {
        let lookback = if lookback.is_total() { Lookback::TOTAL } else { lookback };
        if let Some(known) = self.scope(is_overall).row_axis(lookback) {
            return known;
        }
        let value = self.plan.term_names().iter().position(|name| name == ALL_ROWS).and_then(|place| self.value(place));
        self.add(is_overall, Axis::Rows, Sum { series: None, lookback, value, factor: None })
    }

    /// The axis of a rule's coordinate, in its scope.
    fn sum(&mut self, rule: usize, coordinate: usize) -> usize {
        let rule_plan = &self.plan.rules[rule];
        let is_overall = rule_plan.overall_terms[coordinate];
        let lookback = rule_plan.lookback_of_term(coordinate);
        let place = rule_plan.offset + coordinate;
        let series = self.catalog.rules[rule].of_term(coordinate).clone();
        let lack = series.lacks_through;
        let series = Some(series);
        let rows = self.rows(is_overall, lookback);
        let is_all_rows = self.plan.term_names()[place] == ALL_ROWS && lack.is_none();
        let is_same =
            |sum: &Sum| sum.lookback == lookback && (sum.series == series || (is_all_rows && sum.series.is_none()));
        if let Some(known) = self.scope(is_overall).all_sums().position(is_same) {
            return known;
        }

        let base = rule_plan.bases[coordinate].map_or(rows, |base| self.sum(rule, base));
        // A count that a change of rules added lacks some rows, and so may be less than one that it should include.
        let lack_of_base = self.scope(is_overall).all_sums().nth(base).and_then(Sum::lacks_through);
        let base = if lack_of_base <= lack { base } else { rows };
        let term = rule_plan.model.terms[coordinate];
        let (value, factor) = match term {
            Term::Product { a, b, .. } if !self.plan.is_summed => {
                (self.value(rule_plan.offset + a), self.value(rule_plan.offset + b))
            }
            _ => (self.value(place), None),
        };
        let axis = if term == Term::Count { Axis::Count { base } } else { Axis::Value { base } };
        self.add(is_overall, axis, Sum { series, lookback, value, factor })
    }

    /// The value for one of a row's terms. `None` if that is always 1.
    fn value(&mut self, place: usize) -> Option<usize> {
        let name = self.plan.term_names()[place].clone();
        let is_count = self.terms[place] == Term::Count && !self.plan.is_summed;
        (name != ALL_ROWS || self.plan.is_summed).then(|| keep(&mut self.layout.values, Kept { place, name, is_count }))
    }

    fn bag(&mut self, rule: usize, feed: usize) -> usize {
        let rule_plan = &self.plan.rules[rule];
        let is_overall = rule_plan.overall_feeds[feed];
        let lookback = rule_plan.lookback_of_feed(feed);
        let series = self.catalog.rules[rule].of_feed(rule_plan, feed);
        if self.scope(is_overall).is_unused() {
            self.rows(is_overall, lookback);
        }
        let is_same = |bag: &Bag| bag.series == series && bag.lookback == lookback;
        if let Some(known) = self.scope(is_overall).bags.iter().position(is_same) {
            return known;
        }
        let mut items = Vec::new();
        for &place in rule_plan.feeds[feed].slots() {
            let name = self.plan.item_names()[place].clone();
            items.push(keep(&mut self.layout.items, Kept { place, name, is_count: false }));
        }
        self.note(lookback);
        let is_set = matches!(rule_plan.feeds[feed], Feed::Distinct { .. });
        let bags = &mut self.scope(is_overall).bags;
        bags.push(Bag { series, lookback, items, is_set });
        bags.len() - 1
    }

    fn statistic(&mut self, rule: usize, index: usize) -> (bool, usize) {
        let rules = &self.plan.rules;
        let is_overall = rules[rule].is_overall_statistic(index);
        let feeds = rules[rule].feeds_of(index).map(|feed| (feed, self.bag(rule, feed))).collect();
        let wanted = Statistic { rule, index, feeds };
        let likeness = |statistic: &Statistic| {
            let model = &rules[statistic.rule].model;
            let bags: Vec<usize> = statistic.feeds.iter().map(|&(_, bag)| bag).collect();
            // Fixed cells are one rule's own.
            let owner = (!model.fixed.is_empty()).then_some((statistic.rule, statistic.index));
            (model.blocks[model.block_of(statistic.index)].kind, bags, owner)
        };
        let statistics = &mut self.scope(is_overall).statistics;
        let place = statistics.iter().position(|known| likeness(known) == likeness(&wanted)).unwrap_or_else(|| {
            statistics.push(wanted);
            statistics.len() - 1
        });
        (is_overall, place)
    }
}

/// Adds to a list unless it has that name, and returns the name's place.
fn keep(list: &mut Vec<Kept>, kept: Kept) -> usize {
    list.iter().position(|known| known.name == kept.name).unwrap_or_else(|| {
        list.push(kept);
        list.len() - 1
    })
}
