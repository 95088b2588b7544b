//! Counts a synthetic field of 600 sensors over links that lose 30% of messages, by a tree and by rings.

use std::sync::mpsc;

use geomon::dataflow::diffusion::{Diffuse, Field, Network, Scheme};
use geomon::synopses::{Accuracy, FlajoletMartin, Item, SynopsisError};
use geomon::timely::dataflow::operators::{Inspect, vec::ToStream};

const SENSORS: usize = 600;

/// The base station's count in one epoch, and the transmissions that it took.
fn count(scheme: Scheme) -> Result<(f64, u64), SynopsisError> {
    let network = Network::new(Field::random(SENSORS, None, 0)?, scheme).loss(0.3)?;
    let template = FlajoletMartin::new(Accuracy::default())?;
    let (sender, deliveries) = mpsc::channel();
    geomon::timely::example(move |scope| {
        (0..SENSORS)
            .map(|sensor| (sensor, Item::from(sensor)))
            .to_stream(scope)
            .diffuse(network, template)
            .inspect(move |delivery| sender.send(delivery.clone()).expect("the receiver outlives the dataflow"));
    });
    let delivery = deliveries.recv().expect("one epoch gives one delivery")?;
    Ok((delivery.synopsis.map_or(0.0, |synopsis| synopsis.estimate().value), delivery.transmissions))
}

fn main() -> Result<(), SynopsisError> {
    let (tree, rings) = (count(Scheme::Tree)?, count(Scheme::Rings)?);
    println!("tree:  {} of {SENSORS} sensors, in {} transmissions", tree.0, tree.1);
    println!("rings: {} of {SENSORS} sensors, in {} transmissions", rings.0, rings.1);

    let error = |count: f64| (count / SENSORS as f64 - 1.0).abs();
    assert!(error(rings.0) <= error(tree.0) / 3.0);
    assert_eq!(rings.1, tree.1);
    Ok(())
}
