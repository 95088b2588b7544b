//! Half a day of synthetic requests to eight web servers, with one incident for each recipe that reads them.

use std::fmt;
use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub const HEADER: &str = "time,server,client,endpoint,status,ms,bytes_total";

const HOUR: u64 = 3_600;
const REQUESTS_A_SECOND: u64 = 5;
const SERVERS: usize = 8;
/// Each with its usual time in milliseconds.
const ENDPOINTS: [(&str, f64); 4] = [("/", 20.0), ("/cart", 40.0), ("/login", 60.0), ("/search", 80.0)];

/// Responses are three times as large.
const LARGE_RESPONSES: Range<u64> = 2 * HOUR..2 * HOUR + 1_200;
/// A tenth of the requests fail.
const OUTAGE: Range<u64> = 4 * HOUR..4 * HOUR + 1_800;
/// Each server's counter starts again from 0.
const RESTART: u64 = 6 * HOUR;
/// `/search` takes four times as long.
const SLOW_SEARCH: Range<u64> = 7 * HOUR..8 * HOUR;
/// A tenth of the requests are one client's, for pages that do not exist.
const SCAN: Range<u64> = 9 * HOUR..9 * HOUR + 600;
/// The last server gets no requests.
const SILENCE: Range<u64> = 10 * HOUR..10 * HOUR + 900;

pub struct Request {
    /// Seconds from the start.
    time: u64,
    server: usize,
    client: String,
    endpoint: String,
    status: u16,
    ms: u64,
    /// All that the server has sent since it started.
    bytes_total: u64,
}

pub fn requests(seed: u64) -> impl Iterator<Item = Request> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut counters = [0; SERVERS];
    (0..12 * HOUR * REQUESTS_A_SECOND).map(move |number| {
        let time = number / REQUESTS_A_SECOND;
        let server = random.random_range(0..SERVERS - usize::from(SILENCE.contains(&time)));
        if number == RESTART * REQUESTS_A_SECOND {
            counters = [0; SERVERS];
        }
        counters[server] += random.random_range(200..4_000) * if LARGE_RESPONSES.contains(&time) { 3 } else { 1 };

        let (endpoint, usual_ms) = ENDPOINTS[random.random_range(0..ENDPOINTS.len())];
        let slowness = if endpoint == "/search" && SLOW_SEARCH.contains(&time) { 4.0 } else { 1.0 };
        let waiting = -libm::log(1.0 - random.random::<f64>());
        let fails = random.random_bool(if OUTAGE.contains(&time) { 0.1 } else { 0.0005 });
        let mut request = Request {
            time,
            server,
            client: format!("198.51.100.{}", random.random_range(1..=250)),
            endpoint: endpoint.to_owned(),
            status: if fails { 500 } else { 200 },
            ms: (usual_ms * slowness * (1.0 + waiting) / 2.0) as u64,
            bytes_total: counters[server],
        };
        if SCAN.contains(&time) && random.random_bool(0.1) {
            request.client = "203.0.113.9".to_owned();
            request.endpoint = format!("/admin{number}");
            request.status = 404;
        }
        request
    })
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { time, server, client, endpoint, status, ms, bytes_total } = self;
        write!(f, "{time},web{server},{client},{endpoint},{status},{ms},{bytes_total}")
    }
}
