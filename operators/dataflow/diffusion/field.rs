//! Where the sensors stand, and who can hear whom.

use std::collections::VecDeque;

use crate::synopses::{Random, SynopsisError};

const MAX_SENSORS: usize = 10_000;
/// The default range, as a multiple of the least that connects the field.
const RANGE_MARGIN: f64 = 2.0;

/// Sensors on a plane, numbered from 0. Each hears those within the radio range.
///
/// The sensor nearest the centre is the base station, and a sensor's ring is its number of hops from there.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    positions: Vec<[f64; 2]>,
    range: f64,
    base: usize,
    neighbours: Vec<Vec<u32>>,
    rings: Vec<Option<u32>>,
}

impl Field {
    /// Up to 10,000 sensors at these positions. The range defaults to twice the least that connects them all.
    pub fn new(positions: Vec<[f64; 2]>, range: Option<f64>) -> Result<Self, SynopsisError> {
        check_size(positions.len())?;
        for &coordinate in positions.as_flattened() {
            SynopsisError::require(
                coordinate.abs() <= 1e150,
                "a sensor's coordinate",
                "within 1e150 of 0",
                coordinate,
            )?;
        }
        if let Some(range) = range {
            SynopsisError::require(range > 0.0 && range.is_finite(), "the radio range", "above 0 and finite", range)?;
        }
        let range = range.unwrap_or_else(|| RANGE_MARGIN * connecting_range(&positions));
        let sensors = 0..positions.len();
        let centre = [0, 1].map(|axis| positions.iter().map(|at| at[axis]).sum::<f64>() / positions.len() as f64);
        let base = nearest(&positions, centre, sensors.clone()).unwrap_or(0);
        let in_range = |a: usize| {
            let hears = |&b: &usize| a != b && distance(positions[a], positions[b]) <= range;
            sensors.clone().filter(hears).map(|b| b as u32).collect()
        };
        let neighbours: Vec<Vec<u32>> = sensors.clone().map(in_range).collect();
        Ok(Self { rings: hops_from(base, &neighbours), positions, range, base, neighbours })
    }

    /// A synthetic field: sensors placed uniformly at random in a square, one to each unit of area.
    pub fn random(sensors: usize, range: Option<f64>, seed: u64) -> Result<Self, SynopsisError> {
        check_size(sensors)?;
        let mut random = Random::new(seed);
        let side = (sensors as f64).sqrt();
        Self::new((0..sensors).map(|_| [side * random.unit(), side * random.unit()]).collect(), range)
    }

    /// Each sensor's position.
    pub fn positions(&self) -> &[[f64; 2]] {
        &self.positions
    }

    /// How far a transmission carries.
    pub fn range(&self) -> f64 {
        self.range
    }

    /// The base station.
    pub fn base(&self) -> usize {
        self.base
    }

    /// Each sensor's ring, unless no path leads from it to the base station.
    pub fn rings(&self) -> &[Option<u32>] {
        &self.rings
    }

    pub(super) fn neighbours(&self, sensor: usize) -> impl Iterator<Item = usize> {
        self.neighbours[sensor].iter().map(|&neighbour| neighbour as usize)
    }

    /// The sensor's parent in the spanning tree: its nearest neighbour in the next ring inward.
    pub(super) fn parent(&self, sensor: usize) -> Option<usize> {
        let inward = self.neighbours(sensor).filter(|&neighbour| self.rings[neighbour] < self.rings[sensor]);
        nearest(&self.positions, self.positions[sensor], inward)
    }
}

fn check_size(sensors: usize) -> Result<(), SynopsisError> {
    let fits = (1..=MAX_SENSORS).contains(&sensors);
    SynopsisError::require(fits, "the number of sensors", "from 1 to the limit of 10000", sensors as f64)
}

fn distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    let across = a[0] - b[0];
    let along = a[1] - b[1];
    (across * across + along * along).sqrt()
}

fn nearest(positions: &[[f64; 2]], to: [f64; 2], among: impl Iterator<Item = usize>) -> Option<usize> {
    among.min_by(|&a, &b| distance(positions[a], to).total_cmp(&distance(positions[b], to)))
}

/// The longest edge of a minimum spanning tree, by Prim's algorithm.
fn connecting_range(positions: &[[f64; 2]]) -> f64 {
    let mut outside: Vec<_> = positions.iter().map(|&at| (at, distance(at, positions[0]))).collect();
    let mut longest: f64 = 0.0;
    while let Some(next) = (0..outside.len()).min_by(|&a, &b| outside[a].1.total_cmp(&outside[b].1)) {
        let (joined, edge) = outside.swap_remove(next);
        longest = longest.max(edge);
        for (at, gap) in &mut outside {
            *gap = gap.min(distance(*at, joined));
        }
    }
    longest
}

fn hops_from(base: usize, neighbours: &[Vec<u32>]) -> Vec<Option<u32>> {
    let mut hops = vec![None; neighbours.len()];
    hops[base] = Some(0);
    let mut queue = VecDeque::from([(base, 0)]);
    while let Some((sensor, reached)) = queue.pop_front() {
        for &neighbour in &neighbours[sensor] {
            if hops[neighbour as usize].is_none() {
                hops[neighbour as usize] = Some(reached + 1);
                queue.push_back((neighbour as usize, reached + 1));
            }
        }
    }
    hops
}
