//! What the sites of a grouped job keep: of each row, for each key, and over all keys. Rules share all of it by name.

use crate::Tick;
use crate::geometry::{Axis, Term};
use crate::query::{Feed, Plan};
use crate::snapshot::{Catalog, Series};

/// The name of the term that every row adds 1 to, which is the first axis.
const ALL_ROWS: &str = "count(*)";

#[derive(Debug, Default)]
pub(super) struct Layout {
    /// A row's *values* and *items*: the place of each among those that the plan gives. A value is a term, unless
    /// that follows from others.
    pub(super) values: Vec<Kept>,
    pub(super) items: Vec<Kept>,
    pub(super) own: Scope,
    /// Without axes if no rule has an `overall`.
    pub(super) overall: Scope,
    pub(super) rules: Vec<RuleLayout>,
}

#[derive(Debug)]
pub(super) struct Kept {
    pub(super) place: usize,
    pub(super) name: String,
    /// It is always 0 or 1.
    pub(super) is_count: bool,
}

/// One vector: that of a key's rows, or of all. Its axes are the rows, then each sum, and then two for each bag.
#[derive(Debug, Default)]
pub(super) struct Scope {
    pub(super) axes: Vec<Axis>,
    pub(super) sums: Vec<Sum>,
    pub(super) bags: Vec<Bag>,
}

#[derive(Debug)]
pub(super) struct Sum {
    pub(super) series: Series,
    /// The row's value that it adds up, times a second if it is a sum of products.
    pub(super) value: usize,
    pub(super) factor: Option<usize>,
}

/// How often each item, or pair of items, occurs.
#[derive(Debug)]
pub(super) struct Bag {
    pub(super) series: Series,
    pub(super) items: Vec<usize>,
    /// The first rule to read it, and its feed there.
    pub(super) rule: usize,
    pub(super) feed: usize,
    /// Only whether a site has an item matters, and not how often.
    pub(super) is_set: bool,
}

/// How a rule's function reads the two vectors.
#[derive(Debug)]
pub(super) struct RuleLayout {
    /// For each coordinate its axis, with those of the overall vector counted after the key's own.
    pub(super) axes: Vec<usize>,
    /// For each statistic: whether it is overall, and its bag there.
    pub(super) bags: Vec<(bool, usize)>,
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

    fn lack_of(&self, axis: usize) -> Option<Tick> {
        self.sums.get(axis.checked_sub(1)?)?.series.lacks_through
    }
}

impl Layout {
    pub(super) fn new(plan: &Plan, catalog: &Catalog) -> Self {
        let mut builder = Builder { plan, catalog, layout: Self::default() };
        builder.layout.own.axes.push(Axis::Rows);
        let mut sums = Vec::new();
        let mut bags = Vec::new();
        for (rule, rule_plan) in plan.rules.iter().enumerate() {
            sums.push((0..rule_plan.model.width()).map(|coordinate| builder.sum(rule, coordinate)).collect::<Vec<_>>());
            bags.push((0..rule_plan.feeds.len()).map(|feed| builder.bag(rule, feed)).collect());
        }
        let mut layout = builder.layout;
        for scope in [&mut layout.own, &mut layout.overall] {
            scope.axes.extend(std::iter::repeat_n(Axis::Churn, 2 * scope.bags.len()));
        }
        for ((rule_plan, mut axes), bags) in plan.rules.iter().zip(sums).zip(bags) {
            for (axis, _) in axes.iter_mut().zip(&rule_plan.overall_terms).filter(|(_, is_overall)| **is_overall) {
                *axis += layout.own.axes.len();
            }
            layout.rules.push(RuleLayout { axes, bags });
        }
        layout
    }

    pub(super) fn scope(&self, is_overall: bool) -> &Scope {
        if is_overall { &self.overall } else { &self.own }
    }
}

struct Builder<'a> {
    plan: &'a Plan,
    catalog: &'a Catalog,
    layout: Layout,
}

impl Builder<'_> {
    fn scope(&mut self, is_overall: bool) -> &mut Scope {
        let scope = if is_overall { &mut self.layout.overall } else { &mut self.layout.own };
        if scope.is_unused() {
            scope.axes.push(Axis::Rows);
        }
        scope
    }

    fn term_place(&self, rule: usize, coordinate: usize) -> usize {
        self.plan.rules[rule].terms().start + coordinate
    }

    /// The axis of a rule's coordinate, in its scope.
    fn sum(&mut self, rule: usize, coordinate: usize) -> usize {
        let rule_plan = &self.plan.rules[rule];
        let is_overall = rule_plan.overall_terms[coordinate];
        let series = self.catalog.rules[rule].of_term(coordinate).clone();
        let is_all_rows = self.plan.term_names()[self.term_place(rule, coordinate)] == ALL_ROWS;
        let scope = self.scope(is_overall);
        if is_all_rows && series.lacks_through.is_none() {
            return 0;
        }
        if let Some(known) = scope.sums.iter().position(|sum| sum.series == series) {
            return 1 + known;
        }

        let base = rule_plan.bases[coordinate].map_or(0, |base| self.sum(rule, base));
        // A count that a change of rules added lacks some rows, and so may be less than one that it should include.
        let base = if self.scope(is_overall).lack_of(base) <= series.lacks_through { base } else { 0 };
        let term = rule_plan.model.terms[coordinate];
        let sum = match term {
            Term::Product { a, b, .. } => Sum { series, value: self.value(rule, a), factor: Some(self.value(rule, b)) },
            Term::Count | Term::Value => Sum { series, value: self.value(rule, coordinate), factor: None },
        };
        let scope = self.scope(is_overall);
        scope.axes.push(if term == Term::Count { Axis::Count { base } } else { Axis::Value { base } });
        scope.sums.push(sum);
        scope.sums.len()
    }

    fn value(&mut self, rule: usize, coordinate: usize) -> usize {
        let place = self.term_place(rule, coordinate);
        let is_count = self.plan.rules[rule].model.terms[coordinate] == Term::Count;
        keep(&mut self.layout.values, Kept { place, name: self.plan.term_names()[place].clone(), is_count })
    }

    fn bag(&mut self, rule: usize, feed: usize) -> (bool, usize) {
        let rule_plan = &self.plan.rules[rule];
        let is_overall = rule_plan.overall_feeds[feed];
        let series = self.catalog.rules[rule].of_feed(rule_plan, feed);
        if let Some(known) = self.scope(is_overall).bags.iter().position(|bag| bag.series == series) {
            return (is_overall, known);
        }
        let mut items = Vec::new();
        for &place in rule_plan.feeds[feed].slots() {
            let name = self.plan.item_names()[place].clone();
            items.push(keep(&mut self.layout.items, Kept { place, name, is_count: false }));
        }
        let is_set = matches!(rule_plan.feeds[feed], Feed::Distinct { .. });
        let bags = &mut self.scope(is_overall).bags;
        bags.push(Bag { series, items, rule, feed, is_set });
        (is_overall, bags.len() - 1)
    }
}

/// Adds to a list unless it has that name, and returns the name's place.
fn keep(list: &mut Vec<Kept>, kept: Kept) -> usize {
    list.iter().position(|known| known.name == kept.name).unwrap_or_else(|| {
        list.push(kept);
        list.len() - 1
    })
}
