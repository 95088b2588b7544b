//! What is proved over some sites' fences is true of every total of drifts that those hold.

use rand::RngExt;

use crate::geometry::{Axis, Exact, Fence, Reach, Reading, Side, Sides, Span, Surveyor, Territory};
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

#[test]
fn a_proved_state_is_that_of_every_total_which_the_fences_allow() {
    let mut proofs = 0;
    for mut rng in seeded(400) {
        let rng = &mut rng;
        let value = ["avg(x)", "sum(x) / count(*)", "count(x) / count(*)", "sum(x) - count(x)"][rng.random_range(0..4)];
        let rule = Rule::parse(&format!("{value} > {}", 30f64.powf(rng.random_range(-0.5..1.0)))).unwrap();
        let run = GroupRun::new(Monitor::builder().grouped().rule(rule).build().unwrap().job.clone(), None);
        let plan = &run.plan().rules[0];
        let Purpose::Watch { condition, .. } = plan.purpose else { unreachable!() };
        let axes = &run.layout.own.axes;
        let reading = Reading {
            function: &plan.model.function,
            axes: &run.layout.rules[0].axes,
            values: &[],
            spans: &[],
            rows: 0,
            age: 0,
        };
        let territory_of = |vectors: &[Vec<f64>], reach: &Reach| {
            let mut territory = Territory::default();
            territory.extend(axes, &total(vectors), reach);
            territory
        };

        let told: Vec<_> = (0..rng.random_range(1..4)).map(|_| vector(rng, axes, 8.0)).collect();
        let fences: Vec<_> = told.iter().map(|_| fence(rng, axes)).collect();
        let still = Reach::like(&fences[0]);
        let mut reach = still.clone();
        for (fence, told) in fences.iter().zip(&told) {
            reach.add(axes, fence, told);
        }
        let mut surveyor = Surveyor::default();
        let territory = territory_of(&told, &reach);
        let state = surveyor.evaluate(&territory, reading).values[condition];
        if !surveyor.proves(&territory, reading, 1.0, (condition, Span::exactly(state)), 600) {
            continue;
        }

        proofs += 1;
        for _ in 0..60 {
            let now: Vec<_> = fences.iter().zip(&told).map(|(it, told)| silent_vector(rng, axes, it, told)).collect();
            let truth = surveyor.evaluate(&territory_of(&now, &still), reading).values[condition];
            let has_rows = now.iter().any(|vector| vector[0] > 0.0);
            assert!(!has_rows || truth.total_cmp(&state).is_eq(), "{value}: from {told:?} to {now:?} in {fences:?}");
        }
    }
    assert!(proofs > 40, "only {proofs} proofs were made");
}
