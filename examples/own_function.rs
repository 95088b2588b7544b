//! A function written in Rust, with no derivatives or bounds: 2x²/(x² + 1) - y, from the paper's Figure 4.

use geomon::timely::dataflow::operators::{Capture, capture::Extract, vec::Map, vec::ToStream};
use geomon::{Expr, Monitor, MonitorStream, Row, Rule, State, Window};

const SITES: u64 = 2;
const ROWS_AT_A_SITE: u64 = 50;
const TICKS: u64 = 10_000;

/// The two sites sit at the figure's drift vectors, and slowly circle them.
fn reading(tick: u64) -> [f64; 2] {
    let ([x, y], angle) = ([[0.45, 0.39], [0.105, 0.055]][(tick % SITES) as usize], tick as f64 / 500.0);
    [x + 0.2 * angle.cos(), y + 0.2 * angle.sin()]
}

fn main() -> Result<(), geomon::BuildError> {
    let [x, y] = Expr::means(["x", "y"]);
    let function = 2.0 * x.pow(2.0) / (x.pow(2.0) + 1.0) - y;
    let monitor =
        Monitor::builder().rule(Rule::new(function.above(0.0))).window(Window::Rows(ROWS_AT_A_SITE)).build()?;
    let answers = geomon::timely::example(move |scope| {
        (0..TICKS)
            .to_stream(scope)
            .monitor(&monitor, |tick| Row::new(tick % SITES, reading(tick)).at(tick))
            .map(|answer| answer.expect("the rows fit the monitor").state)
            .capture()
    });
    let changes: Vec<_> = answers.extract().into_iter().map(|(tick, states)| (tick, states[0])).collect();
    println!("{changes:?}");

    let mut expected: Vec<_> = (0..TICKS).map(|tick| (tick, centrally(tick))).collect();
    expected.dedup_by_key(|&mut (_, state)| state);
    assert!(changes.len() > 4);
    assert_eq!(changes, expected);
    Ok(())
}

fn centrally(tick: u64) -> State {
    let window: Vec<_> = ((tick + 1).saturating_sub(SITES * ROWS_AT_A_SITE)..=tick).map(reading).collect();
    let [x, y] = [0, 1].map(|axis| window.iter().map(|point| point[axis]).sum::<f64>() / window.len() as f64);
    if 2.0 * x * x / (x * x + 1.0) - y > 0.0 { State::Firing } else { State::Ok }
}
