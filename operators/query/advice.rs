//! What to do about a function that SQL users know and that cannot be had here.

const ORDER: &str = "a quantile here is always the value of some row, as quantile_disc(x, 0.5) gives";
pub(super) const ONE_ROW: &str = "it picks rows, which sites do not send; count those that matter, with count_if";
const NEIGHBOURS: &str = "rows have no neighbours here, as each is at one site; compute it before geomon reads them";
const MOMENTS: &str = "write it with means of powers, such as avg(x ^ 3)";
const CLOCK: &str = "answers depend only on the rows, never on the wall clock; --window keeps the recent ones";

static EXPLAINED: &[(&[&str], &str)] = &[
    (
        &["median", "quantile_cont", "approx_quantile", "reservoir_quantile", "percentile_cont", "percentile_disc"],
        ORDER,
    ),
    (&["rate", "irate", "delta"], "increase(x) is a counter's rise in the window, to be divided by its length"),
    (&["ntile"], "ntile_of(x, 10) gives a row's tile among those of the reference"),
    (&["width_bucket"], "bucket(x, 10, 20, 50) counts the edges that are at most x"),
    (&["mad"], "it needs the median first; stddev(x) measures spread"),
    (&["mode", "histogram"], "a sketch lists the commonest values, with approx_top_k(x, k)"),
    (&["first", "any_value", "arbitrary", "arg_min", "arg_max", "min_by", "max_by"], ONE_ROW),
    (
        &["list", "array_agg", "string_agg", "group_concat"],
        "it needs every row; a sketch gives some, with sample(x, k)",
    ),
    (&["lag", "lead", "row_number", "rank", "dense_rank"], NEIGHBOURS),
    (&["skewness", "kurtosis", "kurtosis_pop"], MOMENTS),
    (&["geomean", "geometric_mean"], "write it as exp(avg(ln(x))), which skips values of 0 and below"),
    (&["weighted_avg", "wavg"], "write it as sum(x * w) / sum(w) FILTER (WHERE x IS NOT NULL)"),
    (&["isnan", "isinf", "isfinite"], "NaN is read as NULL and no number is infinite, so test with IS NULL"),
    (&["time_bucket"], "date_trunc gives whole units, and epoch(t) // 300 numbers any other steps"),
    (&["product"], "write it as exp(sum(ln(x)))"),
    (&["now", "today", "current_timestamp", "current_date"], CLOCK),
    (&["random", "uuid"], "answers depend only on the rows"),
    (&["timezone"], "--time-zone sets the zone in which times are taken apart"),
];

/// What follows "there is no function". `nearest` is empty if no name is near.
pub(super) fn on_unknown(name: &str, nearest: &str) -> String {
    match EXPLAINED.iter().find(|(names, _)| names.contains(&name)) {
        Some((_, explanation)) => format!(": {explanation}"),
        None if nearest.is_empty() => String::new(),
        None => format!("; the nearest is {nearest}"),
    }
}
