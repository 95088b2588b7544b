//! Synopsis diffusion, on synthetic fields.

use std::sync::mpsc;

use geomon::dataflow::diffusion::*;
use geomon::synopses::{FlajoletMartin, Fuse, Item, SynopsisError};
use geomon::timely::dataflow::operators::{Input, Inspect};
use geomon::timely::{self, Config};

use crate::streams::accuracy;

const SCHEMES: [Scheme; 4] = [Scheme::Tree, Scheme::Rings, Scheme::AdaptiveRings, Scheme::Flood];

fn empty() -> FlajoletMartin {
    FlajoletMartin::new(accuracy(0.1, 1)).unwrap()
}

/// Worker 0 feeds every epoch at once, with a reading from each of the first `sensors`.
fn try_run(
    network: &Network,
    sensors: usize,
    epochs: u64,
    workers: usize,
) -> Vec<Result<Delivery<FlajoletMartin>, SynopsisError>> {
    let (network, (sender, deliveries)) = (network.clone(), mpsc::channel());
    let guards = timely::execute(Config::process(workers), move |worker| {
        let sender = sender.clone();
        let mut input = worker.dataflow(|scope| {
            let (input, readings) = scope.new_input::<Vec<_>>();
            readings.diffuse(network.clone(), empty()).inspect(move |delivery| sender.send(delivery.clone()).unwrap());
            input
        });
        for epoch in (0..epochs).filter(|_| worker.index() == 0) {
            input.advance_to(epoch);
            (0..sensors).for_each(|sensor| input.send((sensor, Item::from(sensor).and(epoch))));
        }
    });
    drop(guards.unwrap());
    deliveries.into_iter().collect()
}

fn run(network: &Network, sensors: usize, epochs: u64, workers: usize) -> Vec<Delivery<FlajoletMartin>> {
    try_run(network, sensors, epochs, workers).into_iter().map(Result::unwrap).collect()
}

#[test]
fn the_base_station_has_the_synopsis_of_just_its_sources_on_any_number_of_workers() {
    for scheme in SCHEMES {
        let network = Network::new(Field::random(80, Some(2.0), 1).unwrap(), scheme);
        let network = network.loss(0.4).unwrap().failure(0.1).unwrap().seed(2);
        let deliveries = run(&network, 80, 10, 1);
        assert!(deliveries.iter().map(|delivery| delivery.epoch).eq(0..10));
        assert_eq!(deliveries, run(&network, 80, 10, 3), "{scheme:?}");
        for Delivery { epoch, synopsis, sources, .. } in deliveries {
            let mut direct = empty();
            sources.iter().for_each(|&sensor| direct.update(Item::from(sensor).and(epoch)));
            assert_eq!(synopsis.unwrap(), direct);
            assert!(sources.len() < 80 && sources.iter().all(|&sensor| network.is_alive(sensor)));
        }
    }
}

#[test]
fn a_line_of_sensors_has_its_rings_and_costs() {
    let field = Field::new([0.0, 1.0, 2.0, 3.0, 4.0, -2.5, 6.5].map(|x| [x, 0.0]).into(), Some(1.0)).unwrap();
    assert_eq!(field.rings(), [Some(2), Some(1), Some(0), Some(1), Some(2), None, None]);
    for (scheme, transmissions) in SCHEMES.into_iter().zip([4, 4, 4, 12]) {
        let network = Network::new(field.clone(), scheme);
        let delivery = &run(&network, 7, 1, 2)[0];
        assert_eq!((&delivery.sources[..], delivery.transmissions), (&[0, 1, 2, 3, 4][..], transmissions));
        assert_eq!(run(&network, 1, 1, 2)[0].synopsis.as_ref().unwrap().evaluate().value, 1.0, "a relay is needed");
        assert_eq!(run(&network.loss(1.0).unwrap(), 7, 1, 1)[0].sources, [2]);
    }
}

#[test]
fn adaptive_rings_route_around_failed_sensors_at_no_extra_cost() {
    let settled = |scheme| {
        let network = Network::new(Field::random(300, Some(2.2), 3).unwrap(), scheme);
        let late = run(&network.loss(0.2).unwrap().failure(0.35).unwrap(), 300, 50, 1).split_off(40);
        (late.iter().map(|delivery| delivery.sources.len()).sum::<usize>(), late[0].transmissions)
    };
    let (fixed, adaptive) = (settled(Scheme::Rings), settled(Scheme::AdaptiveRings));
    assert!(adaptive.0 > fixed.0 + fixed.0 / 10 && adaptive.1 == fixed.1, "{fixed:?} against {adaptive:?}");
}

#[test]
fn bad_fields_and_readings_are_errors() {
    assert!(Field::new(vec![[f64::NAN, 0.0]], None).is_err() && Field::random(0, None, 0).is_err());
    let network = Network::new(Field::random(3, None, 0).unwrap(), Scheme::Rings);
    assert!(matches!(try_run(&network, 4, 1, 2)[..], [Err(SynopsisError::OutOfRange { .. })]));
    assert!(network.loss(1.5).is_err());
}
