//! Times that only the other rows can settle.

use jiff::{SignedDuration, Timestamp};

use super::values::{column, read};
use super::{Case, case, shown};

const BERLIN: &str = "--time x --time-zone Europe/Berlin";

/// The instants as Berlin's clocks show them, with no offset.
fn local_times(instants: &[Timestamp]) -> String {
    let local = |instant: &Timestamp| format!("{}\n", instant.in_tz("Europe/Berlin").unwrap().datetime());
    format!("x\n{}", instants.iter().map(local).collect::<String>())
}

/// Six hours around the end of summer time.
fn autumn_night(step_seconds: usize, copies: usize) -> Vec<Timestamp> {
    let start: Timestamp = "2024-10-26T22:00:00Z".parse().unwrap();
    let at = |second| vec![start + SignedDuration::from_secs(second); copies];
    (0..6 * 3600).step_by(step_seconds).flat_map(at).collect()
}

fn texts(instants: &[Timestamp]) -> Vec<String> {
    instants.iter().map(Timestamp::to_string).collect()
}

/// Checks that a resume after any chunk gives the rest of the rows.
#[track_caller]
fn resumes_alike(case: &Case) {
    let rows = case.rows();
    let (chunks, _) = case.chunks(None).unwrap();
    assert!(chunks.len() > 1);
    let mut given = 0;
    for chunk in chunks {
        given += chunk.ticks.len();
        let rest: Vec<_> = case.chunks(Some(chunk.position)).unwrap().0.iter().flat_map(shown).collect();
        assert!(rest == rows[given..], "after {given} rows");
    }
}

#[test]
fn the_repeated_hour_is_settled_by_the_order_of_the_rows() {
    for step_seconds in [60, 420, 900, 1800, 3600] {
        for copies in [1, 3] {
            let mut instants = autumn_night(step_seconds, copies);
            let expected = texts(&instants);
            for flags in ["", "--lateness 5m", "--lateness 2h", "--sort"] {
                let rows = case(local_times(&instants), "", &format!("{BERLIN} {flags}")).rows();
                assert_eq!(rows, expected, "{step_seconds} {copies} {flags}");
            }
            instants.reverse();
            assert_eq!(case(local_times(&instants), "", &format!("{BERLIN} --sort")).rows(), expected);
        }
    }
}

#[test]
fn a_straggler_stays_in_its_own_pass_of_the_hour() {
    let mut instants = autumn_night(60, 1);
    let expected = texts(&instants);
    for pair in instants[1..].chunks_mut(2) {
        pair.reverse();
    }
    assert_eq!(case(local_times(&instants), "", &format!("{BERLIN} --lateness 2m")).rows(), expected);
    case(local_times(&instants), "", &format!("{BERLIN} --sort")).is_refused(&["twice"]);
    case(column(',', &["2024-03-31 02:30"]), "", BERLIN).is_refused(&["never"]);
}

#[test]
fn the_pass_of_the_hour_survives_a_resume() {
    resumes_alike(&case(local_times(&autumn_night(1800, 4000)), "", BERLIN));
}

#[test]
fn a_leap_second_is_not_late() {
    let cells = ["2016-12-31 23:59:59.5", "2016-12-31 23:59:60.1", "2016-12-31 23:59:60.7", "2017-01-01 00:00:00.1"];
    let expected = "2016-12-31T23:59:59.5Z 2016-12-31T23:59:59.5Z 2016-12-31T23:59:59.7Z 2017-01-01T00:00:00.1Z";
    for flags in ["--time x", "--time x --time-format %F~%T%.f"] {
        assert_eq!(read(',', &cells, "", flags), expected);
        case(column(',', &[cells[0], "2016-12-31 23:59:59.160"]), "", flags).is_refused(&["late"]);
    }
}

#[test]
fn a_zone_may_follow_in_brackets() {
    let cells = ["2024-03-01T10:00:00Z[UTC]", "2024-03-01T10:00Z[Europe/Berlin]", "2024-03-01T10:00[UTC]"];
    assert_eq!(read(',', &cells, "", BERLIN), ["2024-03-01T10:00:00Z"; 3].join(" "));
}

#[test]
fn the_year_advances_when_the_dates_wrap() {
    let cells = ["Dec 31 23:59:58", "Jan  1 00:00:01", "Dec 31 23:59:59", "Feb 29 00:00:00", "Dec  1 00:00:00"];
    let expected =
        "2023-12-31T23:59:58Z 2023-12-31T23:59:59Z 2024-01-01T00:00:01Z 2024-02-29T00:00:00Z 2024-12-01T00:00:00Z";
    for flags in ["--time x", "--time x --time-format %b~%e~%T"] {
        assert_eq!(read(',', &cells, "", &format!("{flags} --year 2023 --lateness 1m")), expected);
        case(column(',', &cells), "", flags).is_refused(&["line 2", "--year"]);
    }
    let rows = "x,y\nOct 1 00:00:00,1\nMar 1 00:00:00,oops\nOct 2 00:00:00,1\n";
    assert_eq!(case(rows, "y", "--time x --year 2023 --on-bad-row skip").rows()[1], "2023-10-02T00:00:00Z 1");
}

#[test]
fn the_year_survives_a_resume() {
    let rows = format!("x\nDec 31 00:00:00\n{}", "Jan 1 00:00:00\n".repeat(40_000));
    resumes_alike(&case(rows, "", "--time x --year 2023"));
}

#[test]
fn years_and_months_are_not_taken_for_seconds() {
    case("t\n2000\n2001\n", "", "--time t --on-bad-row skip").is_refused(&["line 2", "--time-format %Y "]);
    case("t\n202412\n202501\n", "", "--time t").is_refused(&["--time-format %Y%m "]);
    case("Year\n1749.5\n9999\n", "", "--time year").is_refused(&["--time-format %Y "]);
    assert_eq!(read(',', &["2000"], "", "--time x --time-format %Y"), "2000-01-01T00:00:00Z");
    assert_eq!(read(',', &["202402"], "", "--time x --time-format %Y%m"), "2024-02-01T00:00:00Z");
    assert_eq!(read(',', &["2000", "2001"], "", "--time x --time-unit s"), "2000 2001");
    assert_eq!(read(',', &["2000", "2500"], "", "--time x"), "2000 2500");
    assert_eq!(read(',', &["202412", "202413"], "", "--time x"), "202412 202413");
    assert_eq!(case("seconds\n2000\n", "", "--time seconds").rows(), ["2000"]);
}

#[test]
fn rows_that_agree_on_a_new_time_end_an_outage() {
    let flags = "--time t --max-jump 1m --on-bad-row skip";
    let after: String = (7200..7222).map(|time| format!("{time}\noops\n")).collect();
    assert_eq!(case(format!("t\n0\n999999\n1\n{after}"), "", flags).rows(), ["0", "1", "7219", "7220", "7221"]);
    let one_wrong_clock = format!("t\n0\n{}", "999999\n0\n".repeat(50));
    assert_eq!(case(one_wrong_clock, "", flags).rows(), ["0"; 51]);
    let scattered: String = (1..50).map(|step| format!("{}\n", step * 1000)).collect();
    assert_eq!(case(format!("t\n0\n{scattered}1\n"), "", flags).rows(), ["0", "1"]);
}
