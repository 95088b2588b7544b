//! Which of the faults in a program's steps matter.
//!
//! Every step runs on every row, even one that a filter drops or a `CASE` sends the other way. SQL would not have
//! computed it there, so a fault counts only if the row's results rest on it.

use super::registers::Registers;
use super::slot::Slot;
use super::step::{Register, Step};
use crate::geometry::Node;

/// All that a job takes from a row.
#[derive(Clone, Copy)]
pub(in crate::query) struct Uses<'a, Terms> {
    /// The gate of the job's filter.
    pub(in crate::query) keep: Option<Register>,
    pub(in crate::query) terms: Terms,
    pub(in crate::query) slots: &'a [Slot],
}

impl Registers<'_> {
    /// The first row whose results rest on a fault, and that fault.
    #[inline]
    pub(in crate::query) fn first_fault(
        &self,
        uses: Uses<impl Iterator<Item = Register> + Clone>,
    ) -> Option<(usize, &str)> {
        self.faults.iter().find_map(|(&row, own)| {
            let faults = self.spread(row, own);
            let is_open = |gate: Register| self.numbers(gate)[row] == 1.0;
            if let Some(keep) = uses.keep.filter(|&keep| !is_open(keep) || faults[keep].is_some()) {
                return Some((row, faults[keep]?));
            }
            let in_slot = |slot: &Slot| faults[slot.gate].or(faults[slot.register].filter(|_| is_open(slot.gate)));
            let in_terms = uses.terms.clone().find_map(|term| faults[term]);
            Some((row, in_terms.or_else(|| uses.slots.iter().find_map(in_slot))?))
        })
    }

    /// For each register, a fault on which its value in a row rests.
    fn spread<'f>(&self, row: usize, own: &'f [(Register, String)]) -> Vec<Option<&'f str>> {
        let mut faults = vec![None; self.program.steps.len()];
        for (register, problem) in own {
            faults[*register] = Some(problem.as_str());
        }
        for (register, step) in self.program.steps.iter().enumerate() {
            let is_soundly_zero = |operand: Register| faults[operand].is_none() && self.numbers(operand)[row] == 0.0;
            let inherited = match *step {
                Step::Mask(a, b) | Step::Number(Node::And(a, b)) if is_soundly_zero(a) || is_soundly_zero(b) => None,
                Step::Choose { condition, then, otherwise }
                | Step::Number(Node::Select { condition, then, otherwise }) => {
                    let chosen = if self.numbers(condition)[row] == 1.0 { then } else { otherwise };
                    faults[condition].or(faults[chosen])
                }
                _ => step.operands().into_iter().find_map(|operand| faults[operand]),
            };
            faults[register] = inherited.or(faults[register]);
        }
        faults
    }
}
