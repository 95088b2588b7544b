//! One key's estimates and states over time, thinned so that they do not grow with the run.

use geomon::Tick;

/// A history is thinned to a few points in each of this many slices of time, about two pixels each.
const SLICES: u64 = 400;
pub(super) const MAX_POINTS: usize = 2000;

/// In rising order of what must not be lost in thinning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    Ok,
    Undefined,
    Firing,
}

/// What the coordinator knows of a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reading {
    /// The value is finite. The range, if there is one, is proved to hold the true value.
    Estimate {
        value: f64,
        range: Option<(f64, f64)>,
    },
    Undefined,
    /// The coordinator holds nothing for the key.
    Unfollowed,
}

impl Reading {
    pub(crate) fn new(value: Option<f64>, range: Option<(f64, f64)>) -> Self {
        value.filter(|value| value.is_finite()).map_or(Self::Undefined, |value| Self::Estimate { value, range })
    }

    pub(super) fn value(self) -> Option<f64> {
        if let Self::Estimate { value, .. } = self { Some(value) } else { None }
    }

    pub(super) fn range(self) -> Option<(f64, f64)> {
        if let Self::Estimate { range, .. } = self { range } else { None }
    }
}

/// In each list, ticks do not fall, and a point holds until the next.
#[derive(Default)]
pub(super) struct History {
    pub(super) readings: Vec<(Tick, Reading)>,
    pub(super) states: Vec<(Tick, State)>,
}

impl History {
    pub(super) fn read(&mut self, at: Tick, reading: Reading) {
        push_thinning(&mut self.readings, at, reading);
    }

    pub(super) fn change(&mut self, at: Tick, state: State) {
        push_thinning(&mut self.states, at, state);
    }
}

/// How a kind of point is thinned.
trait Point: Copy + PartialEq {
    /// The places of those in a slice of time that must stay.
    fn notable(slice: &[(Tick, Self)]) -> [Option<usize>; 2];

    /// Takes on the time of a later point that is dropped.
    fn absorb(&mut self, _dropped: Self) {}
}

impl Point for State {
    fn notable(slice: &[(Tick, Self)]) -> [Option<usize>; 2] {
        [(0..slice.len()).max_by_key(|&place| slice[place].1), None]
    }
}

impl Point for Reading {
    fn notable(slice: &[(Tick, Self)]) -> [Option<usize>; 2] {
        let values = || slice.iter().enumerate().filter_map(|(place, point)| Some((place, point.1.value()?)));
        let by_value = |a: &(usize, f64), b: &(usize, f64)| a.1.total_cmp(&b.1);
        [values().min_by(by_value), values().max_by(by_value)].map(|extreme| extreme.map(|(place, _)| place))
    }

    /// The range widens, so that it still holds the true value for as long as it is drawn.
    fn absorb(&mut self, dropped: Self) {
        if let (Self::Estimate { range, .. }, Self::Estimate { range: later, .. }) = (self, dropped) {
            *range = range.zip(later).map(|(own, later)| (own.0.min(later.0), own.1.max(later.1)));
        }
    }
}

fn push_thinning<T: Point>(points: &mut Vec<(Tick, T)>, at: Tick, point: T) {
    match points.last() {
        Some(&(_, last)) if last == point => return,
        Some(&(latest, _)) => points.push((at.max(latest), point)),
        None => points.push((at, point)),
    }
    if points.len() >= MAX_POINTS {
        *points = thinned(points);
    }
}

/// Keeps of each slice of time its first and last points, and the notable ones.
fn thinned<T: Point>(points: &[(Tick, T)]) -> Vec<(Tick, T)> {
    let start = points[0].0;
    let width = (points[points.len() - 1].0 - start) / SLICES + 1;
    let mut kept: Vec<(Tick, T)> = Vec::new();
    for slice in points.chunk_by(|a, b| (a.0 - start) / width == (b.0 - start) / width) {
        let notable = T::notable(slice);
        for (place, &point) in slice.iter().enumerate() {
            if place == 0 || place == slice.len() - 1 || notable.contains(&Some(place)) {
                kept.push(point);
            } else if let Some((_, before)) = kept.last_mut() {
                before.absorb(point.1);
            }
        }
    }
    kept
}
