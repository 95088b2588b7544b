use rand::RngExt;
use rand::seq::IndexedRandom;

use super::{Case, case, seeded};

const TAIL: &str = "[15/Mar/2024:10:00:00 +0000] \"GET /a HTTP/1.1\" 200 512 \"-\" \"curl\"";

fn access_log(heads: &[&str]) -> String {
    heads.iter().map(|head| format!("{head} {TAIL}\n")).collect()
}

/// A case with a flag whose value may hold spaces.
fn case_with(content: &str, columns: &str, flag: &str, value: &str) -> Case {
    case(content, columns, &format!("{flag}={}", value.replace(' ', "~")))
}

#[test]
fn access_logs_are_read_in_either_format() {
    let log = "::1 - ann [15/Mar/2024:10:00:00 +0100] \"GET /a b?c=1 HTTP/1.1\" 200 512 \"-\" \"Bot \\\"1\\\"\" 0.2\n\
               ::2 - - [15/Mar/2024:10:00:01 +0100] \"-\" 408 -\n";
    let rows = case(log, "text:user text:method text:path status bytes text:user_agent", "--time time").rows();
    assert_eq!(rows, ["2024-03-15T09:00:00Z ann GET /a b?c=1 200 512 Bot \"1\"", "2024-03-15T09:00:01Z    408 NaN "]);
    case(format!("{log}junk\n"), "status", "").is_refused(&["line 3", "combined", "--pattern"]);
    case(log, "request_time", "").is_refused(&["\"request_time\"", "--log-format"]);
    case(log, "text:host", "").is_refused(&["\"host\""]);
}

#[test]
fn a_virtual_host_is_a_column_of_its_own() {
    let log = access_log(&["shop.example:443 192.0.2.1 - -", "_ ::1 - Ann Lee", "198.51.100.7 192.0.2.3 - -"]);
    let rows = case(log, "text:host text:client text:user", "").rows();
    assert_eq!(rows, ["1 shop.example:443 192.0.2.1 ", "2 _ ::1 Ann Lee", "3 198.51.100.7 192.0.2.3 "]);
}

#[test]
fn a_visitor_may_have_any_name() {
    for user in ["updater[bot]", "[", "]", "a] [b", "x - -", "192.0.2.9 - -", "[01/Jan/2020:00:00:00 +0000]"] {
        let log = access_log(&[&format!("192.0.2.1 - {user}")]);
        let rows = case(log, "text:client text:user", "--time time").rows();
        assert_eq!(rows, [format!("2024-03-15T10:00:00Z 192.0.2.1 {user}")]);
    }
}

#[test]
fn anything_else_before_the_client_is_refused_if_it_matters() {
    for prefix in [
        "web-1  |",
        "web-1|",
        "Mar 15 10:00:00 web1 nginx:",
        "Mar 15 10:00:00 web1 nginx[71]:",
        "2024-03-15T10:00:00.1Z stdout F",
        "2024-03-15T10:00:00Z",
        "app -",
        "203.0.113.9,",
        "203.0.113.9, 10.0.0.1",
        "203.0.113.9",
        "-",
    ] {
        let log = access_log(&[&format!("{prefix} 192.0.2.1 - -")]);
        case(&log, "text:client", "").is_refused(&["line 1", "--pattern", "--log-format"]);
        assert_eq!(case(&log, "bytes", "").rows(), ["1 512"], "{prefix}");
    }
    for client in ["203.0.113.9,192.0.2.1", "web-1|::1", "access.log:192.0.2.1", "access.log:7:2001:db8::1"] {
        case(access_log(&[&format!("{client} - -")]), "text:client", "").is_refused(&["--pattern"]);
    }
    for client in ["::ffff:192.0.2.1", "192.0.2.1:50312", "fe80::1%eth0", "unix:", "a.example", "q+8/Zg=="] {
        assert_eq!(case(access_log(&[&format!("{client} - -")]), "text:client", "").rows(), [format!("1 {client}")]);
    }
}

