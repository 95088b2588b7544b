//! What to watch or track.

use super::expr::Expr;
use crate::geometry::Tolerance;
use crate::synopses::Window;

/// A condition to alert on, or a value to track.
///
/// ```
/// use geomon::{Expr, Rule, Tolerance};
///
/// let overload = Rule::parse("avg(load) > 50")?.hold_for(60).clear_when(Expr::parse("avg(load) < 40")?);
/// let diversity = Rule::track(Expr::parse("entropy(port)")?, Tolerance::Absolute(0.1));
/// assert!(Rule::parse("load > 50").is_err());
/// # Ok::<(), geomon::QueryError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rule {
    pub(crate) expr: Expr,
    pub(crate) tolerance: Option<Tolerance>,
    pub(crate) hold: u64,
    pub(crate) clear: Option<Expr>,
    pub(crate) name: Option<String>,
    pub(crate) window: Option<Window>,
}

impl Rule {
    /// Alerts on a condition.
    pub fn new(condition: Expr) -> Self {
        Self { expr: condition, tolerance: None, hold: 0, clear: None, name: None, window: None }
    }

    /// Tracks a value: the latest reading is within the tolerance at every tick.
    pub fn track(value: Expr, tolerance: Tolerance) -> Self {
        Self { tolerance: Some(tolerance), ..Self::new(value) }
    }

    /// Names the rule. A resumed job that allows changes matches rules by name, and otherwise by condition.
    ///
    /// ```
    /// let overload = geomon::Rule::parse("avg(load) > 50")?.named("overload");
    /// # Ok::<(), geomon::QueryError>(())
    /// ```
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Gives the rule a window of its own, in place of the job's. All rules still share each site's rows.
    ///
    /// ```
    /// use geomon::{Monitor, Rule, Window};
    ///
    /// let brief = Rule::parse("avg(load) > 90")?.window(Window::Span(60));
    /// let lasting = Rule::parse("avg(load) > 50")?;
    /// let monitor = Monitor::builder().rule(brief).rule(lasting).window(Window::Span(3_600)).build()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn window(self, window: Window) -> Self {
        Self { window: Some(window), ..self }
    }

    /// Fires only once the condition has been true for `ticks` on end.
    #[must_use]
    pub fn hold_for(self, ticks: u64) -> Self {
        Self { hold: ticks, ..self }
    }

    /// Once firing, recovers only at a tick when this is true and the rule's own condition false.
    #[must_use]
    pub fn clear_when(self, condition: Expr) -> Self {
        Self { clear: Some(condition), ..self }
    }

    pub(crate) fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        [&mut self.expr].into_iter().chain(&mut self.clear)
    }
}
