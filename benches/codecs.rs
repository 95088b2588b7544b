//! Encoding and decoding a synopsis: the versioned format beside bincode and, with that feature, abomonation.
//!
//! A synopsis's serde form wraps the versioned bytes, so bincode is given what a derived one would hold: its accuracy
//! and as many 64-bit counters as it has. Only the versioned format checks what it decodes.

use std::hint::black_box;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion};
use geomon::synopses::{Accuracy, Ams, FlajoletMartin, Item, Synopsis};

type Group<'a> = BenchmarkGroup<'a, WallTime>;

fn versioned_and_bincode<S: Synopsis>(group: &mut Group, synopsis: &S) {
    let bytes = synopsis.to_bytes();
    assert_eq!(S::from_bytes(&bytes).unwrap().to_bytes(), bytes);
    group.bench_function("encode/versioned", |bencher| bencher.iter(|| black_box(synopsis).to_bytes()));
    group.bench_function("decode/versioned", |bencher| bencher.iter(|| S::from_bytes(black_box(&bytes)).unwrap()));

    // Bincode's integers have a fixed width, so their values change neither its time nor its size.
    let counters = (0..(synopsis.size() - size_of::<S>()) / 8).map(|index| Item::from(index).to_hash());
    let bare: (Accuracy, Vec<u64>) = (Accuracy::default(), counters.collect());
    let plain = bincode::serialize(&bare).unwrap();
    println!("versioned: {} bytes; bincode: {} bytes", bytes.len(), plain.len());
    group.bench_function("encode/bincode", |bencher| bencher.iter(|| bincode::serialize(black_box(&bare)).unwrap()));
    group.bench_function("decode/bincode", |bencher| {
        bencher.iter(|| bincode::deserialize::<(Accuracy, Vec<u64>)>(black_box(&plain)).unwrap())
    });
}

#[cfg(feature = "abomonation")]
fn abomonated<S: Synopsis + abomonation::Abomonation>(group: &mut Group, synopsis: &S) {
    let encode = || {
        let mut bytes = Vec::with_capacity(abomonation::measure(synopsis));
        // SAFETY: a synopsis that implements the trait has no padding.
        unsafe { abomonation::encode(black_box(synopsis), &mut bytes) }.unwrap();
        bytes
    };
    let mut bytes = encode();
    assert_eq!(bytes.as_ptr().align_offset(8), 0);
    println!("abomonation: {} bytes", bytes.len());
    let mut decode = |keep: &dyn Fn(&S)| {
        // SAFETY: the bytes are aligned and were encoded from an `S`. Decoding again only sets the same pointers.
        keep(unsafe { abomonation::decode::<S>(black_box(&mut bytes)) }.unwrap().0)
    };
    decode(&|decoded| assert_eq!(decoded.to_bytes(), synopsis.to_bytes()));
    group.bench_function("encode/abomonation", |bencher| bencher.iter(encode));
    group.bench_function("decode/abomonation", |bencher| bencher.iter(|| decode(&|decoded| _ = black_box(decoded))));
    group.bench_function("decode/abomonation_and_clone", |bencher| {
        bencher.iter(|| decode(&|decoded| _ = black_box(decoded.clone())))
    });
}

#[cfg(not(feature = "abomonation"))]
fn abomonated<S>(_: &mut Group, _: &S) {}

fn main() {
    let accuracy = Accuracy::default();
    let (mut distinct, mut ams) = (FlajoletMartin::new(accuracy).unwrap(), Ams::with_shape(accuracy, 7, 500).unwrap());
    for item in 0..100_000_u64 {
        distinct.update(item);
        ams.update(item, 1).unwrap();
    }
    let mut criterion = Criterion::default().measurement_time(Duration::from_secs(1)).configure_from_args();
    let mut group = criterion.benchmark_group("codecs/flajolet_martin");
    versioned_and_bincode(&mut group, &distinct);
    abomonated(&mut group, &distinct);
    group.finish();
    let mut group = criterion.benchmark_group("codecs/ams_7x500");
    versioned_and_bincode(&mut group, &ams);
    abomonated(&mut group, &ams);
    group.finish();
    criterion.final_summary();
}