#[test]
fn a_servers_escapes_are_decoded_as_far_as_they_are_text() {
    for (written, value) in [
        (r"\x22K\xC3\xB6ln\x22 \x5Cx41", "\"Köln\" \\x41"),
        (r#"a\\\"b\tc"#, "a\\\"b\tc"),
        (r"\x41\xA5\xC3\xA9\xC3", r"A\xA5é\xC3"),
        (r"\u00e9\ud83d\ude00", "é😀"),
        (r"\q \x4 \u12", r"\q \x4 \u12"),
        (r"\x2D", "-"),
    ] {
        let log = access_log(&["::1 - -"]).replace("curl", written);
        assert_eq!(case(log, "text:user_agent", "").rows(), [format!("1 {value}")]);
    }
}

#[test]
fn the_access_log_splitter_agrees_with_the_pattern_for_its_format() {
    let mut random = seeded(6);
    let pieces = ["a", "bc", "é", " ", "[", "]", "-", "7", "/", r#"\""#, r"\\", r"\x22", r"\xC3\xA9"];
    let mut log = String::new();
    for _ in 0..2000 {
        let [user, path, referer, agent] = std::array::from_fn(|_| {
            let middle: String = (0..random.random_range(0..6)).map(|_| *pieces.choose(&mut random).unwrap()).collect();
            if middle.is_empty() { "-".to_owned() } else { format!("x{middle}y") }
        });
        let client = ["192.0.2.1", "2001:db8::1"].choose(&mut random).unwrap();
        let bytes = random.random_range(0..99_999);
        log += &format!(
            "{client} - {user} [15/Mar/2024:10:00:00 +0100] \"GET /{path} HTTP/1.1\" 200 {bytes} \"{referer}\" \"{agent}\"\n"
        );
    }
    let fast = "text:client text:user text:time text:request status bytes text:referer text:user_agent";
    let slow = "text:remote_addr text:remote_user text:time_local text:request status body_bytes_sent \
                text:http_referer text:http_user_agent";
    let rows = case(&log, fast, "").rows();
    assert_eq!(rows.len(), 2000);
    assert_eq!(rows, case(&log, slow, "--log-format combined").rows());
}

#[test]
fn a_pattern_makes_a_row_of_each_line() {
    let log = "\u{feff}# took 1.5 ms for ann\r\n\n{took 2 ms\n";
    let pattern = r"took (?<ms>\S+) ms( for (?<user>\w+))?$";
    let mut rows = case_with(log, "MS text:user", "--pattern", pattern);
    for block_bytes in [None, Some(1)] {
        rows.block_bytes = block_bytes;
        assert_eq!(rows.rows(), ["1 1.5 ann", "2 2 "]);
    }
    case_with("took 1 ms\nidle\n", "ms", "--pattern", pattern).is_refused(&["line 2", "\"idle\"", "--pattern"]);
    assert_eq!(case(b"K\xf6ln!\n", "text:city", "--pattern (?<city>.*)!").rows(), ["1 Köln"]);
}

#[test]
fn a_bad_pattern_is_refused_without_a_line_to_read() {
    case("", "ms", "--pattern (?<ms>[0-9]+").is_refused(&["--pattern", "unclosed group"]);
    case("", "ms", "--pattern (?<ms>a{999}{999})").is_refused(&["--pattern", "limit"]);
    case("", "ms", "--pattern ([0-9]+)").is_refused(&["\"ms\"", "named groups"]);
    case("", "", "--pattern . --skip-rows 1").is_refused(&["--skip-rows", "--pattern"]);
    case("", "ms", "--log-format %h~%l").is_refused(&["--log-format", "$variable"]);
    case("", "text:host", "--log-format $host$uri~$status").is_refused(&["\"host\"", "--pattern"]);
}

#[test]
fn a_log_format_gives_each_variable_its_value() {
    for (format, line, columns, row) in [
        ("$a \"$b\" rt=$request_time", r#"- "x \x22y" rt=0.250"#, "text:a text:b request_time", " x \"y 0.25"),
        ("$http_x_forwarded_for $remote_user $status", "::1, ::2 a b 200", "text:http_x_forwarded_for", "::1, ::2"),
        ("$upstream_status $status", "502, 504 : 200 200", "text:upstream_status status", "502, 504 : 200 200"),
        (
            "$time_local $request $http_user_agent",
            "15/Mar/2024:10:00:00 +0000 GET / HTTP/2.0 a b",
            "text:request",
            "GET / HTTP/2.0",
        ),
        ("$remote_addr:$remote_port", "2001:db8::1:443", "text:remote_addr remote_port", "2001:db8::1 443"),
        (r"$a|${b}ms\t$c", "x y|5ms\tz z", "text:a b text:c", "x y 5 z z"),
        ("$host$uri $status $status $1", "a.example/b c 200 200 x", "status", "200"),
        ("log_format main '$a '\n  '\"$b\"';", "1 \"x\"", "a text:b", "1 x"),
        ("log_format raw escape=none '\"$a\"';", r#""C:\new\""#, "text:a", r"C:\new\"),
    ] {
        let format = format.replace('\n', " ");
        assert_eq!(case_with(line, columns, "--log-format", &format).rows(), [format!("1 {row}")], "{format}");
    }
}

#[test]
fn a_line_with_more_or_less_than_its_log_format_is_bad() {
    for line in ["web-1 | ::1 200", "::1 200 0.5", "::1"] {
        case(line, "text:remote_addr", "--log-format $remote_addr~$status").is_refused(&["line 1", "--log-format"]);
    }
}

#[test]
fn logfmt_is_told_by_its_pairs() {
    let log =
        "t=1 msg=\"a \\\"b\\\" ms=9\" ms=12 cached\n\n# restarted\nT=2\tms=3 ms=4 msg= url=/a?b=c\nt=3 msg=C:\\new\n";
    let mut rows = case(log, "text:msg ms flag:cached text:url", "--time t");
    for block_bytes in [None, Some(1)] {
        rows.block_bytes = block_bytes;
        assert_eq!(rows.rows(), ["1 a \"b\" ms=9 12 1 ", "2  4 NaN /a?b=c", "3 C:\\new NaN NaN "]);
    }
    assert_eq!(case(log, "", "").rows(), ["1", "2", "3"]);
    assert_eq!(case("ms=5\n", "ms", "").rows(), ["1 5"]);
    case(log, "mss", "").is_refused(&["nearest is \"ms\""]);
    case(format!("{log}panic: oh\n"), "ms", "").is_refused(&["line 6", "logfmt"]);
    case(format!("{log}msg=\"cut ms=1\n"), "ms", "").is_refused(&["line 6", "quote"]);
    assert_eq!(case("10:00 app[web]: at=info ms=7\n", "ms", "--input-format logfmt").rows(), ["1 7"]);
}

#[test]
fn settings_above_a_table_are_not_logfmt() {
    assert_eq!(case("station=A load=kW\nrate=1 gain=2\nsite,load\na,5\n", "load", "").rows(), ["1 5"]);
    assert_eq!(case("sep=;\nsite;load\na;5\nb;6\n", "", "").rows(), ["1", "2"]);
}

#[test]
fn a_plain_log_does_not_lose_its_first_line() {
    for log in [
        "Mar  1 10:00:00 web1 sshd[71]: closed\nMar  1 10:00:01 web1 sshd[71]: opened\n",
        "[10:00:00] started, at last\n[10:00:07] stopped, too soon\n",
        "Mar  1 10:00:00 took, at most\nMar  1 10:00:01 took, 5\n",
        "INFO|started\nINFO|stopped\n",
        "Server started\nUser left\n",
        "/index.html\n/about.html\n",
        "web1\nweb2\n",
    ] {
        case(log, "", "").is_refused(&["--pattern", "--header"]);
        assert_eq!(case(log, "", "--pattern .").rows(), ["1", "2"]);
    }
    for table in ["Time in s\n1\n2\n", "First name,City\nAnn,Bonn\nBo,Bern\n", "word\na\nb\n"] {
        assert_eq!(case(table, "", "").rows(), ["1", "2"]);
    }
}

#[test]
fn zeeks_escapes_are_decoded_after_its_marks_and_sets() {
    let log = "#separator \\x09\n#set_separator\t,\n#fields\tpath\ttags\tlocal\n#types\tstring\tset[string]\tbool\n\
               \\\\\\\\srv\\\\new\\x09\ta\\x2cb,-,\"c\\xc3\\xa9\tT\n\\x2d\t\\x28empty)\tF\n(empty)\t-\t-\n";
    let rows = case(log, "text:path list:tags local text:local", "").rows();
    assert_eq!(rows, ["1 \\\\srv\\new\t [a,b+\"cé] 1 T", "2 - [(empty)] 0 F", "3  [] NaN "]);
}

#[test]
fn a_router_with_no_flows_has_no_rows() {
    let summary = "No matching flows\nSummary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n0,0,0,0,0,0\n";
    for header in ["ts,bytes\n", ""] {
        for columns in ["bytes", ""] {
            assert_eq!(case(format!("{header}{summary}"), columns, "").rows(), [""; 0], "{header} {columns}");
        }
    }
}
