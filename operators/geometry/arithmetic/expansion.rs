//! A real number as any number of doubles.

use smallvec::SmallVec;

/// The rounded sum and what rounding lost.
#[inline(always)]
pub(crate) fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// Doubles that do not overlap, smallest first, and none of them zero (Shewchuk's expansions).
#[derive(Clone, Debug, Default)]
pub(super) struct Expansion(SmallVec<[f64; 6]>);

impl Expansion {
    #[inline]
    pub(super) fn parts(&self) -> &[f64] {
        &self.0
    }

    pub(super) fn add(&mut self, mut carry: f64) {
        if carry == 0.0 {
            return;
        }
        let parts = self.0.as_mut_slice();
        let mut kept = 0;
        for index in 0..parts.len() {
            let (sum, lost) = two_sum(carry, parts[index]);
            carry = sum;
            if lost != 0.0 {
                parts[kept] = lost;
                kept += 1;
            }
        }
        self.0.truncate(kept);
        if carry != 0.0 {
            self.0.push(carry);
        }
    }

    /// The nearest double.
    pub(super) fn rounded(&self) -> f64 {
        let mut parts = self.0.iter().rev();
        let mut total = parts.next().copied().unwrap_or(0.0);
        while let Some(&part) = parts.next() {
            let (sum, lost) = two_sum(total, part);
            total = sum;
            if lost != 0.0 {
                // What looked like a tie is none if smaller parts lean the same way.
                let leans = parts.next().is_some_and(|&next| (next < 0.0) == (lost < 0.0));
                let rounded_away = total + 2.0 * lost;
                return if leans && rounded_away - total == 2.0 * lost { rounded_away } else { total };
            }
        }
        total
    }
}
