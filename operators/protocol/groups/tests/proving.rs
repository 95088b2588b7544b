//! What is proved over some sites' fences is true of every total of drifts that those hold.

use std::sync::Arc;

use rand::RngExt;

use crate::geometry::{Atlas, Axis, Exact, Fence, Reach, Reading, Side, Sides, Span, Surveyor, Territory};
use crate::protocol::groups::job::GroupRun;
use crate::query::Purpose;
use crate::testing::{Rng, seeded};
use crate::{Monitor, Rule};

/// Each count is of some of its base's rows.
fn vector(rng: &mut Rng, axes: &[Axis], most_rows: f64) -> Vec<f64> {
    let mut vector: Vec<f64> = Vec::new();
    for axis in axes {
        vector.push(match *axis {
            Axis::Count { base } => rng.random_range(0.0..=vector[base]).round(),
            Axis::Value { base } => vector[base] * rng.random_range(0.0..4.0),
            Axis::Rows | Axis::Churn => rng.random_range(0.0..=most_rows).round(),
        });
    }
    vector
}

fn fence(rng: &mut Rng, axes: &[Axis]) -> Fence {
    let mut sides = |axis: &Axis| {
        let slopes = if axis.base().is_some() { [0.0, 0.5, 1.0, 3.0] } else { [0.0; 4] };
        let mut side = || Side { room: rng.random_range(0.0..6.0), slope: slopes[rng.random_range(0..4)] };
        Sides { low: side(), high: side() }
    };
    Fence(axes.iter().map(&mut sides).collect())
}

/// A vector that a site which has told another may have without speaking.
fn silent_vector(rng: &mut Rng, axes: &[Axis], fence: &Fence, told: &[f64]) -> Vec<f64> {
    let is_silent = |now: &Vec<f64>| {
        let drift: Vec<f64> = now.iter().zip(told).map(|(now, told)| now - told).collect();
        fence.holds(axes, told, &drift)
    };
    (0..40).map(|_| vector(rng, axes, told[0] + 6.0)).find(is_silent).unwrap_or_else(|| told.to_vec())
}

fn total(vectors: &[Vec<f64>]) -> Vec<Exact> {
    let mut total = vec![Exact::default(); vectors[0].len()];
    for vector in vectors {
        for (sum, &number) in total.iter_mut().zip(vector) {
            sum.add(number);
        }
    }
    total
}

fn grouped(condition: &str) -> Arc<GroupRun> {
    let monitor = Monitor::builder().grouped().rule(Rule::parse(condition).unwrap()).build().unwrap();
    GroupRun::new(monitor.job.clone(), None)
}

fn reading(run: &GroupRun) -> Reading<'_> {
    let function = &run.plan().rules[0].model.function;
    Reading { function, axes: &run.layout.rules[0].axes, values: &[], spans: &[], rows: 0, age: 0 }
}

/// What some sites have last told, and their fences.
struct Sites<'a> {
    axes: &'a [Axis],
    told: Vec<Vec<f64>>,
    fences: Vec<Fence>,
}

impl<'a> Sites<'a> {
    fn random(rng: &mut Rng, axes: &'a [Axis], most_rows: f64) -> Self {
        let told: Vec<_> = (0..rng.random_range(1..4)).map(|_| vector(rng, axes, most_rows)).collect();
        let fences = told.iter().map(|_| fence(rng, axes)).collect();
        Self { axes, told, fences }
    }

    /// Wherever their total can be while they are silent.
    fn territory(&self) -> Territory {
        let mut reach = Reach::like(&self.fences[0]);
        for (fence, told) in self.fences.iter().zip(&self.told) {
            reach.add(self.axes, fence, told);
        }
        let mut territory = Territory::default();
        territory.extend(self.axes, &total(&self.told), &reach);
        territory
    }

    /// One such total, if it has rows.
    fn silent_total(&self, rng: &mut Rng) -> Option<Territory> {
        let sites = self.fences.iter().zip(&self.told);
        let now: Vec<_> = sites.map(|(fence, told)| silent_vector(rng, self.axes, fence, told)).collect();
        let mut point = Territory::default();
        point.extend(self.axes, &total(&now), &Reach::like(&self.fences[0]));
        now.iter().any(|vector| vector[0] > 0.0).then_some(point)
    }
}

#[test]
fn a_proved_state_is_that_of_every_total_which_the_fences_allow() {
    let mut proofs = 0;
    for mut rng in seeded(400) {
        let rng = &mut rng;
        let value = ["avg(x)", "sum(x) / count(*)", "count(x) / count(*)", "sum(x) - count(x)"][rng.random_range(0..4)];
        let run = grouped(&format!("{value} > {}", 30f64.powf(rng.random_range(-0.5..1.0))));
        let Purpose::Watch { condition, .. } = run.plan().rules[0].purpose else { unreachable!() };
        let reading = reading(&run);

        let sites = Sites::random(rng, &run.layout.own.axes, 8.0);
        let mut surveyor = Surveyor::default();
        let territory = sites.territory();
        let state = surveyor.evaluate(&territory, reading).values[condition];
        if !surveyor.proves(&territory, reading, 1.0, (condition, Span::exactly(state)), 600) {
            continue;
        }

        proofs += 1;
        for now in (0..60).filter_map(|_| sites.silent_total(rng)) {
            let truth = surveyor.evaluate(&now, reading).values[condition];
            assert!(truth.total_cmp(&state).is_eq(), "{value}: from {:?} to {now:?} in {:?}", sites.told, sites.fences);
        }
    }
    assert!(proofs > 40, "only {proofs} proofs were made");
}

#[test]
fn an_atlas_proves_only_what_is_true_whatever_it_was_asked_before() {
    let mut proofs = 0;
    let mut refusals = 0;
    for mut rng in seeded(30) {
        let rng = &mut rng;
        let value = ["count(x) * count(x) / count(*)", "3 * count(x) - count(*)", "count(x)"][rng.random_range(0..3)];
        let run = grouped(&format!("{value} > {}", rng.random_range(15..50)));
        let Purpose::Watch { condition, .. } = run.plan().rules[0].purpose else { unreachable!() };
        let (reading, axes) = (reading(&run), &run.layout.own.axes);
        let fails = (condition, Span::exactly(0.0));
        assert!(Atlas::can_chart(axes, &[]));

        let mut universe = Territory::default();
        universe.extend(axes, &[], &Atlas::everywhere(axes, 0, 1.0));
        let blank = || Atlas::new(&universe, 0);
        let mut shared = blank();
        let mut surveyor = Surveyor::default();
        for _ in 0..20 {
            let sites = Sites::random(rng, axes, 30.0);
            let found = shared.proves(&mut surveyor, &sites.territory(), reading, fails);
            assert_eq!(found, blank().proves(&mut surveyor, &sites.territory(), reading, fails));
            if found != Some(true) {
                refusals += 1;
                continue;
            }

            proofs += 1;
            for now in (0..30).filter_map(|_| sites.silent_total(rng)) {
                let truth = surveyor.evaluate(&now, reading).values[condition];
                assert_eq!(truth, 0.0, "{value}: from {:?} to {now:?} in {:?}", sites.told, sites.fences);
            }
        }
    }
    assert!(proofs > 60 && refusals > 60, "{proofs} proofs and {refusals} refusals");
}
