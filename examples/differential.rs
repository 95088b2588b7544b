//! A differential pipeline: pages whoever is on call for a product while its prices in the shops are far apart.

use geomon::differential_dataflow::input::Input;
use geomon::timely::dataflow::operators::{Capture, Inspect, capture::Extract};
use geomon::{Monitor, MonitorCollection, Row, Rule};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let monitor = Monitor::builder().rule(Rule::parse("stddev_pop(price) / avg(price) > 0.2")?).keyed().build()?;
    let pages = geomon::timely::execute_directly(move |worker| {
        let (mut offers, mut on_call, pages) = worker.dataflow(|scope| {
            let (offer_input, offers) = scope.new_collection::<(&str, &str, u32), isize>();
            let (rota_input, on_call) = scope.new_collection::<(String, String), isize>();
            let (firing, errors) =
                offers.firing(&monitor, |(shop, product, price)| Row::new(shop, [f64::from(price)]).keyed(product));
            errors.inspect(|error| panic!("the monitor stopped: {error}"));
            let pages = firing
                .flat_map(|alert| alert.key.map(|product| product.to_string()))
                .map(|product| (product, ()))
                .join_map(on_call, |product, (), person| format!("{person}: {product}"))
                .consolidate();
            (offer_input, rota_input, pages.inner.capture())
        });
        let mut rota = |person: &str, product: &str, time, diff| {
            on_call.update_at((product.to_owned(), person.to_owned()), time, diff);
        };
        rota("Ada", "tea", 0, 1);
        rota("Ben", "rice", 0, 1);
        for (shop, tea, rice) in [("north", 100, 50), ("south", 110, 55), ("west", 105, 45)] {
            offers.update_at((shop, "tea", tea), 0, 1);
            offers.update_at((shop, "rice", rice), 0, 1);
        }
        // A slipped digit at time 1, a change of shift at 2, and the correction at 3.
        offers.update_at(("west", "tea", 105), 1, -1);
        offers.update_at(("west", "tea", 15), 1, 1);
        rota("Ada", "tea", 2, -1);
        rota("Cy", "tea", 2, 1);
        offers.update_at(("west", "tea", 15), 3, -1);
        offers.update_at(("west", "tea", 115), 3, 1);
        pages
    });

    let pages: Vec<_> = pages.extract().into_iter().flat_map(|(_, updates)| updates).collect();
    let mut changes: Vec<_> = pages.iter().map(|(page, time, diff)| (*time, page.as_str(), *diff)).collect();
    changes.sort_unstable();
    println!("{changes:?}");
    assert_eq!(changes, [(1, "Ada: tea", 1), (2, "Ada: tea", -1), (2, "Cy: tea", 1), (3, "Cy: tea", -1)]);
    Ok(())
}
